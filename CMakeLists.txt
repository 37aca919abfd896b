cmake_minimum_required(VERSION 3.25)
project(pullback VERSION 0.1.0 LANGUAGES CXX)

option(PULLBACK_LIBRARY "Build the C++ library, which needs OpenBLAS and LLVM 19 or later" ON)
option(PULLBACK_PYTHON "Build the Python module" OFF)
option(PULLBACK_IN_PLACE "Write the Python module and its stubs to python/pullback" OFF)
option(PULLBACK_TESTS "Build the C++ tests and examples" OFF)
set(PULLBACK_SANITIZER "" CACHE STRING "Build for a sanitizer: address or thread")

list(APPEND CMAKE_MODULE_PATH "${PROJECT_SOURCE_DIR}/cmake")
include(Toolchain)
if(PULLBACK_SANITIZER)
  include(Sanitizers)
endif()
find_package(Threads REQUIRED)
find_package(EigenHeaders REQUIRED)

# The engine is compiled once. It leaves the host's seams undefined: the C++ library takes their
# definitions from src/pullback/system, and the Python module from src/pullback/python.
file(GLOB_RECURSE engine_sources CONFIGURE_DEPENDS RELATIVE "${PROJECT_SOURCE_DIR}"
     src/pullback/*.cpp)
list(FILTER engine_sources EXCLUDE REGEX "^src/pullback/(system|python)/")
add_library(pullback_engine OBJECT ${engine_sources})
pullback_configure_target(pullback_engine)
set_source_files_properties(
  src/pullback/sparse/kernels/ordering.cpp src/pullback/sparse/kernels/pivoted_lu.cpp
  src/pullback/sparse/kernels/completion.cpp src/pullback/ode/driver/ritz.cpp
  PROPERTIES COMPILE_OPTIONS "-isystem${EigenHeaders_DIR};-DEIGEN_MPL2_ONLY")
# This one chooses the width of each load itself.
set_source_files_properties(
  src/pullback/ode/lanes/vector_math.cpp PROPERTIES COMPILE_OPTIONS -fno-tree-slp-vectorize)
if(PULLBACK_SANITIZER)
  pullback_precompile(pullback_engine)
endif()

if(PULLBACK_LIBRARY)
  include(Library)
endif()

if(PULLBACK_PYTHON)
  include(PythonModule)
endif()

if(PULLBACK_TESTS)
  if(NOT PULLBACK_LIBRARY)
    message(FATAL_ERROR "PULLBACK_TESTS needs PULLBACK_LIBRARY.")
  endif()
  enable_testing()
  include(Tests)
endif()
