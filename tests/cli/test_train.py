import numpy as np
import pytest
import torch
from command_line import run, save_csv, scene
from own_models import PlainCircle

import sigmafree as sf
from sigmafree.learned import training


def circle(seed):
    """Points of which a third lie on a circle, and a descriptor that tells which."""
    random, on = np.random.default_rng(seed), np.arange(390)[:, None] < 130
    angles = random.uniform(0, 7, 390)
    points = np.where(on, np.c_[np.cos(angles), np.sin(angles)], random.uniform(-2, 2, (390, 2)))
    return points + random.normal(0, 0.01, (390, 2)), random.normal(size=(390, 2)) + 4 * on


def test_a_users_model_learns_from_a_folder(tmp_path):
    torch.set_num_threads(1)
    for seed in range(4):
        points, features = circle(seed)
        np.savez(tmp_path / f"{seed}.npz", points=points, features=features)
    policy, options = tmp_path / "circle.onnx", ("--problems", tmp_path, "--steps", 50, "--threshold", 0.03)
    outcome = run("train", "own_models:PlainCircle", "-o", policy, *options)
    assert (outcome.code, outcome.err) == (0, "")
    assert "reward" in outcome.out

    (points, features), sampler = circle(9), sf.samplers.Learned(policy)
    fit = sf.fit(PlainCircle, points, features=features, sampler=sampler)
    assert fit.model.radius == pytest.approx(1, abs=0.01)
    brief = {"features": features, "threshold": 0.03, "max_iterations": 3, "refine": "none", "verdict": False}
    found = [
        np.mean([sf.fit(PlainCircle, points, sampler=s, seed=seed, **brief).inliers.sum() for seed in range(30)])
        for s in (sampler, sf.samplers.Uniform())
    ]
    assert found[0] > 1.5 * found[1]
    with pytest.raises(ValueError, match="takes 2 columns of features, but 0"):
        sf.fit(PlainCircle, points, sampler=sampler)


def test_tables_are_problems_too(tmp_path, monkeypatch):
    monkeypatch.setattr(training, "policy_bytes", lambda _, card: f"{card['models']} {card['problems']}".encode())
    for seed in range(2):
        save_csv(tmp_path / f"{seed}.csv", *scene("affine", seed=seed), np.ones((300, 1)), header="a,b,c,d,quality")
    for _ in range(2):  # The second run finds the first one's curve in the folder.
        assert run("train", "affine", "-o", tmp_path / "policy", "--problems", tmp_path, "--steps", 0).code == 0
        assert (tmp_path / "policy").read_text() == "['affine map'] 2"
    assert "never overwritten" in run("train", "affine", "-o", tmp_path / "0.csv", "--problems", tmp_path).err


@pytest.mark.parametrize(
    ("model", "message"),
    [("lnie", "must be one of"), ("own_models:Square", "cannot be imported"), ("cylinder", "give a folder")],
)
def test_a_model_that_cannot_be_trained_is_named(tmp_path, model, message):
    outcome = run("train", model, "-o", tmp_path / "policy.onnx")
    assert (outcome.code, message in outcome.err) == (2, True)
