"""What the commands that are written in Python share: the host's log format and exit statuses."""

import logging
import os
import signal
import sys
from collections.abc import Callable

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


def run_command(command: Callable[[], None]) -> None:
    """Ends the process with the exit status that the host would give."""
    handler = logging.StreamHandler()
    handler.setFormatter(_AsTheHostLogs())
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that it clears up.
    try:
        command()
    except StepError as failure:
        sys.stderr.write(failure.messages)
        sys.exit(failure.status)
    except _kernhost.Error as failure:
        log.error("%s", failure)
        sys.exit(2 if isinstance(failure, _kernhost.InputError) else 1)
    except BrokenPipeError:
        os._exit(0)  # As under `| head`; flushing would fail again.
    except OSError as failure:
        log.error("%s%s", f"{failure.filename}: " if failure.filename else "", failure.strerror)
        sys.exit(1)
    except KeyboardInterrupt:
        sys.exit(1)
