# Installs the build in BUILD_DIR, then builds and runs a separate project against it, with the
# same GENERATOR, COMPILER and LLVM_CONFIG.

set(work "${BUILD_DIR}/cmake_package")
file(REMOVE_RECURSE "${work}")

function(run)
  execute_process(COMMAND ${ARGN} COMMAND_ERROR_IS_FATAL ANY)
endfunction()

run("${CMAKE_COMMAND}" --install "${BUILD_DIR}" --prefix "${work}/staged")
# A package must survive a move, so it may hold no path of its own.
file(RENAME "${work}/staged" "${work}/prefix")
run("${CMAKE_COMMAND}" -S "${CMAKE_CURRENT_LIST_DIR}/cmake_project" -B "${work}/build"
    -G "${GENERATOR}" "-DCMAKE_CXX_COMPILER=${COMPILER}" "-DLLVM_CONFIG=${LLVM_CONFIG}"
    "-DCMAKE_PREFIX_PATH=${work}/prefix")
run("${CMAKE_COMMAND}" --build "${work}/build")
run("${work}/build/three_jobs")
