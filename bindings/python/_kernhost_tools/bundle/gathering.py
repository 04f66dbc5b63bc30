"""Works out which files an app needs, and proves it by loading the pipeline from a copy of them."""

import os
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from _kernhost import InputError
from kernhost._runtime import RUNTIME

from ..commands import StepError, log
from . import absolute, check_file_count, files_under
from .mentions import find_mentions
from .pipeline_copy import PipelineCopy
from .survey import Findings, Survey

# Libraries read these for their own ends, and the box has its own.
_SYSTEM_FOLDERS = ("/etc", "/usr", "/lib", "/lib64", "/run", "/var/lib")


def copy_file(source: Path, target: Path) -> None:
    """Follows links, and keeps only the executable bit of the mode."""
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(source, target)
    target.chmod(0o755 if source.stat().st_mode & 0o100 else 0o644)


def included_path(text: str, folder: Path) -> Path:
    """It starts at the working folder, or else at the pipeline's."""
    path = absolute(text if os.path.exists(text) else folder / text)
    return path.parent.resolve() / path.name


def included_files(paths: Sequence[str], folder: Path) -> set[Path]:
    files: set[Path] = set()
    for text in paths:
        if not (found := files_under(included_path(text, folder))):
            raise InputError(f"--include {text}: there is no such file, nor a folder with files")
        files.update(found)
        check_file_count(len(files), "--include")
    return files


@dataclass
class Gathering:
    pipeline: PipelineCopy
    survey: Survey
    # Holds each file under its whole path, so that every relative path between them still holds.
    mirror: Path
    # The app that is being made, which an earlier run may have left among the files.
    output: Path
    # How many files its packages have.
    package_files: int

    def gather(self, overrides: Sequence[str], included: set[Path], rehearse: bool) -> set[Path]:
        """Returns the places of the files that the app needs, its pipeline file among them."""
        pipeline = self.pipeline
        self.survey.load(pipeline.original, overrides)
        first = self.survey.findings()
        pipeline.settle(first.inputs)
        mentions = find_mentions(pipeline.scripts, first.read)
        certain = (included | (mentions.files - first.written)) - {self.output}
        places = {file: file for file in first.files | certain} | pipeline.named_files
        check_file_count(len(places.keys() | {pipeline.file}) + self.package_files, "the pipeline")
        for place, file in places.items():
            copy_file(file, self._mirrored(place))
        self._write(pipeline.file, pipeline.text())

        self._load_copy()
        if rehearse and mentions.may_compile_late:
            script = pipeline.folder / ".rehearsal.yaml"
            self._write(script, pipeline.rehearsal_text())
            self.survey.rehearse(self._mirrored(script))
        second = self.survey.findings()
        self._report(first, second)
        needed = self._unmirrored(second.files) | certain | pipeline.named_files.keys()
        needed -= self._unmirrored(second.written) - included
        return {place for place in needed if place in places} | {pipeline.file}

    def originals(self, places: set[Path]) -> set[Path]:
        """The files that they are copied from, apart from the pipeline file."""
        named = self.pipeline.named_files
        return {named.get(place, place) for place in places - {self.pipeline.file}}

    def lay_out(self, places: set[Path], folder: Path) -> Path:
        """Copies them under `folder`, and returns the pipeline file's path from there."""
        root = Path(os.path.commonpath([place.parent for place in places]))
        for place in places - {self.pipeline.file}:
            # Not from the mirror, which a script may have changed.
            copy_file(self.pipeline.named_files.get(place, place), folder / place.relative_to(root))
        pipeline = self.pipeline.file.relative_to(root)
        copy_file(self._mirrored(self.pipeline.file), folder / pipeline)
        return pipeline

    def _load_copy(self) -> None:
        try:
            self.survey.load(self._mirrored(self.pipeline.file))
        except StepError as failure:
            raise InputError(
                "the pipeline loads, but not from a copy of the files that it was seen to read. "
                "Add what is missing with --include.\n"
                + failure.messages.replace(str(self.mirror), "").strip()
            ) from None

    def _report(self, first: Findings, second: Findings) -> None:
        folder = self.pipeline.folder
        for warning in first.warnings:
            log.warning("%s", warning)
        for name, site in sorted(second.outside_packages.items()):
            log.warning(
                "'%s' is imported from %s, and is not bundled: list its package under "
                "'requirements:', or give the app --site",
                *(name, site),
            )
        for file in sorted(second.files):
            is_systems = any(map(file.is_relative_to, _SYSTEM_FOLDERS))
            is_ours = file.is_relative_to(self.mirror.parent) or file.is_relative_to(RUNTIME)
            if not is_ours and (file.is_relative_to(folder) or not is_systems):
                log.warning(
                    "%s is not bundled, since a script names it by an absolute path or from the "
                    "working folder. Use a Path param, or start from Path(__file__)",
                    file,
                )
        for path in sorted(first.unread_folders):
            if not self._mirrored(path).exists():
                log.info("the folder %s is taken for an output; --include would bundle it", path)
        for uri in self.pipeline.relative_sources:
            if not any(self._mirrored(folder).glob(uri)):
                log.info("the source %s is not bundled: the app looks in its working folder", uri)

    def _mirrored(self, place: Path) -> Path:
        return self.mirror / place.relative_to("/")

    def _unmirrored(self, files: set[Path]) -> set[Path]:
        inside = (file for file in files if file.is_relative_to(self.mirror))
        return {"/" / file.relative_to(self.mirror) for file in inside}

    def _write(self, place: Path, content: bytes) -> None:
        self._mirrored(place).parent.mkdir(parents=True, exist_ok=True)
        self._mirrored(place).write_bytes(content)
