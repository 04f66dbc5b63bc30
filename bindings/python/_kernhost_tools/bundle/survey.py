"""Loads a pipeline in another process, to learn what it reads and compiles."""

import json
import os
import shutil
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from kernhost._runtime import RUNTIME

from ..commands import StepError, log
from . import absolute, files_under
from .host import Host
from .kernels import Kind

_REHEARSED_FRAMES = 4


@dataclass
class Findings:
    # What the scripts import, include and open, outside the runtime and the sites.
    read: set[Path] = field(default_factory=set)
    written: set[Path] = field(default_factory=set)
    # What `Path` params name: files, and folders that were looked into.
    inputs: set[Path] = field(default_factory=set)
    unread_folders: set[Path] = field(default_factory=set)
    # By name, with the --site folder that has each.
    outside_packages: dict[str, Path] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)

    @property
    def files(self) -> set[Path]:
        named = {file for path in self.inputs for file in files_under(path)}
        return (self.read | named) - self.written


class Survey:
    def __init__(self, host: Host, work: Path, kind: Kind | None, own_site: Path) -> None:
        """`kind` is a GPU's that gives the kernels' signatures; with None, the cpu device does."""
        self.folder = work / "survey"
        self._host, self._work, self._kind, self._own_site = host, work, kind, own_site
        self._sites = [
            Path(each) for each in os.environ.get("KERNHOST_SITE", "").split(":") if each
        ]
        # The app's packages first, so that the versions that it will have are the ones tried.
        sites = [own_site, *self._sites] if own_site.exists() else self._sites
        self._variables = {
            "KERNHOST_SURVEY": str(self.folder),
            "KERNHOST_SITE": ":".join(map(str, sites)),
            "KERNHOST_DEVICE": "cpu",
            # Left to choose, the host turns to the toolkit for a source that needs its headers.
            **(kind.variables if kind and not kind.carried else {}),
        }

    def load(self, pipeline: str | Path, overrides: Sequence[str] = ()) -> None:
        """Starts afresh. Raises StepError."""
        shutil.rmtree(self.folder, ignore_errors=True)
        self.folder.mkdir()
        target = [f"--arch={self._kind.architecture}"] if self._kind else []
        self._host.run("check", pipeline, *overrides, *target, variables=self._variables)

    def rehearse(self, pipeline: Path) -> None:
        """Runs a few frames on the cpu device, where the stages may write only to `work`."""
        folder = self._work / "rehearsal"
        folder.mkdir()
        variables = {"KERNHOST_REHEARSAL": str(self._work), "TMPDIR": str(folder)}
        options = [f"--max-frames={_REHEARSED_FRAMES}", "--no-watch", "--hang-timeout=60"]
        log.info("rehearsing on generated frames, since a stage may compile kernels late")
        try:
            self._host.run(
                "run", pipeline, *options, variables=self._variables | variables, folder=folder
            )
        except StepError as failure:
            log.warning(
                "the rehearsal failed, so kernels that a stage compiles on its first frame may be "
                "left to the box's compiler. Compile them at import or in setup().\n%s",
                failure.messages.strip(),
            )

    def findings(self) -> Findings:
        noted: defaultdict[str, list[str]] = defaultdict(list)
        if (events := self.folder / "events").exists():
            for event, text in map(json.loads, events.read_text().splitlines()):
                noted[event].append(text)
        for listing in self.folder.glob("*.includes"):
            noted["imported"] += os.fsdecode(listing.read_bytes()).split("\0")[:-1]

        found = Findings(warnings=list(dict.fromkeys(noted["warning"])))
        found.written = set(map(Path, noted["written"]))
        found.read = set(filter(self._is_users, map(absolute, noted["imported"])))
        for file in filter(self._is_users, set(map(Path, noted["opened"])) - found.read):
            site = next((site for site in self._sites if file.is_relative_to(site)), None)
            if site is None:
                found.read.add(file)
            elif file.suffix in (".py", ".so"):
                found.outside_packages[file.relative_to(site).parts[0].partition(".")[0]] = site
        used = found.read | set(map(Path, noted["listed"]))
        for path in set(map(Path, noted["param"])) - found.written:
            if path.is_dir() and not any(each.is_relative_to(path) for each in used):
                found.unread_folders.add(path)
            elif (path.is_dir() or path.is_file()) and not _is_the_systems(path):
                found.inputs.add(path)
        return found

    def _is_users(self, file: Path) -> bool:
        ours = file.is_relative_to(RUNTIME) or file.is_relative_to(self._own_site)
        return not ours and not _is_the_systems(file) and os.path.isfile(file)


def _is_the_systems(path: Path) -> bool:
    return path.parts[1:2] in [("proc",), ("sys",), ("dev",)] and not path.is_relative_to(
        "/dev/shm"
    )
