#pragma once

#include <cstdint>

// Starts the kernel on a stream. Returns CUDA's message, or null.
const char* launch_axpy(float a, const float* x, const float* y, float* out, int64_t count, void* stream);
