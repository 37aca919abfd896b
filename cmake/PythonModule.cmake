# The target python_module: pullback._core and its type stubs. SciPy and llvmlite are behind its
# seams, so it links nothing from the system.

find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND "${Python_EXECUTABLE}" -m nanobind --cmake_dir
                OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)

set(package_dir "${PROJECT_SOURCE_DIR}/python/pullback")
if(PULLBACK_IN_PLACE)
  set(module_dir "${package_dir}")
  set(keep_symbols NOSTRIP) # For debuggers and profilers.
else()
  set(module_dir "${PROJECT_BINARY_DIR}/python/pullback")
  set(keep_symbols "")
endif()

file(GLOB_RECURSE binding_sources CONFIGURE_DEPENDS
     "${PROJECT_SOURCE_DIR}/src/pullback/python/*.cpp")
# Modules of one domain share their exception translators and their function types.
nanobind_add_module(_core NB_SUPPRESS_WARNINGS ${keep_symbols} NB_DOMAIN pullback ${binding_sources}
                    $<TARGET_OBJECTS:pullback_engine>)
pullback_configure_target(_core)
target_link_libraries(_core PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
set_target_properties(_core PROPERTIES LIBRARY_OUTPUT_DIRECTORY "$<1:${module_dir}>")

set(stub_script "${PROJECT_SOURCE_DIR}/cmake/write_stubs.py")
add_custom_command(
  OUTPUT "${module_dir}/_core.pyi"
  COMMAND Python::Interpreter -B "${stub_script}" "${module_dir}" "${package_dir}"
  DEPENDS _core "${stub_script}"
  COMMENT "Writing the stubs of pullback._core"
  VERBATIM)
add_custom_target(python_module ALL DEPENDS "${module_dir}/_core.pyi")

if(SKBUILD)
  install(TARGETS _core LIBRARY DESTINATION pullback)
  install(FILES "${module_dir}/_core.pyi" DESTINATION pullback)
endif()
