"""Every claim of arXiv:2507.21022, with its verdict and its scope."""

from pathlib import Path

import symcrlb as sc


def write(path: Path) -> None:
    sc.report(sc.verify("paper"), path)
