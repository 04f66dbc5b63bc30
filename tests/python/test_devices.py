"""kernhost devices"""

import json

import kernhost as kh
from _kernhost_tools import devices


def test_text_and_json_describe_the_device(command, device):
    first = json.loads(command("devices", "--json", "--device", device).stdout)[0]
    assert first["device"].startswith(device)
    assert first["compute_capability"] == "{}.{}".format(*divmod(kh.device().architecture, 10))
    assert first["cores"] == first["multiprocessors"] * first["cores_per_multiprocessor"] > 0
    assert first["attributes"]["WARP_SIZE"] == 32

    lines = command("--device", device, "devices").stdout.splitlines()
    assert lines[0] == f"{first['device']}: {first['name']}"
    rows = {line[:36].strip(): line[36:] for line in lines[1:]}
    assert rows["Largest block"] == "1024 x 1024 x 64"
    assert {*devices._SIZES, *devices._ABILITIES} <= set(rows)


def test_an_unknown_architecture_is_still_described(cpu, monkeypatch):
    monkeypatch.setattr(kh, "device", lambda: kh.Device("cuda", 0, "", 990, 1))
    monkeypatch.setattr(devices.driver.Device, "compute_capability", lambda self: (99, 0))
    facts = devices.facts(0)
    assert facts["cores"] is facts["cores_per_multiprocessor"] is None
    facts["attributes"] = {}
    assert "Cores per multiprocessor          unknown" in devices.describe(facts)


def test_a_gpu_that_is_not_there_is_a_message(command):
    stderr = command("devices", "--device", "cuda:99", status=2).stderr
    assert "the cuda device cannot be used" in stderr
    assert "Traceback" not in stderr
