import numpy as np
import pytest
import typer
from own_models import PlainCircle
from typer.testing import CliRunner

import sigmafree as sf
from sigmafree.cli.train import train


def run(*arguments):
    app = typer.Typer()
    app.command()(train)
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def circle(seed):
    """Points of which half lie on a circle, and a descriptor that tells which."""
    random = np.random.default_rng(seed)
    angles = random.uniform(0, 7, 200)
    points = np.r_[np.c_[np.cos(angles), np.sin(angles)], random.uniform(-2, 2, (200, 2))]
    return points + random.normal(0, 0.01, (400, 2)), random.normal(size=(400, 2)) + 3 * (np.arange(400) < 200)[:, None]


def test_a_users_model_learns_from_a_folder(tmp_path):
    for seed in range(4):
        points, features = circle(seed)
        np.savez(tmp_path / f"{seed}.npz", points=points, features=features)
    policy = tmp_path / "circle.onnx"
    output = run(
        "own_models:PlainCircle", "-o", policy, "--problems", tmp_path, "--steps", 30, "--threshold", 0.03
    ).output
    assert "reward" in output
    assert str(policy) in output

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


@pytest.mark.parametrize(
    ("model", "message"),
    [("lnie", "not a model"), ("camera", "not a model"), ("own_models:Square", "cannot be imported")],
)
def test_an_unknown_model_is_named(tmp_path, model, message):
    with pytest.raises(ValueError, match=message):
        run(model, "-o", tmp_path / "policy.onnx")
