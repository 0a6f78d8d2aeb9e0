"""Plants slips in the untrusted code, one at a time, and counts those that leave a wrong result proved.

Each run is a fork of this process, which imports the changed module from memory. No file is written.
"""

import argparse
import gc
import inspect
import multiprocessing
import pickle
import resource
import sys
import time
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from random import Random
from typing import Any, NamedTuple

from mutants import cases
from mutants.cases import CASES
from mutants.slips import ROOT, Slip, reimport, slips, unchanged
from symcrlb.expr.conditions import Cause

UNTRUSTED = [ROOT / "symcrlb" / name for name in ("theory", "symbolic", "claims", "paper")]
MAX_BYTES = 3 * 2**30
OUTCOMES = {
    "unreached": "lie where no case's result is derived",
    "same": "change no result",
    "failed": "end in an error or run out of time",
    "caught": "change a result, which is then neither proved nor refuted",
    "harmless": "change only the form of a result, or leave it true under other conditions",
    "trusted": "widen only conditions of convergence, which a step of the proof says it takes on trust",
    "survived": "leave a wrong result proved, or a claim wrongly refuted",
}


class Baseline(NamedTuple):
    """A case without any slip. `lines` are those that its answer passes through, by file."""

    shown: str
    pickled: bytes
    lines: dict[str, set[int]]
    seconds: float


def warm_up() -> None:
    """The forks then find the sources compiled, and the libraries loaded."""
    for path in (ROOT / "symcrlb").rglob("*.py"):
        unchanged(path)
    for name in ("table", "laplace", "scalar claim"):
        cases.is_proved(CASES[name], cases.answer(CASES[name]))
    gc.freeze()


def forked(work: Callable[[], Any], seconds: int) -> Any:
    """What the work returns in a process of its own, or None if it fails or needs more processor time."""
    reader, writer = multiprocessing.Pipe(duplex=False)

    def child() -> None:
        resource.setrlimit(resource.RLIMIT_CPU, (seconds, seconds))
        resource.setrlimit(resource.RLIMIT_AS, (MAX_BYTES, MAX_BYTES))
        with suppress(Exception):
            writer.send(work())

    process = multiprocessing.get_context("fork").Process(target=child)
    process.start()
    writer.close()
    try:
        return reader.recv()
    except EOFError:
        return None
    finally:
        process.join()


def baseline(name: str, files: Sequence[Path]) -> Baseline:
    case, lines = CASES[name], {str(path): set[int]() for path in files}

    def trace(frame: Any, event: str, _: Any) -> Any:
        seen = lines.get(frame.f_code.co_filename)
        if seen is None or not frame.f_code.co_flags & inspect.CO_NEWLOCALS:
            return None  # Only the lines of functions are followed.
        seen.add(frame.f_lineno)
        return trace

    reimport(None)
    start = time.process_time()
    sys.settrace(trace)
    found = cases.answer(case)
    sys.settrace(None)
    seconds = time.process_time() - start
    return Baseline(cases.shown(case, found), pickle.dumps(cases.portable(case, found)), lines, seconds)


def outcome(slip: Slip, name: str, right: Baseline, checked: bool) -> tuple[str, str]:
    case = CASES[name]

    def mutated() -> str | tuple[bytes, bool]:
        reimport(slip)
        found = cases.answer(case)
        if cases.shown(case, found) == right.shown:
            return "same"
        if checked and not cases.is_proved(case, found):
            return "caught"
        return pickle.dumps(cases.portable(case, found)), checked and cases.trusts_convergence(case, found)

    def compared(pickled: bytes, trusting: bool) -> tuple[str, str]:
        answers = pickle.loads(right.pickled), pickle.loads(pickled)
        if not (fault := cases.fault(case, *answers)):
            return "harmless", ""
        excused = trusting and not cases.fault(case, *answers, excused=Cause.CONVERGENCE)
        return "trusted" if excused else "survived", f"{name}: {fault}"

    found = forked(mutated, int(3 + 2 * right.seconds))
    if not isinstance(found, tuple):
        return found or "failed", ""
    return forked(partial(compared, *found), 120) or ("survived", f"{name}: it could not be evaluated")


def covering(slip: Slip, baselines: dict[str, Baseline]) -> list[str]:
    """The quickest first. A line that only an import runs bears on every case that uses its module."""
    lines = {name: right.lines[str(slip.path)] for name, right in baselines.items()}
    names = [name for name, seen in lines.items() if (seen if slip.at_import else seen.intersection(slip.lines))]
    return sorted(names, key=lambda name: baselines[name].seconds)


def trial(slip: Slip, baselines: dict[str, Baseline], most: int, checked: bool = True) -> tuple[str, str]:
    """The worst that the slip does, in the quickest case that covers it and in some others."""
    names = covering(slip, baselines)
    others = Random(str(slip)).sample(sorted(names[1:]), min(most - 1, len(names[1:])))
    found = [outcome(slip, name, baselines[name], checked) for name in (*names[:1], *others)]
    return max(found, key=lambda each: list(OUTCOMES).index(each[0]), default=("unreached", ""))


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m mutants.run", description=__doc__)
    parser.add_argument("paths", nargs="*", type=Path, default=UNTRUSTED, help="the files or folders to plant in")
    parser.add_argument("--sample", type=int, help="try only so many of the slips that a case reaches")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--case", action="append", choices=CASES, metavar="NAME", help="use only these cases")
    parser.add_argument("--tries", type=int, default=3, help="the most cases for one slip")
    parser.add_argument("--part", default="1/1", help="k/n: the k-th of n shares, to run side by side")
    parser.add_argument("--unchecked", action="store_true", help="call every result proved, to test this tool")
    options = parser.parse_args(arguments)
    files = sorted(f.resolve() for path in options.paths for f in ([path] if path.is_file() else path.rglob("*.py")))
    warm_up()
    baselines = {name: forked(partial(baseline, name, files), 600) for name in options.case or CASES}
    if broken := [name for name, right in baselines.items() if right is None]:
        parser.error(f"These cases fail without any slip: {', '.join(broken)}.")
    every = [slip for file in files for slip in slips(file)]
    reached = [slip for slip in every if covering(slip, baselines)]
    Random(options.seed).shuffle(reached)
    part, parts = map(int, options.part.split("/"))
    counts = Counter(unreached=len(every) - len(reached))
    for slip in reached[: options.sample][part - 1 :: parts]:
        kind, how = trial(slip, baselines, options.tries, not options.unchecked)
        counts[kind] += 1
        print(f"{kind:9}{slip}  {how}".rstrip(), flush=True)
    print(f"\nOf {len(every)} slips, {counts.total() - counts['unreached']} were tried.")
    print("\n".join(f"{counts[kind]:6} {meaning}" for kind, meaning in OUTCOMES.items()))
    return 1 if counts["survived"] else 0


if __name__ == "__main__":
    sys.exit(main())
