# Compiler settings. A project that includes pullback keeps its own build type and tools.

if(PROJECT_IS_TOP_LEVEL)
  if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "The build type" FORCE)
  endif()
  # The hot loops are generated code, BLAS or explicit SIMD, so -O3 would only slow the build.
  string(REPLACE "-O3" "-O2" CMAKE_CXX_FLAGS_RELEASE "${CMAKE_CXX_FLAGS_RELEASE}")
  set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

  find_program(CCACHE_PROGRAM ccache)
  if(CCACHE_PROGRAM AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
    set(CMAKE_CXX_COMPILER_LAUNCHER "${CCACHE_PROGRAM}")
  endif()

  include(CheckLinkerFlag)
  check_linker_flag(CXX -fuse-ld=mold PULLBACK_HAVE_MOLD)
  if(PULLBACK_HAVE_MOLD)
    add_link_options(-fuse-ld=mold)
  endif()
endif()

set(CMAKE_CXX_SCAN_FOR_MODULES OFF)

function(pullback_configure_target target)
  target_compile_features(${target} PUBLIC cxx_std_20)
  target_include_directories(${target} PRIVATE "${PROJECT_SOURCE_DIR}/src")
  set_target_properties(
    ${target}
    PROPERTIES CXX_EXTENSIONS OFF
               CXX_VISIBILITY_PRESET hidden
               VISIBILITY_INLINES_HIDDEN ON
               POSITION_INDEPENDENT_CODE ON)
  # Without contraction, plain and generated code round alike on every CPU. -fopenmp-simd honours
  # `#pragma omp simd`, and links no OpenMP runtime.
  target_compile_options(
    ${target} PRIVATE -ffp-contract=off -fno-math-errno -fopenmp-simd -fwrapv
                      -Wall -Wextra -Wno-missing-field-initializers -Wno-psabi)
endfunction()
