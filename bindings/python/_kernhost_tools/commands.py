"""What the commands that are written in Python share: the host's log format and exit statuses."""

import contextlib
import io
import logging
import os
import signal
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import _kernhost

log = logging.getLogger("kernhost.command")


class StepError(Exception):
    """A step in another process has failed. `messages` is what it wrote, for the user."""

    def __init__(self, status: int, messages: str) -> None:
        super().__init__(messages)
        self.status, self.messages = status, messages


class _AsTheHostLogs(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        level = f"{record.levelname.lower()}: " if record.levelno > logging.INFO else ""
        return f"kernhost: {level}{record.getMessage()}"


@contextlib.contextmanager
def started_privately(
    words: Sequence[str | Path], pass_fds: Sequence[int] = (), **options: Any
) -> Iterator[subprocess.Popen[Any]]:
    """Starts kernhost with its arguments in a pipe; see host/app/private_arguments.hpp."""
    reader, writer = os.pipe()
    shown = [words[0], f"--arguments-from={reader}"]
    with subprocess.Popen(shown, pass_fds=[reader, *pass_fds], **options) as process:
        try:
            os.close(reader)
            # If it has ended already, its status says why.
            with contextlib.suppress(BrokenPipeError), open(writer, "wb") as pipe:
                pipe.write(b"".join(os.fsencode(word) + b"\0" for word in words[1:]))
            yield process
        finally:
            process.kill()  # If this process was interrupted.


class _StandardOutput(io.FileIO):
    """Its errors name it, as those of other files do."""

    def write(self, data: Any, /) -> int:
        try:
            return super().write(data)
        except OSError as failure:
            failure.filename = "standard output"
            raise


def _named_stdout() -> io.TextIOWrapper:
    file = io.BufferedWriter(_StandardOutput(sys.stdout.fileno(), "w", closefd=False))
    return io.TextIOWrapper(file, errors=sys.stdout.errors, line_buffering=True)


def _interrupt(_signal: int, _frame: object) -> None:
    # Wrappers such as `timeout` send one request twice, and the repeat would stop the clearing up.
    for each in (signal.SIGINT, signal.SIGTERM):
        signal.signal(each, lambda _signal, _frame: None)
    raise KeyboardInterrupt


def run_command(command: Callable[[], None]) -> None:
    """Ends the process with the exit status that the host would give."""
    handler = logging.StreamHandler()
    handler.setFormatter(_AsTheHostLogs())
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    signal.signal(signal.SIGTERM, _interrupt)
    if signal.getsignal(signal.SIGINT) != signal.SIG_IGN:
        signal.signal(signal.SIGINT, _interrupt)
    try:
        with contextlib.closing(_named_stdout()) as stdout, contextlib.redirect_stdout(stdout):
            command()
    except StepError as failure:
        sys.stderr.write(failure.messages)
        sys.exit(failure.status)
    except _kernhost.Error as failure:
        log.error("%s", failure)
        sys.exit(2 if isinstance(failure, _kernhost.InputError) else 1)
    except BrokenPipeError:
        sys.exit(1)  # As under `| head`, where a message would only be noise.
    except OSError as failure:
        file = failure.filename2 or failure.filename  # Of a copy's two, the one that is written.
        log.error("%s%s", f"{file}: " if file else "", failure.strerror)
        sys.exit(1)
    except KeyboardInterrupt:
        sys.exit(1)
