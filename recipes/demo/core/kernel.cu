// The distance kernel. One source serves CUDA and HIP, whose runtimes differ only in their names' prefix.
#ifdef __HIP__
#include <hip/hip_runtime.h>
#define GPU(name) hip##name
#else
#include <cuda_runtime.h>
#define GPU(name) cuda##name
#endif

#include <stdexcept>

#include "device.h"
#include "metric.h"

namespace demo::device {
namespace {

constexpr unsigned threads_per_block = 256;
constexpr unsigned most_blocks = 65535;

void check(GPU(Error_t) status) {
    if (status != GPU(Success)) throw std::runtime_error(GPU(GetErrorString)(status));
}

// An array in the device's memory.
template <typename T>
class Array {
public:
    explicit Array(std::size_t count) : bytes_(count * sizeof(T)) { check(GPU(Malloc)(&data_, bytes_)); }
    Array(const T* host, std::size_t count) : Array(count) {
        check(GPU(Memcpy)(data_, host, bytes_, GPU(MemcpyHostToDevice)));
    }
    Array(const Array&) = delete;
    Array& operator=(const Array&) = delete;
    ~Array() { (void)GPU(Free)(data_); }

    T* data() const { return data_; }
    void copy_to(T* host) const { check(GPU(Memcpy)(host, data_, bytes_, GPU(MemcpyDeviceToHost))); }

private:
    T* data_ = nullptr;
    std::size_t bytes_;
};

// With `Fixed` dimensions the compiler unrolls the inner loop; 0 means any number.
template <int Fixed>
__global__ void distance_kernel(Points from, Points to, double* out, int* refused) {
    const std::size_t dimensions = Fixed ? Fixed : from.dimensions;
    const std::size_t step = std::size_t(gridDim.x) * blockDim.x;
    for (std::size_t i = std::size_t(blockIdx.x) * blockDim.x + threadIdx.x; i < from.count * to.count;
         i += step) {
        const std::size_t row = i / to.count, column = i % to.count;
        out[i] =
            distance(from.coordinates + row * dimensions, to.coordinates + column * dimensions, dimensions);
        if (is_refused(out + i)) atomicOr(refused, 1);
    }
}

template <int Fixed>
void launch(Points from, Points to, double* out, int* refused) {
    const std::size_t needed = (from.count * to.count - 1) / threads_per_block + 1;
    const unsigned blocks = needed < most_blocks ? unsigned(needed) : most_blocks;
    distance_kernel<Fixed><<<blocks, threads_per_block>>>(from, to, out, refused);
    check(GPU(GetLastError)());
}

auto launcher_for([[maybe_unused]] std::size_t dimensions) {
#if DEMO_UNROLL
    if (dimensions == 2) return &launch<2>;
    if (dimensions == 3) return &launch<3>;
    if (dimensions == 4) return &launch<4>;
#endif
    return &launch<0>;
}

}  // namespace

int runtime_version() {
    int version = 0;
    return GPU(RuntimeGetVersion)(&version) == GPU(Success) ? version : 0;
}

int count() {
    int devices = 0;
    return GPU(GetDeviceCount)(&devices) == GPU(Success) ? devices : 0;
}

bool distances(Points from, Points to, double* out) {
    int refused = 0;
    const Array<int> flag(&refused, 1);
    const Array<double> from_there(from.coordinates, from.count * from.dimensions);
    const Array<double> to_there(to.coordinates, to.count * to.dimensions);
    const Array<double> result(from.count * to.count);
    from.coordinates = from_there.data();
    to.coordinates = to_there.data();
    launcher_for(from.dimensions)(from, to, result.data(), flag.data());
    result.copy_to(out);
    flag.copy_to(&refused);
    return !refused;
}

}  // namespace demo::device
