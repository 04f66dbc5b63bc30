"""NVIDIA's compute-sanitizer on the shipped kernels."""

import shutil
import subprocess

import pytest

# Every head, both dtypes, both of the sorts in NMS, and batches of mixed pictures.
EXERCISE = """
import sys, numpy as np, kernhost as kh

random = np.random.default_rng(0)
planes = [random.integers(0, 256, shape, np.uint8) for shape in [(65, 127), (33, 64, 2)]]
frames = [kh.Frame.from_numpy(planes, "nv12"), random.integers(0, 256, (32, 64, 3), np.uint8)]
for dtype in "float32", "float16":
    runner = kh.testing.Runner(sys.argv[1], {"letterbox.dtype": dtype})
    for shape, share in [((8, 336), 1), ((1008, 8), 0.2), ((1008, 8), 1), ((336, 8), 1), ((64, 6), 1)]:
        heads = random.uniform(0.3, 1, (2, *shape)) * (random.random((2, *shape)) < share ** 0.25)
        (heads[:, :4] if shape[0] == 8 else heads[..., :4])[...] *= 1 if shape[0] == 336 else 100
        for _ in range(2):
            results = runner.run_batch(frames, {"output0": heads.astype(dtype)})
            assert all(result.detections for result in results)
print("exercised")
"""


@pytest.mark.parametrize("tool", ["memcheck", "racecheck", "synccheck", "initcheck"])
def test_it_finds_nothing(gpu, kernhost_file, write, tool):
    sanitizer = shutil.which("compute-sanitizer")
    if sanitizer is None:
        pytest.skip("compute-sanitizer is not on PATH")
    stages = "{script: letterbox, params: {size: 128}}, script: detect, script: draw"
    arguments = ["-c", EXERCISE, write("p.yaml", f"stages: [{stages}]")]
    options = ["--tool", tool, "--error-exitcode", "9"]
    command = [sanitizer, *options, kernhost_file, "--device", "cuda", "python", *arguments]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[:4000] + done.stderr
    assert "exercised" in done.stdout
    assert "SUMMARY: 0 " in done.stdout
