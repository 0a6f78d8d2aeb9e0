"""Prints the lowest versions that pyproject.toml allows: Python's for `python`, or else the packages' for pip."""

import re
import sys
import tomllib
from pathlib import Path


def lowest(requirement):
    match = re.match(r"([\w.-]*)>=([\d.]+)", requirement)
    if not match:
        sys.exit(f"'{requirement}' must begin with its lowest version, as in numpy>=1.26.")
    return match.groups()


project = tomllib.loads((Path(__file__).parent.parent / "pyproject.toml").read_text("utf-8"))["project"]
if sys.argv[1:] == ["python"]:
    print(lowest(project["requires-python"])[1])
else:
    extras = [each for name, extra in project["optional-dependencies"].items() if name != "dev" for each in extra]
    for requirement in project["dependencies"] + extras:
        print("==".join(lowest(requirement)))
