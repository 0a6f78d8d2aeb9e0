"""Example 1 of arXiv:2507.21022: the exact ratio of its two sides, when it exceeds 1, and whose the gap is."""

from pathlib import Path

import symcrlb as sc


def write(path: Path) -> None:
    sc.report(sc.verify("example-1"), path)
