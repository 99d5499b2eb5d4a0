import csv
import subprocess
import sys
import time

import numpy as np
import pytest
import safetensors.torch
import torch

import sigmafree as sf
from sigmafree.learned import SamplingEnv, train, training
from sigmafree.learned.checkpoint import read_checkpoint, write_checkpoint
from sigmafree.learned.export import policy_bytes
from sigmafree.learned.generators import GENERATORS
from sigmafree.learned.rollout import play
from sigmafree.learned.sources import Source
from sigmafree.learned.trainer import Settings, Trainer
from sigmafree.samplers.learned.policy import Policy


@pytest.fixture(autouse=True)
def _one_thread():
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(threads)


@pytest.fixture
def _weights_for_policy(monkeypatch):
    """Exporting takes seconds."""
    monkeypatch.setattr(training, "policy_bytes", lambda network, _: safetensors.torch.save(network.state_dict()))


def line_env(seed, **options):
    _, arrays, own = GENERATORS[sf.Line](sf.Line, np.random.default_rng(seed))
    return SamplingEnv(sf.Line, *arrays, sets=16, **own, **options)


def trainer_of(model, steps, hindsight=True):
    return Trainer(Source(model, None, {}), Settings(steps, 0, None, 0.5, True, hindsight), torch.device("cpu"))


@pytest.mark.parametrize("hindsight", [True, False])
def test_a_short_run_learns(hindsight):
    """Without hindsight, the reward alone teaches it."""
    trainer, envs = trainer_of(sf.Line, 150, hindsight), []
    for seed in range(1000, 1050):
        try:
            envs.append(line_env(seed, sizes=(64,)))
        except ValueError:
            continue

    def reward():
        players = play(trainer.agent.network, envs, np.random.default_rng(0))
        return np.mean([np.mean(player.shares) for player in players])

    untrained = reward()
    while trainer.step < 150:
        trainer.round()
    assert reward() > untrained + 0.12


def test_the_export_agrees_with_pytorch():
    trainer = trainer_of(sf.Line, 0)
    data = policy_bytes(trainer.agent.network, {"inputs": trainer.inputs})
    policy, random = Policy(data, "export"), np.random.default_rng(0)
    assert b"network.py" not in data
    for rows, episodes in ((12, 1), (150, 3), (700, 1)):
        x = random.normal(size=rows)
        env = SamplingEnv(sf.Line, np.c_[x, x + random.normal(0, 0.01, rows)])
        observations, memories = [], []
        for seed in range(episodes):
            observations.append(env.reset(seed=seed)[0])
            memories.append(env.episode.memory)
        batch = {name: torch.tensor(np.stack([seen[name] for seen in observations])) for name in observations[0]}
        for found, expected in zip(policy(env.description, memories), trainer.agent.network(**batch), strict=False):
            # Rounding may swap a row's 15th and 16th neighbours in the dynamic graph.
            assert np.isclose(found, expected.detach(), atol=1e-4).mean() > 0.99


@pytest.mark.usefixtures("_weights_for_policy")
def test_a_killed_run_resumes_to_the_same_policy(tmp_path, monkeypatch):
    killed, whole, checkpoint = (tmp_path / name for name in ("killed", "whole", "killed.checkpoint"))
    script = "import sys, torch, sigmafree as sf, sigmafree.learned as l; torch.set_num_threads(1);"
    script += "l.train(sf.Line, sys.argv[1], steps=50, seed=3, save_every=0)"
    with subprocess.Popen([sys.executable, "-c", script, killed]) as process:
        while process.poll() is None and not checkpoint.exists():
            time.sleep(0.01)
        process.kill()
    assert not killed.exists()
    with pytest.raises(ValueError, match="unfinished run with seed=3"):
        train(sf.Line, killed, steps=50, seed=4)
    curve, starts, play_round = train(sf.Line, whole, steps=50, seed=3), [], Trainer.round
    monkeypatch.setattr(Trainer, "round", lambda self: (starts.append(self.step), play_round(self)))
    assert train(sf.Line, killed, steps=50, seed=3) == curve
    assert 0 not in starts
    assert killed.read_bytes() == whole.read_bytes()
    assert not checkpoint.exists()
    with (tmp_path / "whole.curve.csv").open() as file:
        assert [int(line["step"]) for line in csv.DictReader(file)] == [point["step"] for point in curve]


def test_a_damaged_or_later_checkpoint_is_refused(tmp_path):
    path = tmp_path / "checkpoint"
    write_checkpoint(path, {"a": torch.ones(9)}, {"settings": {}, "format": 99})
    with pytest.raises(ValueError, match="format 99"):
        read_checkpoint(path, {})
    path.write_bytes(path.read_bytes()[:-5])
    with pytest.raises(ValueError, match="is damaged"):
        read_checkpoint(path, {})


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        (sf.Line, {"steps": -1}, "steps must be"),
        (sf.Line, {"bonus": np.nan}, "bonus must be"),
        (sf.Line, {"threshold": 0}, "threshold must be"),
        (sf.Line, {"device": "abacus"}, "device 'abacus' cannot be used"),
        (sf.Cylinder, {}, "give a folder"),
        ((sf.Line, sf.Homography), {}, "other columns"),
        (sf.Line, {"problems": []}, "at least one"),
        (sf.Line, {"problems": [np.ones((9, 5))]}, "problem 0: points must have shape"),
        (sf.Line, {"problems": [np.ones((1, 2))]}, "no model was found"),
    ],
)
def test_bad_arguments_are_named(tmp_path, model, options, message):
    with pytest.raises(ValueError, match=message):
        train(model, tmp_path / "policy.onnx", **options)
    assert not list(tmp_path.iterdir())


def test_bad_folders_are_named(tmp_path):
    with pytest.raises(ValueError, match="holds no"):
        train(sf.Line, tmp_path / "policy.onnx", tmp_path)
    np.save(tmp_path / "a.npy", np.eye(2))
    with pytest.raises(ValueError, match="never overwritten"):
        train(sf.Line, tmp_path / "a.npy", tmp_path)
    np.save(tmp_path / "b.npy", np.array([{}]))
    with pytest.raises(ValueError, match=r"b\.npy: it is not a NumPy file of numbers"):
        train(sf.Line, tmp_path / "policy.onnx", tmp_path)
