"""The geometry that the BHHJ divergence gives to the simplex of three cells."""

from pathlib import Path

import symcrlb as sc


def write(path: Path) -> None:
    quantities = ["metric", "connection", "dual_connection", "cubic_tensor", "scalar_curvature", "volume_element"]
    sc.report("categorical-3", path, quantities=quantities)
