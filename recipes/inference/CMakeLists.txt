cmake_minimum_required(VERSION 3.18)
project(inference C)

set(NVIDIA_WHEELS "" CACHE PATH "A site-packages folder with NVIDIA's wheels")

find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
Python_add_library(_native MODULE WITH_SOABI src/native.c)

find_path(NVRTC_INCLUDE_DIR nvrtc.h PATHS "${NVIDIA_WHEELS}/nvidia/cuda_nvrtc/include" NO_DEFAULT_PATH REQUIRED)
target_include_directories(_native PRIVATE "${NVRTC_INCLUDE_DIR}")

# The wheels have no unversioned names, so each library is linked by its whole name.
find_library(CUDNN libcudnn.so.9 PATHS "${NVIDIA_WHEELS}/nvidia/cudnn/lib" NO_DEFAULT_PATH REQUIRED)
find_library(NVRTC libnvrtc.so.12 PATHS "${NVIDIA_WHEELS}/nvidia/cuda_nvrtc/lib" NO_DEFAULT_PATH REQUIRED)
find_library(TENSORRT NAMES libnvinfer_lean.so.11 libnvinfer_lean.so.10
             PATHS "${NVIDIA_WHEELS}/tensorrt_lean_libs" NO_DEFAULT_PATH REQUIRED)
target_link_libraries(_native PRIVATE "${CUDNN}" "${NVRTC}" "${TENSORRT}")

install(TARGETS _native LIBRARY DESTINATION inference)
