// What the core library offers. Nothing needs marking for export, on any platform.
#pragma once

#include <cstddef>

extern "C" {
void series_exp(const double* in, double* out, std::size_t count);
int series_is_debug();

// Only in a CUDA flavour. The second returns the runtime's complaint, or null.
int series_device_count();
const char* series_exp_on_device(const double* in, double* out, std::size_t count);
}
