# A user's project, which knows pullback only as an installed package.
cmake_minimum_required(VERSION 3.25)
project(user LANGUAGES CXX)

find_package(pullback 0.1 REQUIRED)

add_executable(three_jobs ../../../examples/cpp/three_jobs.cpp)
target_link_libraries(three_jobs PRIVATE pullback::pullback)

# The headers for new operations must compile from what is installed.
file(WRITE "${PROJECT_BINARY_DIR}/new_rule.cpp" "#include <pullback/graph/scalar_array.h>\n"
                                                "#include <pullback/ops/elementwise_rule.h>\n")
add_library(new_rule OBJECT "${PROJECT_BINARY_DIR}/new_rule.cpp")
target_link_libraries(new_rule PRIVATE pullback::pullback)

if(DEFINED BLA_VENDOR OR CMAKE_MODULE_PATH)
  message(FATAL_ERROR "find_package(pullback) changed this project's settings.")
endif()
get_target_property(include_dirs pullback::pullback INTERFACE_INCLUDE_DIRECTORIES)
foreach(include_dir IN LISTS include_dirs)
  if(EXISTS "${include_dir}/pullback/python" OR EXISTS "${include_dir}/pullback/codegen")
    message(FATAL_ERROR "${include_dir} holds private headers.")
  endif()
endforeach()
