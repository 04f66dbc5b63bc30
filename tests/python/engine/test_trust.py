"""The engine gives right answers or says why not: overflow, drift, and models that it refuses."""

import importlib.util
import json
import re

import numpy as np
import pytest

import kernhost as kh

from .building import Net, block, conv
from .comparing import Loaded, Reference, assert_same, dense_arithmetic

BUILTIN = {"KERNHOST_INFERENCE": "builtin"}


def pixels(random, shape):
    return random.random(shape)


@pytest.mark.parametrize("factor", [1e6, 1e-6], ids=["large", "small"])
def test_values_that_do_not_suit_halves_stay_in_fp32(check, tmp_path, factor):
    net = Net(seed=1)
    x = block(net.input(1, 3, 12, 10, draw=pixels), 16, size=3)
    far = net.Relu(conv(x, 16, size=3)) * factor
    far = net.MaxPool(far, kernel_shape=[2, 2])
    net.output(conv(block(conv(far, 16, bias=False) / factor, 16), 5))
    check(net, frames=3)
    assert dense_arithmetic(tmp_path / "model.onnx", 1) == {"fp16", "fp32"}


def test_weights_that_do_not_suit_halves_stay_in_fp32(check):
    net = Net(seed=2)
    x = block(net.input(1, 8, 6, 6, draw=pixels), 16)
    net.output(net.Conv(x, net.normal(8, 16, 1, 1, spread=1e5)))
    check(net)


def test_layers_that_drift_in_halves_stay_in_fp32(check, tmp_path):
    net = Net(seed=3)
    x = net.input(1, 8, 6, 6, draw=pixels)
    for _ in range(4):
        x = block(x, 16)
    # Halves near 4,000 have steps of 2, which swallow all that the next layer wants to know.
    weights = net.normal(8, 16, 1, 1, spread=0.25)
    raised = net.Conv(conv(x, 16) + 4000, weights, -4000 * weights.sum(axis=(1, 2, 3)))
    net.output(raised)
    check(net)
    assert dense_arithmetic(tmp_path / "model.onnx", 1) == {"fp16", "fp32"}


@pytest.mark.parametrize(
    ("value", "precision"), [(1e6, None), (np.nan, None), (np.inf, "fp32")], ids=str
)
def test_a_value_that_is_not_finite_is_an_error(device, tmp_path, value, precision):
    net = Net(seed=4)
    x = net.input(1, 8, 6, 6, draw=pixels)
    # The sigmoid would turn an overflow into a plausible score.
    net.output(net.Sigmoid(conv(net.Relu(conv(x, 16, size=3)), 1)))
    engine = Loaded(net.save(tmp_path / "m.onnx"), precision)
    good = net.feeds()
    (before,) = engine.run(good)
    bad = {x.name: good[x.name].copy()}
    bad[x.name][0, 0, 2, 2] = value
    with pytest.raises(Exception, match="m.onnx: Conv 'Conv_t.*' made a value that is not finite"):
        engine.run(bad)
    (after,) = engine.run(good)
    np.testing.assert_array_equal(after[net.outputs[0].name], before[net.outputs[0].name])


def save_refused(path):
    net = Net()
    net.output(net.Det(net.input(1, 3, 3)))
    return net.save(path)


def test_a_forced_engine_names_what_it_refuses_and_never_falls_back(device, tmp_path):
    with pytest.raises(kh.InputError, match=r"m.onnx: the built-in engine .*Det 'Det_t2'.*Unset"):
        Loaded(save_refused(tmp_path / "m.onnx"))


def test_a_refusal_says_what_to_install(command, stand_in_gpu, tmp_path, write):
    save_refused(tmp_path / "m.onnx")
    write("p.yaml", "stages: [model: m.onnx]")
    env = stand_in_gpu.env() | {"KERNHOST_SITE": ""}
    message = command("check", "p.yaml", env=env, status=2).stderr
    assert "the built-in engine cannot run this model" in message
    assert "Det 'Det_t2'" in message
    assert "pip install --target gpu-site" in message


@pytest.mark.parametrize("side", [3, "side"], ids=["at-once", "when-sizes-are-known"])
def test_another_runtime_takes_what_the_engine_refuses(gpu, tmp_path, capfd, side):
    if not importlib.util.find_spec("onnxruntime"):
        pytest.skip("ONNX Runtime's GPU build is in no --site folder")
    net = Net(seed=7)
    x = net.input(1, 1, 3, 3, side)
    net.output(net.MaxPool(x, kernel_shape=[2, 2, 2]))
    path, feeds = net.save(tmp_path / "m.onnx"), net.feeds(2, side=3)
    actual = Loaded(path, runtime="auto").run(feeds)
    assert_same(net, actual, Reference(path).run_each(feeds), 0, "under the other runtime")
    assert re.search(
        r"MaxPool 'MaxPool_t2'.* ONNX Runtime .* is used instead", capfd.readouterr().err
    )


def test_a_plan_that_gives_wrong_answers_is_refused(command, stand_in_gpu, tmp_path, write):
    """The stand-in driver runs no kernel, so every result is wrong."""
    net = Net(seed=5)
    net.output(net.Sigmoid(net.input(1, 4)))
    net.save(tmp_path / "m.onnx")
    write("p.yaml", "stages: [model: m.onnx]")
    env = stand_in_gpu.env() | BUILTIN | {"KERNHOST_CACHE": str(tmp_path / "cache")}
    words = "Sigmoid 'Sigmoid_t2' differs from the CPU runtime's result"
    assert words in command("check", "p.yaml", env=env, status=2).stderr
    loads = len(stand_in_gpu.calls("load"))
    assert words in command("check", "p.yaml", env=env, status=2).stderr
    assert len(stand_in_gpu.calls("load")) == loads, "the verdict is cached"


def test_frames_that_affect_each_other_are_not_run_apart(device, tmp_path):
    net = Net(seed=6)
    x = net.input("n", 2, 3, 3)
    net.output(x - net.ReduceMean(x, [0]))
    engine = Loaded(net.save(tmp_path / "m.onnx"))
    with pytest.raises(kh.InputError, match="mixes the frames of a batch"):
        engine.run(net.feeds(2))


def test_plans_are_cached_by_model_and_precision(command, device, tmp_path, write):
    def builds(seed, precision="auto"):
        net = Net(seed)
        net.output(conv(block(net.input(1, 8, 5, 5), 8), 2))
        net.save(tmp_path / "m.onnx")
        write("p.yaml", json.dumps({"stages": [{"model": "m.onnx", "precision": precision}]}))
        env = BUILTIN | {"KERNHOST_CACHE": str(tmp_path / "cache")}
        log = command("--device", device, "--verbose", "check", "p.yaml", env=env).stderr
        assert "m.onnx runs on the built-in engine" in log
        assert ("compiling m.onnx" in log) == ("differs from the CPU runtime by at most" in log)
        return "compiling m.onnx" in log

    assert [builds(1), builds(1), builds(2), builds(1, "fp32"), builds(1)] == [1, 0, 1, 1, 0]
    for plan in (tmp_path / "cache/plans").iterdir():
        plan.write_bytes(plan.read_bytes()[:-9])
    assert builds(1)
