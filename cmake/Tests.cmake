# The C++ tests, as one program, and the C++ examples.

find_package(GTest REQUIRED)

file(GLOB_RECURSE test_sources CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/tests/cpp/*.cpp")
add_executable(pullback_tests ${test_sources})
pullback_configure_target(pullback_tests)
target_include_directories(pullback_tests PRIVATE "${PROJECT_SOURCE_DIR}/tests/cpp")
target_link_libraries(pullback_tests PRIVATE pullback::pullback GTest::gmock GTest::gtest_main)
# Optimising the tests' own code takes longer than running it.
target_compile_options(pullback_tests PRIVATE -O0)
add_test(NAME pullback_tests COMMAND pullback_tests --gtest_brief=1)

file(GLOB example_sources CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/examples/cpp/*.cpp")
foreach(source IN LISTS example_sources)
  cmake_path(GET source STEM name)
  add_executable(${name} "${source}")
  pullback_configure_target(${name})
  target_link_libraries(${name} PRIVATE pullback::pullback)
  add_test(NAME ${name} COMMAND ${name})
endforeach()

add_test(NAME cmake_package
         COMMAND "${CMAKE_COMMAND}" "-DBUILD_DIR=${PROJECT_BINARY_DIR}"
                 "-DGENERATOR=${CMAKE_GENERATOR}" "-DCOMPILER=${CMAKE_CXX_COMPILER}"
                 "-DLLVM_CONFIG=${LLVM_CONFIG}"
                 -P "${PROJECT_SOURCE_DIR}/tests/install/check_cmake_package.cmake")
