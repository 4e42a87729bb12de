// One source serves CUDA and HIP, whose runtimes differ only in their names' prefix.
#ifdef __HIP__
#include <hip/hip_runtime.h>
#define GPU(name) hip##name
#else
#include <cuda_runtime.h>
#define GPU(name) cuda##name
#endif

#include <cstddef>

using std::size_t;

// Replaces each point by the polynomial's value there.
__global__ void horner_kernel(const double* coefficients, size_t terms, double* points, size_t count) {
    const size_t i = size_t(blockIdx.x) * blockDim.x + threadIdx.x;
    if (i >= count) return;
    REAL sum = 0;
    for (size_t term = 0; term < terms; term++) sum = sum * REAL(points[i]) + REAL(coefficients[term]);
    points[i] = sum;
}

extern "C" int horner_devices() {
    int count = 0;
    return GPU(GetDeviceCount)(&count) == GPU(Success) ? count : 0;
}

// `numbers` holds the coefficients and then the points. Returns the runtime's complaint, or null.
extern "C" const char* horner_launch(double* numbers, size_t terms, size_t count) {
    constexpr unsigned threads = 256;
    const size_t bytes = (terms + count) * sizeof(double);
    double* there = nullptr;
    GPU(Error_t) status = GPU(Malloc)(&there, bytes);
    if (!status) status = GPU(Memcpy)(there, numbers, bytes, GPU(MemcpyHostToDevice));
    if (!status) {
        horner_kernel<<<count / threads + 1, threads>>>(there, terms, there + terms, count);
        status = GPU(GetLastError)();
    }
    if (!status) status = GPU(Memcpy)(numbers, there, bytes, GPU(MemcpyDeviceToHost));
    (void)GPU(Free)(there);
    return status ? GPU(GetErrorString)(status) : nullptr;
}
