"""What release 0.1.0 stored opens whole."""

import json
import lzma
import pickle
from pathlib import Path

import numpy as np
import pytest
from scenes import scene

import sigmafree as sf
from sigmafree.learned import train

RELEASED = Path(__file__).parent / "released"
LINES = (RELEASED / "results.jsonl").read_text().splitlines()


def holds(new, old):
    """Whether `new` has all that `old` has."""
    if isinstance(old, dict):
        return all(holds(new[name], value) for name, value in old.items())
    return new == old


@pytest.mark.parametrize("index", range(len(LINES)))
def test_results_keep_every_value(index):
    stored, pickled = json.loads(LINES[index]), pickle.loads((RELEASED / "results.pickle").read_bytes())[index]
    for fit in (sf.Fit.from_json(LINES[index]), pickled):
        assert holds(json.loads(fit.to_json()), stored)
        assert bool(fit) == (stored["status"] == "OK")
        np.testing.assert_array_equal(fit.noise, np.full(len(fit.inliers), fit.sigma))
    assert type(sf.Fit.from_json(LINES[index]).simpler) is type(pickled.simpler)


def test_a_pickled_result_computes_its_probabilities_as_it_did():
    for fit, line in zip(pickle.loads((RELEASED / "results.pickle").read_bytes()), LINES, strict=True):
        vars(fit).pop("probabilities", None)
        np.testing.assert_allclose(fit.probabilities, json.loads(line)["probabilities"], atol=1e-12)


def test_a_calibration_scores(rng):
    score = sf.calibration.load(RELEASED / "calibration.json")
    assert score.half_width == json.loads((RELEASED / "calibration.json").read_text())["half_width"]
    assert scene("line", rng).fit(score=score).sigma == pytest.approx(1e-3, rel=0.2)


def test_a_policy_draws(rng):
    case = scene("plane", rng)
    assert (case.fit(sampler=sf.samplers.Learned(RELEASED / "plane.onnx")).inliers == case.labels).mean() > 0.96


def test_a_checkpoint_resumes(tmp_path):
    (tmp_path / "line.onnx.checkpoint").write_bytes(
        lzma.decompress((RELEASED / "line.onnx.checkpoint.xz").read_bytes())
    )
    with pytest.raises(ValueError, match="unfinished run with seed=1"):
        train(sf.Line, tmp_path / "line.onnx", steps=24, seed=2)
    assert train(sf.Line, tmp_path / "line.onnx", steps=24, seed=1)[-1]["step"] >= 24
    assert sf.samplers.Learned(tmp_path / "line.onnx").policy.card["seed"] == 1
