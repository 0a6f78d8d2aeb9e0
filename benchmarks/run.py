"""Runs the benchmarks, or those named on the command line, and prints a Markdown table for each."""

import subprocess
import sys
from importlib import import_module

TOPICS = [
    "derivation",
    "startup",
    "evaluation",
    "arrays",
    "integrals",
    "geometry",
    "fitting",
    "regression",
    "simulation",
    "scale",
    "features",
]


def figure(value: float, unit: str) -> str:
    if value != value:
        return ""
    if unit != "s":
        return f"{value:,.0f} {unit}"
    return f"{value:.3g} s" if value >= 1 else f"{1000 * value:.3g} ms"


def table(topic: str) -> None:
    print(f"\n## {topic}\n\n| Work | symcrlb | Peer | Peer's figure | Ratio | Target |\n|---|---|---|---|---|---|")
    for row in import_module(topic).rows():
        ratio = f"{row.theirs / row.ours:,.{1 if row.theirs > row.ours else 2}f}" if row.theirs == row.theirs else ""
        cells = row.work, figure(row.ours, row.unit), row.peer, figure(row.theirs, row.unit), ratio, row.target
        print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    topics = sys.argv[1:] or TOPICS
    if len(topics) == 1:
        table(topics[0])
    else:  # A process each, so that no topic warms another's caches.
        sys.exit(max(subprocess.run([sys.executable, __file__, topic]).returncode for topic in topics))
