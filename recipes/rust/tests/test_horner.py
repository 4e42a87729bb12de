"""Run against the installed wheel."""

import unittest

import horner

COEFFICIENTS = [0.5, -1, 0, 3]
POINTS = [step / 500 - 1 for step in range(1000)]  # more than one block


class Horner(unittest.TestCase):
    def check(self, values, places):
        self.assertEqual(len(values), len(POINTS))
        for point, value in zip(POINTS, values):
            self.assertAlmostEqual(value, 0.5 * point**3 - point**2 + 3, places)

    def test_cpu(self):
        self.check(horner.evaluate(COEFFICIENTS, POINTS), 12)

    def test_kernel_runs_or_says_why_not(self):
        if horner.devices() == 0:
            self.assertRaises(RuntimeError, horner.launch, COEFFICIENTS, POINTS)
            return
        is_single = horner.PRECISION == "single"
        self.check(horner.launch(COEFFICIENTS, POINTS), 5 if is_single else 12)
        self.assertEqual(horner.launch([1, -1], [1 + 1e-12]) == [0], is_single)
