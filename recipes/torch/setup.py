from setuptools import setup
from torch.utils.cpp_extension import BuildExtension, CUDAExtension

setup(
    ext_modules=[CUDAExtension("axpy._native", ["csrc/module.cpp", "csrc/operator.cpp", "csrc/kernel.cu"])],
    cmdclass={"build_ext": BuildExtension},
)
