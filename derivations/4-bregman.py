"""The bound under a Bregman divergence whose weight does not factorise, for two Bernoulli draws."""

from pathlib import Path

import symcrlb as sc


def write(path: Path) -> None:
    sc.report("bernoulli", path, divergence="bregman(t log(t) + (1 - t) log(1 - t))", n=2)
