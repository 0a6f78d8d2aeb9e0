"""What a command has to say, and the one place where it is written."""

import contextlib
import io
import os
import traceback
from collections.abc import Callable
from typing import NamedTuple

from symcrlb.errors import InputError, LimitError, SymcrlbError

OUTPUT, ERROR = 1, 2


class Reply(NamedTuple):
    """`output` is for standard output, and `message` for standard error."""

    output: str = ""
    status: int = 0
    message: str = ""


def reply_of(work: Callable[[], Reply]) -> Reply:
    """However the work ends. Python's own status after a failure is 1, which here means "refuted"."""
    output, message = io.StringIO(), io.StringIO()
    try:
        with contextlib.redirect_stdout(output), contextlib.redirect_stderr(message):
            return work()
    except SystemExit as stop:  # argparse has shown help, or refused the words.
        return Reply(output.getvalue().rstrip(), int(stop.code or 0), message.getvalue().rstrip())
    except KeyboardInterrupt:
        return Reply(status=130, message="symcrlb: Interrupted.")
    except SymcrlbError as error:
        return Reply(status=error.exit_status, message=f"symcrlb: {error}")
    except (RecursionError, MemoryError):
        return Reply(status=LimitError.exit_status, message="symcrlb: The formulas are too large or too deeply nested.")
    except OSError as error:
        return Reply(status=InputError.exit_status, message=f"symcrlb: The system refused: {error}.")
    except Exception as error:
        if os.environ.get("SYMCRLB_TRACEBACK"):
            return Reply(status=4, message=traceback.format_exc())
        return Reply(status=4, message=f"symcrlb: internal error ({error!r:.300}). Please report it, with the model.")


def _write(stream: int, text: str) -> None:
    with open(stream, "w", encoding="utf-8", errors="backslashreplace", closefd=False) as file:
        file.write(text)


def tell(text: str) -> None:
    """Write to standard error. If that fails, the exit status still says what happened."""
    with contextlib.suppress(OSError):
        _write(ERROR, text)


def deliver(reply: Reply) -> int:
    """Write the reply, in UTF-8 whatever the locale, and give the exit status."""
    if reply.message:
        tell(f"{reply.message}\n")
    try:
        if reply.output:
            _write(OUTPUT, f"{reply.output}\n")
    except BrokenPipeError:
        pass  # The reader has had all that it wants.
    except OSError as error:
        tell(f"symcrlb: Cannot write the output: {error.strerror}. Send it somewhere else.\n")
        return InputError.exit_status
    return reply.status
