cmake_minimum_required(VERSION 3.18...4.0)
project(demo LANGUAGES CXX)

set(DEMO_BACKEND cpu CACHE STRING "Where distances are computed: cpu, cuda or hip")
option(DEMO_SINGLE "Compute in single precision" OFF)
option(DEMO_CHECK_FINITE "Refuse distances that are infinite or not a number" ON)
option(DEMO_UNROLL "Add unrolled kernels for two to four dimensions" ON)

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CUDA_STANDARD 17)
set(CMAKE_HIP_STANDARD 17)
set(CMAKE_INSTALL_RPATH "$<IF:$<PLATFORM_ID:Darwin>,@loader_path,$ORIGIN>")
set(CMAKE_WINDOWS_EXPORT_ALL_SYMBOLS ON)

# The core knows nothing of Python, so it compiles once for all interpreters.
add_library(demo_core SHARED core/distances.cpp core/info.cpp core/nearest.cpp)
target_include_directories(demo_core PUBLIC include)
target_compile_definitions(demo_core PRIVATE
  DEMO_BACKEND="${DEMO_BACKEND}"
  DEMO_SINGLE=$<BOOL:${DEMO_SINGLE}>
  DEMO_CHECK_FINITE=$<BOOL:${DEMO_CHECK_FINITE}>
  DEMO_UNROLL=$<BOOL:${DEMO_UNROLL}>)

if(DEMO_BACKEND STREQUAL "cpu")
  target_sources(demo_core PRIVATE core/no_device.cpp)
elseif(DEMO_BACKEND STREQUAL "cuda")
  enable_language(CUDA)
  find_package(CUDAToolkit REQUIRED)
  target_sources(demo_core PRIVATE core/kernel.cu)
  target_link_libraries(demo_core PRIVATE CUDA::cudart)
  set_target_properties(demo_core PROPERTIES CUDA_RUNTIME_LIBRARY Shared)
elseif(DEMO_BACKEND STREQUAL "hip")
  enable_language(HIP)
  find_package(hip REQUIRED)
  target_sources(demo_core PRIVATE core/kernel.cu)
  target_link_libraries(demo_core PRIVATE hip::host)
  set_source_files_properties(core/kernel.cu PROPERTIES LANGUAGE HIP)
else()
  message(FATAL_ERROR "DEMO_BACKEND is '${DEMO_BACKEND}'; it must be cpu, cuda or hip")
endif()

find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
python_add_library(_native MODULE WITH_SOABI binding/module.cpp)
target_link_libraries(_native PRIVATE demo_core)

install(TARGETS demo_core _native DESTINATION demo)
