// What the core asks of a GPU. kernel.cu answers for CUDA and HIP, and no_device.cpp for the CPU build.
#pragma once

#include "demo/demo.h"

namespace demo::device {

int runtime_version();

// 0 where there is no GPU or no driver.
int count();

// Like demo::distances. Returns false if a distance fails the finite check.
bool distances(Points from, Points to, double* out);

}  // namespace demo::device
