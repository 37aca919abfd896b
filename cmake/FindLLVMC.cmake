# Finds LLVM's shared library and the headers of its C API, and defines the target LLVMC::LLVMC.
# Set LLVM_CONFIG to an llvm-config program to choose among several installations.
#
# LLVM's own CMake package is no help here: it accepts only an exact minor version.

function(_llvm_config_query program option result)
  execute_process(COMMAND "${program}" ${option} OUTPUT_VARIABLE answer
                  OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
  set(${result} "${answer}" PARENT_SCOPE)
endfunction()

# Distributions install llvm-config with LLVM's tools, which may come without its headers.
function(_llvm_config_is_usable usable program)
  _llvm_config_query("${program}" --version version)
  _llvm_config_query("${program}" --includedir include_dir)
  if(NOT version VERSION_GREATER_EQUAL LLVMC_FIND_VERSION
     OR NOT EXISTS "${include_dir}/llvm-c/Core.h")
    set(${usable} FALSE PARENT_SCOPE)
  endif()
endfunction()

set(_llvm_config_names llvm-config)
foreach(major RANGE ${LLVMC_FIND_VERSION_MAJOR} 40)
  list(APPEND _llvm_config_names llvm-config-${major})
endforeach()
find_program(LLVM_CONFIG NAMES ${_llvm_config_names} VALIDATOR _llvm_config_is_usable
             PATHS /opt/homebrew/opt/llvm/bin /usr/local/opt/llvm/bin)

if(LLVM_CONFIG)
  _llvm_config_query("${LLVM_CONFIG}" --version LLVMC_VERSION)
  _llvm_config_query("${LLVM_CONFIG}" --includedir LLVMC_INCLUDE_DIR)
  _llvm_config_query("${LLVM_CONFIG}" --libdir _llvm_library_dir)
  string(REGEX MATCH "^[0-9]+" _llvm_major "${LLVMC_VERSION}")
  find_library(LLVMC_LIBRARY NAMES LLVM-${_llvm_major} LLVM PATHS "${_llvm_library_dir}"
               NO_DEFAULT_PATH NO_CACHE)
endif()

include(FindPackageHandleStandardArgs)
find_package_handle_standard_args(
  LLVMC
  REQUIRED_VARS LLVMC_LIBRARY LLVMC_INCLUDE_DIR
  VERSION_VAR LLVMC_VERSION
  REASON_FAILURE_MESSAGE "Install LLVM 19 or later (Debian: llvm-19-dev), or set LLVM_CONFIG.")

if(LLVMC_FOUND AND NOT TARGET LLVMC::LLVMC)
  add_library(LLVMC::LLVMC UNKNOWN IMPORTED)
  set_target_properties(LLVMC::LLVMC PROPERTIES IMPORTED_LOCATION "${LLVMC_LIBRARY}"
                        INTERFACE_INCLUDE_DIRECTORIES "${LLVMC_INCLUDE_DIR}")
endif()
