"""An app's `extract`."""

import filecmp
import os
import shutil
import sys
from pathlib import Path

from _kernhost import InputError

from .._commands import log, run_command
from .manifest import read_manifest, running_app


def main() -> None:
    folder, bundled = Path(sys.argv[1]), running_app() / "files"
    names = [each["path"] for each in read_manifest(running_app())["files"]]
    present = [name for name in names if os.path.lexists(folder / name)]
    for name in present:
        if not (folder / name).is_file() or not filecmp.cmp(bundled / name, folder / name, False):
            raise InputError(f"{folder / name} exists already, and differs; nothing was written")
    try:
        for name in sorted(set(names) - set(present)):
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(bundled / name, folder / name)
    except OSError as failure:
        raise InputError(f"{failure.filename}: cannot be written: {failure.strerror}") from None
    log.info("wrote %d files. Edit them, and run the app with --overlay %s", len(names), folder)


if __name__ == "__main__":
    run_command(main)
