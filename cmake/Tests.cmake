# The C++ tests and the C++ examples.

find_package(GTest REQUIRED)

function(pullback_add_tests target)
  add_executable(${target} ${ARGN})
  pullback_configure_target(${target})
  target_include_directories(${target} PRIVATE "${PROJECT_SOURCE_DIR}/tests/cpp")
  target_link_libraries(${target} PRIVATE pullback::pullback GTest::gmock GTest::gtest_main)
  # Optimising the tests' own code takes longer than running it.
  target_compile_options(${target} PRIVATE -O0)
  if(PULLBACK_SANITIZER)
    pullback_precompile(${target} <gmock/gmock.h>)
  endif()
endfunction()

file(GLOB_RECURSE test_sources CONFIGURE_DEPENDS RELATIVE "${PROJECT_SOURCE_DIR}" tests/cpp/*.cpp)
set(bounds_sources ${test_sources})
list(FILTER bounds_sources INCLUDE REGEX "^tests/cpp/bounds/")
list(REMOVE_ITEM test_sources ${bounds_sources})

pullback_add_tests(pullback_tests ${test_sources})
add_test(NAME pullback_tests COMMAND pullback_tests --gtest_brief=1)

# These replace the allocator, so they are a program of their own. LLVM splits a vector that is too
# wide for the CPU, so every width runs on any.
if(CMAKE_SYSTEM_NAME STREQUAL "Linux" AND NOT PULLBACK_SANITIZER STREQUAL "thread")
  if(PULLBACK_SANITIZER)
    list(FILTER bounds_sources EXCLUDE REGEX "guarding_allocator")
  endif()
  pullback_add_tests(pullback_bounds_tests ${bounds_sources})
  foreach(lanes 2 4 8)
    add_test(NAME bounds_at_${lanes}_lanes COMMAND pullback_bounds_tests --gtest_brief=1)
    set_tests_properties(bounds_at_${lanes}_lanes PROPERTIES ENVIRONMENT PULLBACK_LANES=${lanes})
  endforeach()
endif()

file(GLOB example_sources CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/examples/cpp/*.cpp")
foreach(source IN LISTS example_sources)
  cmake_path(GET source STEM name)
  add_executable(${name} "${source}")
  pullback_configure_target(${name})
  target_link_libraries(${name} PRIVATE pullback::pullback)
  add_test(NAME ${name} COMMAND ${name})
endforeach()

if(NOT PULLBACK_SANITIZER)
  add_test(NAME cmake_package
           COMMAND "${CMAKE_COMMAND}" "-DBUILD_DIR=${PROJECT_BINARY_DIR}"
                   "-DGENERATOR=${CMAKE_GENERATOR}" "-DCOMPILER=${CMAKE_CXX_COMPILER}"
                   "-DLLVM_CONFIG=${LLVM_CONFIG}"
                   -P "${PROJECT_SOURCE_DIR}/tests/install/check_cmake_package.cmake")
endif()
