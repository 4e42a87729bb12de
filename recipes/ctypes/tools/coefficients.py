"""Writes coefficients.h, with the first TERMS coefficients of the exponential series, highest first."""

import math
import sys
from pathlib import Path

terms = int(sys.argv[1])
values = ", ".join(repr(1 / math.factorial(power)) for power in reversed(range(terms)))
Path("coefficients.h").write_text(f"#define SERIES_TERMS {terms}\n#define SERIES_COEFFICIENTS {{{values}}}\n")
