import unittest

import torch
from axpy import axpy


class Axpy(unittest.TestCase):
    def test_it_agrees_with_torch_on_each_device(self):
        for device in ["cpu"] + ["cuda"] * torch.cuda.is_available():
            x, y = torch.arange(1000.0, device=device), torch.ones(1000, device=device)
            self.assertTrue(torch.equal(axpy(2, x, y), 2 * x + y), device)

    def test_shapes_must_match(self):
        with self.assertRaisesRegex(RuntimeError, "one shape"):
            axpy(1, torch.ones(1), torch.ones(2))


if __name__ == "__main__":
    unittest.main()
