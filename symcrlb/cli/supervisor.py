"""Runs a command in a child process. FLINT cannot be interrupted, but a process can be ended."""

import argparse
import contextlib
import gc
import logging
import multiprocessing
import os
import signal
import sys
import time
import warnings
from importlib import import_module
from multiprocessing.connection import Connection
from typing import NamedTuple

from symcrlb.errors import LimitError, SymcrlbError

QUIET_SECONDS = 2


class Reply(NamedTuple):
    """What a command has to say: `output` for standard output, `message` for standard error."""

    output: str = ""
    status: int = 0
    message: str = ""


def run_command(command: str, words: list[str]) -> Reply:
    """A command is a module with configure(parser) and run(options)."""
    try:
        module = import_module(f"symcrlb.cli.{command}")
        parser = argparse.ArgumentParser(prog=f"symcrlb {command}", description=module.__doc__, allow_abbrev=False)
        module.configure(parser)
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", UserWarning)
            reply = module.run(parser.parse_intermixed_args(words))
        notes = dict.fromkeys(f"symcrlb: note: {w.message}" for w in caught if issubclass(w.category, UserWarning))
        return reply._replace(message="\n".join(filter(None, [*notes, reply.message])))
    except SystemExit as stop:
        return Reply(status=int(stop.code or 0))
    except SymcrlbError as error:
        return Reply(status=error.exit_status, message=f"symcrlb: {error}")
    except (RecursionError, MemoryError):
        return Reply(status=LimitError.exit_status, message="symcrlb: The formulas are too large or too deeply nested.")
    except Exception as error:
        if os.environ.get("SYMCRLB_TRACEBACK"):
            raise
        return Reply(status=4, message=f"symcrlb: internal error ({error!r:.300}). Please report it, with the model.")


class _Progress(logging.Handler):
    def __init__(self, connection: Connection) -> None:
        super().__init__()
        self.connection = connection

    def emit(self, record: logging.LogRecord) -> None:
        self.connection.send(record.getMessage())


def _child(command: str, words: list[str], connection: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    # Importing SymPy makes many objects and no garbage.
    gc.set_threshold(200_000)
    logger = logging.getLogger("symcrlb")
    logger.setLevel(logging.INFO)
    logger.addHandler(_Progress(connection))
    reply = run_command(command, words)
    sys.stdout.flush()
    connection.send(reply)


def _wait(connection: Connection, limit: float) -> Reply:
    start, stage = time.monotonic(), "working"
    while (elapsed := time.monotonic() - start) < limit:
        if connection.poll(min(0.25, limit - elapsed)):
            if isinstance(received := connection.recv(), Reply):
                return received
            stage = received
        if elapsed > QUIET_SECONDS and sys.stderr.isatty():
            print(f"\r\x1b[K{stage[:60]} ... {elapsed:.0f} s", end="", file=sys.stderr, flush=True)
    return Reply(status=3, message=f"symcrlb: No result within {limit:g} s. Fix some symbols, or raise --time-limit.")


def supervise(command: str, words: list[str], limit: float) -> int:
    receiver, sender = multiprocessing.Pipe(duplex=False)
    child = multiprocessing.Process(target=_child, args=(command, words, sender), daemon=True)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    child.start()
    sender.close()
    try:
        reply = _wait(receiver, limit)
    except KeyboardInterrupt:
        reply = Reply(status=130, message="symcrlb: Interrupted.")
    except EOFError:
        reply = Reply(status=4, message="symcrlb: The computation ended abruptly, perhaps for lack of memory.")
    finally:
        child.kill()
    if sys.stderr.isatty():
        print("\r\x1b[K", end="", file=sys.stderr)
    if reply.message:
        print(reply.message, file=sys.stderr)
    if reply.output:
        with (
            contextlib.suppress(BrokenPipeError),
            open(sys.stdout.fileno(), "w", encoding="utf-8", closefd=False) as out,
        ):
            print(reply.output, file=out)
    return reply.status
