"""Example 1 of arXiv:2507.21022: the exact ratio of its two sides, and when the inequality is strict."""

from pathlib import Path

import symcrlb as sc


def write(path: Path) -> None:
    sc.report(sc.verify("example-1"), path)
