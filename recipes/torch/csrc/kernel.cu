#include <c10/macros/Macros.h>

#include "kernel.h"

constexpr int threads = 256;

C10_LAUNCH_BOUNDS_1(threads)
__global__ void axpy(float a, const float* x, const float* y, float* out, int64_t count) {
  int64_t at = int64_t{blockIdx.x} * threads + threadIdx.x;
  if (at < count) out[at] = a * x[at] + y[at];
}

const char* launch_axpy(float a, const float* x, const float* y, float* out, int64_t count, void* stream) {
  if (count == 0) return nullptr;
  axpy<<<(count + threads - 1) / threads, threads, 0, static_cast<cudaStream_t>(stream)>>>(a, x, y, out, count);
  cudaError_t status = cudaGetLastError();
  return status == cudaSuccess ? nullptr : cudaGetErrorString(status);
}
