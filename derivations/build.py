"""Rebuild each derivation's .tex from its source: python derivations/build.py [FOLDER]."""

import runpy
import sys
from pathlib import Path

HERE = Path(__file__).parent


def build(folder: Path) -> None:
    for source in sorted(HERE.glob("[0-9]*.py")):
        runpy.run_path(str(source))["write"](folder / source.with_suffix(".tex").name)


if __name__ == "__main__":
    build(Path(sys.argv[1]) if len(sys.argv) > 1 else HERE)
