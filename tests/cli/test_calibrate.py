from pathlib import Path

import numpy as np
import pytest
from command_line import run, save_csv, scene

import sigmafree as sf
from sigmafree.calibration import calibrate, load

PROBLEMS = [tuple(scene("homography", seed=seed)) for seed in range(2)]
MARKS = np.arange(300) < 210
COMMAND = "calibrate", "homography", "pairs/a.csv", "pairs/b.csv", "-o", "score.json"


@pytest.fixture(autouse=True)
def _files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("pairs").mkdir()
    for name, arrays in zip("ab", PROBLEMS, strict=True):
        save_csv(f"pairs/{name}.csv", *arrays, MARKS[:, None], header="x1,y1,x2,y2,good")


def test_the_saved_score_is_the_librarys_and_fit_uses_it():
    assert run(*COMMAND, "--prior", "mle").code == 0
    score = calibrate(sf.Homography, PROBLEMS, prior="mle")
    assert load("score.json") == score
    fitted = run("fit", "homography", "pairs/a.csv", "--score", "score.json", "--json").json
    assert fitted["score"] == sf.fit_homography(*PROBLEMS[0], score=score).score


def test_true_inliers_are_no_coordinate():
    for name, arrays in zip("ab", PROBLEMS, strict=True):
        save_csv(f"pairs/{name}.csv", MARKS[:, None], *arrays)
    assert run(*COMMAND, "--true-inliers", 1).code == 0
    assert load("score.json") == calibrate(sf.Homography, PROBLEMS, [MARKS] * 2)


@pytest.mark.parametrize("pattern", ["{name}.json", "{name}_H.txt"])
def test_true_models(pattern):
    truths = [sf.fit_homography(*arrays).model for arrays in PROBLEMS]
    for name, truth in zip("ab", truths, strict=True):
        Path(f"pairs/{name}.json").write_text(run("fit", "homography", f"pairs/{name}.csv", "--json").out)
        np.savetxt(f"pairs/{name}_H.txt", truth.matrix)
    assert run(*COMMAND, "--truth", pattern).code == 0
    assert load("score.json").sigmas == pytest.approx(calibrate(sf.Homography, PROBLEMS, truths).sigmas)


def test_a_file_that_is_left_out_is_named():
    save_csv("noise.csv", np.random.default_rng(0).uniform(0, 500, (100, 4)))
    done = run(*COMMAND, "noise.csv")
    assert done.code == 0
    assert "left out noise.csv: No homography" in done.err
    assert "from 2 of 3 problems" in done.out


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (COMMAND[:2] + COMMAND[3:], "needs 2 usable problems"),
        ((*COMMAND, "missing.csv"), "missing.csv"),
        ((*COMMAND, "--truth", "score.json"), "never overwritten"),
        ((*COMMAND, "--truth", "{name}.csv"), "pairs/a.csv: the truth must be"),
        ((*COMMAND, "--true-inliers", "good", "--truth", "x"), "not both"),
        ((*COMMAND, "-c", "1,2,3,4", "--true-inliers", "x1"), "1 for inliers"),
        ((*COMMAND[:-1], "pairs/a.csv"), "must end in .json"),
    ],
)
def test_bad_input_loses_nothing(arguments, cause):
    Path("score.json").write_text("earlier")
    done = run(*arguments)
    assert done.code == 2
    assert cause in done.err
    assert Path("score.json").read_text() == "earlier"
