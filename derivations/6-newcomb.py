"""From the normal model to its bound, and to a robust fit of Newcomb's 1882 measurements of the speed of light."""

from pathlib import Path

import symcrlb as sc

DATA = Path(__file__).parent / "data" / "newcomb.csv"
QUANTITIES = ["metric", "bound", "classical_bound", "asymptotic_covariance", "efficiency"]


def write(path: Path) -> None:
    fit = sc.fit("normal", DATA, alpha=["1/10", "1/4", "1"])
    sc.report("normal", path, quantities=QUANTITIES, fit=fit)
