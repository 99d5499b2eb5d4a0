"""The experiments' shortcuts against the library's own scores and fits, and each command on a few problems."""

import sys
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import sigmafree as sf
from sigmafree.scores import Gau, Magsac, Msac, Ransac, ScaleFree

sys.path.insert(0, str(Path(__file__).parents[1]))
from benchmarks import problems
from benchmarks.papers import pools, ransac_1981, report, scarce


@pytest.fixture(params=pools.MODELS)
def posed(request):
    return request.param, problems.generate(request.param, np.random.default_rng(1), 120, 0.6)


def fitted_error(task, problem, score, sampler=None):
    fit = sf.fit(pools.MODELS[task], *pools.arrays_of(task, problem), score=score, **pools.options(sampler))
    return pools.error_of(task, fit.model, problem)


def test_the_thresholds_pick_what_a_fit_picks(posed):
    for kind, errors in zip((Ransac, Msac, Gau, Magsac), pools.reduce_pool(*posed).by_threshold, strict=True):
        for i in range(100, 400, 37):
            assert errors[i] == pytest.approx(fitted_error(*posed, kind(pools.THRESHOLDS[i])))


@pytest.mark.parametrize("prior", [(0, 0), (1, 0.25), (6, 20)])
def test_the_half_widths_pick_what_a_fit_picks(posed, prior):
    errors = pools.reduce_pool(*posed).by_half_width(prior)
    for i in range(100, 400, 37):
        assert errors[i] == pytest.approx(fitted_error(*posed, ScaleFree(pools.HALF_WIDTHS[i], prior)))


def test_the_tipped_sampler_finds_ten_among_250():
    rng, task = np.random.default_rng(0), scarce.TASK
    (problem, _), _ = scarce.thinned([problems.generate(task, rng) for _ in range(2)], 10, 2, rng)
    assert problem["labels"].tolist() == [1] * 10 + [0] * 240
    assert fitted_error(task, problem, Msac(4), scarce.Tipped(10)) < 5 < fitted_error(task, problem, Msac(4))


def test_discarding_keeps_the_gross_error_of_the_seven_points_and_sampling_does_not():
    found = ransac_1981.line(report.panels([""])[1][0])
    assert found[ransac_1981.DISCARDING][1][6]
    assert found[ransac_1981.RANSAC][1].tolist() == [True] * 6 + [False]
    assert not found[report.DEFAULT][1][6]


@pytest.mark.parametrize(
    "command",
    [
        "compare --count 4 --tasks fundamental",
        "profiles --count 4 --tasks homography --cache pools",
        "sensitivity --count 8 --tasks homography --draws 5",
        "scarce --count 8 --inliers 10 --problems 6",
        "ransac_1981 --count 2",
    ],
)
def test_each_command_prints_a_table_and_saves_a_plot(command, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    name, *arguments = command.split()
    import_module(f"benchmarks.papers.{name}").main(arguments)
    printed = capsys.readouterr().out
    assert "| our default |" in printed
    assert "nan" not in printed
    with Image.open(f"{name}.png") as picture:
        assert picture.width > 600
