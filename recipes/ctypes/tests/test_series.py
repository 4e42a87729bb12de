import math
import unittest

import series

VALUES = [step / 250 for step in range(-500, 501)]


class Series(unittest.TestCase):
    def check(self, results):
        self.assertEqual(len(results), len(VALUES))
        for at, value in enumerate(VALUES):
            self.assertAlmostEqual(results[at], math.exp(value), places=11)

    def test_on_the_cpu(self):
        self.check(series.exp(VALUES))

    def test_on_a_device_if_there_is_one(self):
        if series.device_count():
            self.check(series.exp(VALUES, on_device=True))
        else:
            self.assertRaises(RuntimeError, series.exp, VALUES, on_device=True)

    def test_the_optional_library(self):
        if series.has_formula:
            self.assertAlmostEqual(series.evaluate("1 exp 2 * 3 +"), 2 * math.e + 3)
            self.assertRaises(ValueError, series.evaluate, "1 +")
        else:
            self.assertRaises(RuntimeError, series.evaluate, "1")
