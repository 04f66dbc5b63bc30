"""Runs a check in a process of its own, because a broken library can crash or hang its caller."""

import multiprocessing
import signal
from collections.abc import Callable


class CheckError(Exception):
    pass


def isolated[Result](check: Callable[[], Result], patience_seconds: int = 120) -> Result:
    """Raises CheckError with the cause. The caller must not have started CUDA."""
    forking = multiprocessing.get_context("fork")
    answers, child_end = forking.Pipe(duplex=False)

    def answer() -> None:
        try:
            child_end.send(check())
        except Exception as failure:
            child_end.send(CheckError(str(failure)))

    child = forking.Process(target=answer, daemon=True)
    child.start()
    child_end.close()
    try:
        if not answers.poll(patience_seconds):
            raise CheckError(f"there was no answer in {patience_seconds} seconds")
        result: Result | CheckError = answers.recv()
    except EOFError:
        child.join()
        code = child.exitcode or 0
        cause = signal.strsignal(-code) if code < 0 else f"exit status {code}"
        raise CheckError(
            f"the check crashed ({cause}); a library is damaged, so install it again"
        ) from None
    finally:
        child.kill()
        answers.close()
    if isinstance(result, CheckError):
        raise result
    return result
