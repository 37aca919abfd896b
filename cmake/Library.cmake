# pullback::pullback: the engine, with the system's OpenBLAS and LLVM behind its seams.

# OpenBLAS by name: a system's generic libblas may be the reference build, which is far slower.
set(BLA_VENDOR OpenBLAS)
find_package(LAPACK REQUIRED)
find_package(LLVMC 19 REQUIRED)

file(GLOB_RECURSE system_sources CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/src/pullback/system/*.cpp")
add_library(pullback STATIC ${system_sources} $<TARGET_OBJECTS:pullback_engine>)
add_library(pullback::pullback ALIAS pullback)
pullback_configure_target(pullback)
target_include_directories(pullback INTERFACE "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/src>")
target_link_libraries(pullback PRIVATE LAPACK::LAPACK LLVMC::LLVMC Threads::Threads)
