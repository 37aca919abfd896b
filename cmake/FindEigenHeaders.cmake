# Finds the headers of Eigen 3.4, and sets EigenHeaders_DIR to their folder. It takes those of the
# Python package cmeel-eigen, which `pip install` brings for the build, and otherwise the system's.

if(NOT EigenHeaders_DIR)
  find_program(_eigen_python NAMES "${Python_EXECUTABLE}" python3 NO_CACHE)
  execute_process(
    COMMAND "${_eigen_python}" -c "from importlib.metadata import distribution
print(distribution('cmeel-eigen').locate_file('cmeel.prefix/include'))"
    OUTPUT_VARIABLE _eigen_in_package OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
  find_path(EigenHeaders_DIR Eigen/SparseLU HINTS "${_eigen_in_package}" PATH_SUFFIXES eigen3)
endif()

include(FindPackageHandleStandardArgs)
find_package_handle_standard_args(
  EigenHeaders
  REQUIRED_VARS EigenHeaders_DIR
  REASON_FAILURE_MESSAGE
    "Install Eigen 3.4 (Debian: libeigen3-dev, or pip: cmeel-eigen), or set EigenHeaders_DIR.")
