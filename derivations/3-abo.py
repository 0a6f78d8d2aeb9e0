"""The bound for the allele frequencies of the ABO blood groups, in symbolic alpha and n."""

from pathlib import Path

import symcrlb as sc


def write(path: Path) -> None:
    sc.report("abo", path)
