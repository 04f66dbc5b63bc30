"""An app's `extract`."""

import filecmp
import os
import shutil
import sys
from pathlib import Path

from _kernhost import InputError

from ..commands import log, run_command
from .manifest import read_manifest, running_app
from .secrets import hidden_rights


def _copy(source: Path, target: Path) -> None:
    """Obeys the umask, and leaves no part of a file behind, which would pass for an edited one."""
    target.parent.mkdir(parents=True, exist_ok=True)
    target.touch(0o777 if os.access(source, os.X_OK) else 0o666, exist_ok=False)
    try:
        shutil.copyfile(source, target)
    except BaseException:
        target.unlink()
        raise


def main() -> None:
    folder, bundled = Path(sys.argv[1]), running_app() / "files"
    names = [each["path"] for each in read_manifest(running_app())["files"]]
    present = [name for name in names if os.path.lexists(folder / name)]
    for name in present:
        if not (folder / name).is_file() or not filecmp.cmp(bundled / name, folder / name, False):
            raise InputError(f"{folder / name} exists already, and differs; nothing was written")
    # Whoever may not read the app may not read its files either.
    os.umask(os.umask(0o077) | hidden_rights([Path(sys.argv[2])]))
    for name in sorted(set(names) - set(present)):
        try:
            _copy(bundled / name, folder / name)
        except OSError as failure:
            raise InputError(f"{folder / name}: cannot be written: {failure.strerror}") from None
    log.info("wrote %d files. Edit them, and run the app with --overlay %s", len(names), folder)


if __name__ == "__main__":
    run_command(main)
