"""Runs against the installed wheel."""

import unittest
from pathlib import Path

import inference

KERNEL = 'extern "C" __global__ void scale(float *x, float by) { x[threadIdx.x] *= by; }'


class Inference(unittest.TestCase):
    def test_cudnn_finds_its_parts(self) -> None:
        self.assertEqual(inference.cudnn_version() // 10000, 9)

    def test_tensorrt_answers(self) -> None:
        self.assertGreaterEqual(inference.tensorrt_version() // 10000, 10)

    def test_nvrtc_compiles_a_kernel(self) -> None:
        self.assertIn(".entry scale", inference.compile_to_ptx(KERNEL))

    def test_nvrtc_reports_mistakes(self) -> None:
        with self.assertRaisesRegex(RuntimeError, "nowhere"):
            inference.compile_to_ptx("__global__ void f() { nowhere(); }")

    def test_nothing_is_loaded_from_outside_the_environment(self) -> None:
        inference.cudnn_version()
        inference.compile_to_ptx(KERNEL)
        mapped = {
            Path(line.split(maxsplit=5)[-1]) for line in Path("/proc/self/maps").read_text().splitlines()
        }
        ours = ("libcudnn", "libcublas", "libcudart", "libnvrtc", "libnvinfer")
        libraries = {path for path in mapped if path.name.startswith(ours)}

        stems = {path.name.split(".")[0] for path in libraries}
        self.assertLessEqual({"libcudnn_graph", "libnvrtc-builtins", "libnvinfer_lean"}, stems)
        site_packages = Path(inference.__file__).resolve().parents[1]
        self.assertEqual([path for path in libraries if site_packages not in path.parents], [])


if __name__ == "__main__":
    unittest.main()
