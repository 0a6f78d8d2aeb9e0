"""Runs a command in a child process. FLINT cannot be interrupted, but a process can be ended."""

import gc
import logging
import multiprocessing
import os
import signal
import sys
import threading
import time
import warnings
from importlib import import_module
from multiprocessing.connection import Connection

from symcrlb.cli.arguments import COMMANDS, Command
from symcrlb.cli.reply import ERROR, Reply, reply_of, tell

QUIET_SECONDS = 2
GRACE_SECONDS = 1


def _run(command: str, words: list[str]) -> Reply:
    run = getattr(import_module(f"symcrlb.cli.{COMMANDS[command][0]}"), f"run_{command}")
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        warnings.simplefilter("ignore", DeprecationWarning)  # Some libraries make theirs a UserWarning too.
        reply = run(Command(command, run.__doc__, words))
    notes = dict.fromkeys(f"symcrlb: note: {w.message}" for w in caught if issubclass(w.category, UserWarning))
    return reply._replace(message="\n".join(filter(None, [*notes, reply.message])))


def run_command(command: str, words: list[str]) -> Reply:
    return reply_of(lambda: _run(command, words))


class _Progress(logging.Handler):
    def __init__(self, connection: Connection) -> None:
        super().__init__()
        self.connection = connection

    def emit(self, record: logging.LogRecord) -> None:
        self.connection.send(record.getMessage())


def _end_with_parent(connection: Connection, limit: float) -> None:
    """End this process and all that it starts, such as TeX, once the parent is gone or the time is up.

    A killed parent cannot do that, and FLINT would hold up a thread. So a third process watches, where one can.
    """
    parent = multiprocessing.parent_process()
    assert parent
    if sys.platform == "win32":
        threading.Thread(target=lambda: parent.join() or os._exit(0), daemon=True).start()
        return
    os.setsid()
    if not os.fork():
        try:
            connection.close()
            parent.join(limit + GRACE_SECONDS)
        finally:
            os.killpg(0, signal.SIGKILL)


def _child(command: str, words: list[str], connection: Connection, limit: float) -> None:
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, signal.SIG_DFL)
    _end_with_parent(connection, limit)
    # Importing SymPy makes many objects and no garbage.
    gc.set_threshold(200_000)
    logger = logging.getLogger("symcrlb")
    logger.setLevel(logging.INFO)
    logger.addHandler(_Progress(connection))
    connection.send(run_command(command, words))


def _wait(connection: Connection, limit: float) -> Reply:
    start, stage = time.monotonic(), "working"
    while (elapsed := time.monotonic() - start) < limit:
        if connection.poll(min(0.25, limit - elapsed)):
            try:
                received = connection.recv()
            except EOFError:
                break
            if isinstance(received, Reply):
                return received
            stage = received
        if elapsed > QUIET_SECONDS and os.isatty(ERROR):
            tell(f"\r\x1b[K{stage[:60]} ... {elapsed:.0f} s")
    if time.monotonic() - start < limit:
        return Reply(status=4, message="symcrlb: The computation ended abruptly, perhaps for lack of memory.")
    return Reply(status=3, message=f"symcrlb: No result within {limit:g} s. Fix some symbols, or raise --time-limit.")


def supervise(command: str, words: list[str], limit: float) -> Reply:
    # Only a fork keeps the files that the shell opened, as for <(...). It is safe, since there are no threads yet.
    start = multiprocessing if sys.platform == "win32" else multiprocessing.get_context("fork")
    receiver, sender = start.Pipe(duplex=False)
    child = start.Process(target=_child, args=(command, words, sender, limit), daemon=True)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with receiver:
        child.start()
        try:
            sender.close()
            return _wait(receiver, limit)
        finally:
            child.kill()
            child.join()
            child.close()
            if os.isatty(ERROR):
                tell("\r\x1b[K")
