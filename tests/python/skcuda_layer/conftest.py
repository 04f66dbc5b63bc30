import pytest


@pytest.fixture(autouse=True)
def on_each_device(device):
    return device
