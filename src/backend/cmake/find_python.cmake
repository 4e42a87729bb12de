# Stands before CMake's own module in a cross build, where the interpreter is this machine's.

# Under this policy's new rule the interpreter is run through an emulator, and is an error without one.
if(POLICY CMP0190)
  cmake_policy(SET CMP0190 OLD)
endif()
include("${CMAKE_ROOT}/Modules/Find@PYTHON@.cmake" NO_POLICY_SCOPE)

# CMake leaves it empty when it cannot run the target's interpreter.
set(@PYTHON@_SOABI "${WHLFACTORY_SOABI}")
