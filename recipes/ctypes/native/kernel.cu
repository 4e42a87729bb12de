#include <cuda_runtime.h>

#include "coefficients.h"
#include "series.h"

namespace {

constexpr unsigned threads_per_block = 256;
constexpr int unroll = SERIES_UNROLL;
__constant__ double coefficients[] = SERIES_COEFFICIENTS;

__global__ void exp_kernel(double* values, std::size_t count) {
    const std::size_t i = std::size_t(blockIdx.x) * blockDim.x + threadIdx.x;
    if (i >= count) return;
    double sum = 0;
#pragma unroll unroll
    for (int term = 0; term < SERIES_TERMS; ++term) sum = sum * values[i] + coefficients[term];
    values[i] = sum;
}

}  // namespace

int series_device_count() {
    int devices = 0;
    return cudaGetDeviceCount(&devices) == cudaSuccess ? devices : 0;
}

const char* series_exp_on_device(const double* in, double* out, std::size_t count) {
    if (count == 0) return nullptr;
    const std::size_t bytes = count * sizeof(double);
    double* values = nullptr;
    cudaError_t status = cudaMalloc(&values, bytes);
    if (status == cudaSuccess) status = cudaMemcpy(values, in, bytes, cudaMemcpyHostToDevice);
    if (status == cudaSuccess) {
        exp_kernel<<<unsigned((count - 1) / threads_per_block + 1), threads_per_block>>>(values, count);
        status = cudaGetLastError();
    }
    if (status == cudaSuccess) status = cudaMemcpy(out, values, bytes, cudaMemcpyDeviceToHost);
    cudaFree(values);
    return status == cudaSuccess ? nullptr : cudaGetErrorString(status);
}
