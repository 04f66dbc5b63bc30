"""A libcuda that runs no kernel, for the host's side of GPU work. It proves nothing of a GPU."""

import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

import pytest

FIXTURES = Path(__file__).parents[1] / "fixtures"


def build_library(source, library, *options):
    compiler = os.environ.get("KERNHOST_CXX", "c++")
    language = "-xc" if source.suffix == ".c" else "-xc++"
    arguments = ["-shared", "-fPIC", language, source, "-xnone", "-o", library, *options]
    subprocess.run([compiler, *arguments], check=True)
    return library


@dataclass
class StandInGpu:
    library: Path
    log: Path

    def env(self, architecture=90, driver_version=13000, integrated=False):
        """The variables that make a command take it for its GPU."""
        return {
            "KERNHOST_DEVICE": "cuda",
            "KERNHOST_CUDA_DRIVER": str(self.library),
            "STAND_IN_GPU": f"{architecture} {driver_version} {int(integrated)}",
            "STAND_IN_LOG": str(self.log),
        }

    def calls(self, kind):
        """The words of each logged call of a kind.

        allocate KIND BYTES; copy FROM TO BYTES; load cubin|ptx ARCHITECTURE;
        launch NAME THREADS SHARED REGISTERS; register; unregister; call NAME;
        attribute KERNEL NUMBER VALUE; graph STREAM NODES; wait STREAM OTHER_STREAM;
        edge FROM TO plain|programmatic, with a graph's nodes counted from 1
        """
        return [tuple(words[1:]) for words in self.all_calls() if words[0] == kind]

    def all_calls(self):
        """The words of every logged call, in order, with its kind first."""
        lines = self.log.read_text().splitlines() if self.log.exists() else []
        return [line.split() for line in lines]


@pytest.fixture(scope="session")
def stand_in_library(tmp_path_factory):
    library = tmp_path_factory.mktemp("stand_in") / "libcuda.so.1"
    return build_library(FIXTURES / "cuda/driver_stand_in.cpp", library, "-std=c++20")


@pytest.fixture
def stand_in_gpu(stand_in_library, tmp_path):
    return StandInGpu(stand_in_library, tmp_path / "driver.log")
