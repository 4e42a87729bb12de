// ATen's and c10's headers do not include Python.h. <torch/extension.h> does, so this file avoids it.
#include <ATen/core/Tensor.h>
#include <ATen/ops/empty_like.h>
#include <c10/cuda/CUDAGuard.h>
#include <c10/cuda/CUDAStream.h>
#include <torch/library.h>

#include "kernel.h"

static at::Tensor axpy(double a, const at::Tensor& given_x, const at::Tensor& given_y) {
  TORCH_CHECK(given_x.sizes() == given_y.sizes() && given_x.device() == given_y.device(),
              "x and y must have one shape and one device");
  at::Tensor x = given_x.contiguous(), y = given_y.contiguous(), out = at::empty_like(x);
  const float *xs = x.const_data_ptr<float>(), *ys = y.const_data_ptr<float>();
  float* outs = out.mutable_data_ptr<float>();
  if (x.is_cuda()) {
    c10::cuda::CUDAGuard guard(x.device());
    const char* failure = launch_axpy(a, xs, ys, outs, x.numel(), c10::cuda::getCurrentCUDAStream().stream());
    TORCH_CHECK(!failure, failure);
  } else {
    for (int64_t at = 0; at < x.numel(); ++at) outs[at] = a * xs[at] + ys[at];
  }
  return out;
}

TORCH_LIBRARY(axpy, library) { library.def("axpy(float a, Tensor x, Tensor y) -> Tensor"); }
TORCH_LIBRARY_IMPL(axpy, CPU, library) { library.impl("axpy", axpy); }
TORCH_LIBRARY_IMPL(axpy, CUDA, library) { library.impl("axpy", axpy); }
