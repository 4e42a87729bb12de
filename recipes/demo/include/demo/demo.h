// Euclidean distances between points, on the CPU or on a GPU.
#pragma once

#include <cstddef>
#include <cstdint>

namespace demo {

// `count` points, one after the other, each of `dimensions` coordinates.
struct Points {
    const double* coordinates;
    std::size_t count;
    std::size_t dimensions;
};

struct Info {
    const char* backend;    // "cpu", "cuda" or "hip"
    const char* precision;  // "single" or "double"
    bool checks_finite;
    int runtime_version;    // as the GPU runtime reports it; 0 without one
    int device_count;
};

Info info();

// Fills `out` with a row of `to.count` distances for each point of `from`, on a device if there is one.
// Throws std::invalid_argument for bad points, and std::runtime_error when the device fails.
void distances(Points from, Points to, double* out);

// Fills `out` with the index of the closest point of `among` for each point of `from`. Throws likewise.
void nearest(Points from, Points among, std::uint64_t* out);

}  // namespace demo
