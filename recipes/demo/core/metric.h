// The arithmetic that the CPU loop and the GPU kernel share.
#pragma once

#include <math.h>

#include <cstddef>
#include <cstdint>

#if defined(__CUDACC__) || defined(__HIP__)
#define DEMO_SHARED __host__ __device__ inline
#else
#define DEMO_SHARED inline
#endif

namespace demo {

#if DEMO_SINGLE
using Real = float;
#else
using Real = double;
#endif

DEMO_SHARED double distance(const double* a, const double* b, std::size_t dimensions) {
    Real sum = 0;
    for (std::size_t i = 0; i < dimensions; ++i) {
        const Real difference = Real(a[i]) - Real(b[i]);
        sum += difference * difference;
    }
    return sqrt(sum);
}

// Reads the stored exponent, because fast math lets the compiler take every number for finite.
DEMO_SHARED bool is_refused(const double* stored) {
    if (!DEMO_CHECK_FINITE) return false;
    const volatile double value = *stored;
    // Device code has no memcpy in every toolkit, and every compiler allows this.
    const union {
        double number;
        std::uint64_t bits;
    } copy = {value};
    return (copy.bits >> 52 & 0x7ff) == 0x7ff;
}

}  // namespace demo
