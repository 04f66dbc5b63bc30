"""Runs kernhost itself, for the parts of bundling that are the host's or that run scripts."""

import os
import signal
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from ..commands import StepError, started_privately


@dataclass(frozen=True)
class Host:
    file: Path

    def run(
        self,
        *words: str | Path,
        variables: Mapping[str, str] | None = None,
        folder: Path | None = None,
    ) -> subprocess.CompletedProcess[str]:
        """Raises StepError."""
        # The debug mode makes other code, which is not what an app should run.
        inherited = {name: value for name, value in os.environ.items() if name != "KERNHOST_DEBUG"}
        with started_privately(
            [self.file, "--quiet", *words],
            env={**inherited, **(variables or {})},
            cwd=folder,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            errors="surrogateescape",
        ) as process:
            stdout, stderr = process.communicate()
        done = subprocess.CompletedProcess(process.args, process.returncode, stdout, stderr)
        if done.returncode < 0:
            cause = signal.strsignal(-done.returncode)
            raise StepError(
                1, f"{done.stderr}kernhost: error: loading the pipeline died: {cause}\n"
            )
        if done.returncode > 0:
            raise StepError(done.returncode, done.stderr)
        return done

    def step(self, *words: str | Path, variables: Mapping[str, str] | None = None) -> str:
        """See host/app/bundle/steps.hpp."""
        return self.run("bundle-step", *words, variables=variables).stdout
