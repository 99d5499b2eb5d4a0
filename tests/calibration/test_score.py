import json
import pickle
import subprocess
import sys

import numpy as np
import pytest

from sigmafree.calibration import Calibration, load
from sigmafree.scores import ScaleFree

VERSION_1 = """{"format": "sigmafree calibration", "version": 1, "model": "Plane", "method": "robust",
"half_width": 28, "prior": {"shape": 1, "rate": 4.0}, "sigmas": [1.0, null, 4.0]}"""
SCORE = Calibration.from_sigmas([1.0, None, 4.0], "robust", "Plane")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_version_1_opens(tmp_path, encoding):
    (tmp_path / "score.json").write_text(VERSION_1, encoding)
    assert load(tmp_path / "score.json") == SCORE


def test_it_survives_a_file_and_a_pickle(tmp_path):
    score = Calibration.from_sigmas(list(np.random.default_rng(0).uniform(0, 1e-7, 5)), "mle")
    score.save(str(tmp_path / "score.json"))
    assert load(str(tmp_path / "score.json")) == score == pickle.loads(pickle.dumps(score))
    assert [path.name for path in tmp_path.iterdir()] == ["score.json"]


def test_it_scores_as_its_settings_do():
    residuals = np.arange(40.0)
    assert SCORE(residuals, dof=3) == ScaleFree(28, (1, 4))(residuals, dof=3)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "not JSON"),
        (VERSION_1[:-9], "not JSON"),
        ("[" * 100_000, "not JSON"),
        ("[]", "no calibration"),
        ({"format": None}, "no calibration"),
        ({"version": 2}, "version 2"),
        ({"half_width": None}, "half_width"),
        ({"half_width": 0}, "half_width"),
        ({"half_width": True}, "half_width"),
        ({"half_width": 10**400}, "half_width"),
        ({"prior": [1, 5]}, "prior"),
        ({"prior": {"shape": 1, "rate": float("nan")}}, "rate"),
        ({"sigmas": ["1"]}, "sigmas"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_file_is_named_with_its_fault(tmp_path, content, cause):
    text = content if isinstance(content, str) else json.dumps(json.loads(VERSION_1) | content)
    (tmp_path / "bad.json").write_text(text)
    with pytest.raises(ValueError, match=rf"bad\.json: .*{cause}"):
        load(tmp_path / "bad.json")


def test_it_can_be_the_first_import():
    assert subprocess.run([sys.executable, "-c", "from sigmafree.calibration import load"]).returncode == 0
