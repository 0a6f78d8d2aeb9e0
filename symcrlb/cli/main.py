"""The `symcrlb` command. A command's module is imported only when it is run, so help is quick."""

import argparse
import sys
from collections.abc import Sequence

from symcrlb import __version__
from symcrlb.cli.arguments import COMMANDS
from symcrlb.cli.reply import Reply, deliver, reply_of
from symcrlb.errors import suggestion

EPILOG = """Exit status: 0 done or proved, 1 refuted, 2 bad input, no such quantity or output that cannot be written,
3 undecided or out of time, 4 an internal error, 130 interrupted.
'symcrlb COMMAND --help' describes a command."""
TIME_LIMIT = 300


def _run(words: list[str]) -> Reply:
    commands = "\n".join(f"  {name:13}{purpose}" for name, (_, purpose) in COMMANDS.items())
    parser = argparse.ArgumentParser(
        prog="symcrlb",
        usage="symcrlb COMMAND ... [--time-limit SECONDS]",
        description=f"The generalized Cramér–Rao bound: closed forms, certified digits, checked proofs.\n\n{commands}",
        epilog=EPILOG,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        add_help=not set(words) & set(COMMANDS),
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=f"symcrlb {__version__}")
    parser.add_argument("--time-limit", type=float, default=TIME_LIMIT, metavar="SECONDS", help="default %(default)s")
    options, rest = parser.parse_known_args(words)
    if not rest:
        return Reply(status=2, message=parser.format_help().rstrip())
    if not 0 < options.time_limit <= 10**6:
        parser.error("--time-limit takes a number of seconds between 0 and a million")
    if rest[0] not in COMMANDS:
        parser.error(f"There is no command '{rest[0]}'. {suggestion(rest[0], COMMANDS)}")
    from symcrlb.cli.supervisor import supervise

    return supervise(rest[0], rest[1:], options.time_limit)


def main(argv: Sequence[str] | None = None) -> int:
    return deliver(reply_of(lambda: _run(list(sys.argv[1:] if argv is None else argv))))
