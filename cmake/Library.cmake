# pullback::pullback: the engine, with the system's OpenBLAS and LLVM behind its seams.

# OpenBLAS by name: a system's generic libblas may be the reference build, which is far slower.
set(BLA_VENDOR OpenBLAS)
find_package(LAPACK REQUIRED)
find_package(LLVMC 19 REQUIRED)

file(GLOB_RECURSE system_sources CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/src/pullback/system/*.cpp")
add_library(pullback STATIC ${system_sources} $<TARGET_OBJECTS:pullback_engine>)
add_library(pullback::pullback ALIAS pullback)
pullback_configure_target(pullback)
set_source_files_properties(
  "${PROJECT_SOURCE_DIR}/src/pullback/system/fft.cpp"
  PROPERTIES COMPILE_OPTIONS "-isystem${EigenHeaders_DIR};-DEIGEN_MPL2_ONLY")
target_include_directories(pullback INTERFACE "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/src>")
target_link_libraries(pullback PRIVATE LAPACK::LAPACK LLVMC::LLVMC Threads::Threads)

include(GNUInstallDirs)
include(CMakePackageConfigHelpers)
set(config_dir "${CMAKE_INSTALL_LIBDIR}/cmake/pullback")

install(TARGETS pullback EXPORT pullback INCLUDES DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}")
install(EXPORT pullback NAMESPACE pullback:: FILE pullbackTargets.cmake DESTINATION "${config_dir}")
include("${CMAKE_CURRENT_LIST_DIR}/PublicHeaders.cmake")
pullback_public_headers(headers)
foreach(header IN LISTS headers)
  cmake_path(GET header PARENT_PATH folder)
  install(FILES "${PROJECT_SOURCE_DIR}/src/${header}"
          DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}/${folder}")
endforeach()
install(FILES "${PROJECT_SOURCE_DIR}/LICENSE" "${PROJECT_SOURCE_DIR}/NOTICE"
        DESTINATION "${CMAKE_INSTALL_DATADIR}/doc/pullback")

string(REGEX MATCH "^[0-9]+" llvm_major "${LLVMC_VERSION}")
configure_file("${CMAKE_CURRENT_LIST_DIR}/pullbackConfig.cmake.in" pullbackConfig.cmake @ONLY)
write_basic_package_version_file(pullbackConfigVersion.cmake COMPATIBILITY SameMinorVersion)
install(FILES "${PROJECT_BINARY_DIR}/pullbackConfig.cmake"
              "${PROJECT_BINARY_DIR}/pullbackConfigVersion.cmake"
              "${CMAKE_CURRENT_LIST_DIR}/FindLLVMC.cmake"
        DESTINATION "${config_dir}")
