# A user's project, which knows pullback only as an installed package.
cmake_minimum_required(VERSION 3.25)
project(user LANGUAGES CXX)

find_package(pullback 0.1 REQUIRED)

add_executable(three_jobs ../../../examples/cpp/three_jobs.cpp)
target_link_libraries(three_jobs PRIVATE pullback::pullback)

if(DEFINED BLA_VENDOR OR CMAKE_MODULE_PATH)
  message(FATAL_ERROR "find_package(pullback) changed this project's settings.")
endif()
get_target_property(include_dirs pullback::pullback INTERFACE_INCLUDE_DIRECTORIES)
foreach(include_dir IN LISTS include_dirs)
  if(EXISTS "${include_dir}/pullback/python")
    message(FATAL_ERROR "${include_dir} holds the headers of the Python bindings.")
  endif()
endforeach()
