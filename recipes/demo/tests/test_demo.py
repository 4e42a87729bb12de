"""Run against the installed wheel."""

import math
import os
import random
import sys
import unittest

import demo


def cloud(count, dimensions):
    generator = random.Random(count * 100 + dimensions)
    return [[generator.uniform(-1, 1) for _ in range(dimensions)] for _ in range(count)]


class Distances(unittest.TestCase):
    def test_agree_with_python(self):
        places = 5 if demo.info().precision == "single" else 12
        for dimensions in range(1, 7):
            points, others = cloud(7, dimensions), cloud(5, dimensions)
            rows = demo.distances(points, others)
            self.assertEqual([len(row) for row in rows], [5] * 7)
            for point, row in zip(points, rows):
                for other, found in zip(others, row):
                    expected = math.sqrt(sum((a - b) ** 2 for a, b in zip(point, other)))
                    self.assertAlmostEqual(found, expected, places)

    def test_no_points(self):
        self.assertEqual(demo.distances([], [(1, 2)]), [])
        self.assertEqual(demo.distances([(1, 2)], []), [[]])
        self.assertEqual(demo.nearest([], [(1, 2)]), [])

    def test_each_point_is_its_own_nearest(self):
        points = cloud(1500, 3)  # more than one block
        self.assertEqual(demo.nearest(points, points), list(range(1500)))

    def test_bad_points(self):
        for points, among in [([(1, 2)], [(1,)]), ([(1, 2), (1,)], [(1, 2)]), ([()], [()]), ([(1,)], [])]:
            with self.assertRaises(ValueError):
                demo.nearest(points, among)


class Build(unittest.TestCase):
    def test_precision_is_as_reported(self):
        [[tiny]] = demo.distances([(1,)], [(1 + 1e-12,)])
        self.assertEqual(tiny == 0, demo.info().precision == "single")

    def test_finite_check_is_as_reported(self):
        if demo.info().checks_finite:
            with self.assertRaisesRegex(ValueError, "not finite"):
                demo.distances([(math.inf,)], [(0,)])
        else:
            self.assertFalse(math.isfinite(demo.distances([(math.inf,)], [(0,)])[0][0]))

    def test_compiled_for_this_python(self):
        self.assertEqual(demo.info().python, sys.version_info[:2])

    def test_runtime_answers_only_in_a_gpu_build(self):
        info = demo.info()
        self.assertEqual(info.runtime_version > 0, info.backend != "cpu")

    def test_header_is_installed(self):
        self.assertTrue(os.path.isfile(os.path.join(demo.get_include(), "demo", "demo.h")))
