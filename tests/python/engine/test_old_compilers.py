"""Every kind of generated kernel compiles with the NVRTC of the oldest Jetsons."""

from bundles import old_nvrtc

from .test_sanitizer import every_kind_of_kernel


def test_nvrtc_10_2(command, tmp_path, write):
    every_kind_of_kernel().save(tmp_path / "m.onnx")
    write("p.yaml", "stages: [model: m.onnx]")
    env = {"KERNHOST_NVRTC": old_nvrtc("10.2")}
    log = command("check", "p.yaml", "--arch", "sm_61", env=env).stderr
    assert "m.onnx compiles for the built-in engine on sm_61" in log
