import numpy as np
import problems
import pytest
from scipy import stats
from stages import weighed

import sigmafree as sf
from sigmafree.core.interfaces import Drawing, chance, draw
from sigmafree.jit.arrays import IndexMatrix, RandomState, Vector
from sigmafree.jit.compile import stage
from sigmafree.samplers import Guided, Prosac, Uniform


@stage
def samples_of(drawing: Drawing, length: int, size: int, count: int, random: RandomState) -> IndexMatrix:
    samples = np.empty((count, size), np.int64)
    for start in range(0, count, 8):
        draw(drawing.draw, drawing.table, drawing.settings, length, start, random, samples[start : start + 8])
    return samples


@stage
def chance_of(drawing: Drawing, squares: Vector, size: int) -> float:
    return chance(drawing.chance, drawing.table, drawing.settings, squares, 0.5, size)


def arranged(model, *arrays, **options):
    task, data = weighed(model, *arrays, **options)
    return data, task.options.sampler.draws(data, None).drawing


def drawn(run, count):
    data, drawing = run
    return samples_of.run(drawing, data.length, data.geometry.sample_size, count, np.zeros(1, np.uint64))


def source_rows(run, samples):
    return run[0].source[samples]


@pytest.mark.parametrize("sampler", [Uniform(), Prosac(), Guided()])
@pytest.mark.parametrize("rows", [3, 4, 50, 700])
def test_samples_are_distinct_and_reach_every_row(rng, sampler, rows):
    run = arranged(sf.Plane, rng.uniform(size=(rows, 3)), sampler=sampler, quality=rng.normal(size=rows))
    samples = np.sort(drawn(run, 300_000), axis=1)
    assert (np.diff(samples) > 0).all()
    assert np.array_equal(np.unique(samples), np.arange(rows))


def test_uniform_pairs_are_equally_likely(rng):
    samples = np.sort(drawn(arranged(sf.Line, rng.uniform(size=(9, 2)), sampler=Uniform()), 36_000), axis=1)
    assert stats.chisquare(np.unique(samples, axis=0, return_counts=True)[1]).pvalue > 1e-3


def test_prosac_starts_from_the_best_rows(rng):
    run = arranged(sf.Plane, rng.uniform(size=(1000, 3)), sampler=Prosac(), quality=-np.arange(1000))
    rows = source_rows(run, drawn(run, 20))
    assert sorted(rows[0]) == [0, 1, 2]
    assert rows.max() < 25


def test_guided_stopping_never_overstates_the_chance(rng):
    p = problems.generate("homography", rng, 600, 0.2)
    run = arranged(sf.Homography, p["x1"], p["x2"], quality=p["quality"])
    labels = p["labels"][source_rows(run, np.arange(600))]
    measured, claimed = labels[drawn(run, 200_000)].all(1).mean(), chance_of.run(run[1], 1.0 - labels, 4)
    assert 20 * 0.2**4 < claimed < measured


@pytest.mark.parametrize("task", ["homography", "relative_pose", "absolute_pose"])
def test_neighbours_find_rare_inliers_with_no_qualities(rng, task):
    p = problems.generate(task, rng, 1500, 0.12, quality=False)
    call, arrays = getattr(sf, f"fit_{task}"), [p[name] for name in problems.INPUTS[task]]
    assert call(*arrays, max_iterations=100).inliers[p["labels"]].mean() > 0.9


def test_only_the_order_of_qualities_counts(rng):
    p = problems.generate("homography", rng)
    fits = [sf.fit_homography(p["x1"], p["x2"], quality=q) for q in (p["quality"], 1e9 * np.exp(p["quality"]) - 4)]
    assert np.array_equal(fits[0].model.matrix, fits[1].model.matrix)
    assert sf.fit_homography(p["x1"], p["x2"], quality=np.where(p["labels"], np.nan, np.inf)).n_inliers > 190


def test_the_sampler_leaves_the_weights_alone_and_the_prior_sets_them(rng):
    p = problems.generate("homography", rng)
    weights = [
        weighed(sf.Homography, p["x1"], p["x2"], quality=p["quality"], **options)[1].rows.weights[: len(p["x1"])]
        for options in ({}, {"sampler": Uniform()}, {"sampler": Prosac()}, {"prior": sf.priors.Equal()})
    ]
    assert weights[0].tolist() == weights[1].tolist() == weights[2].tolist()
    assert weights[0].min() < 0.5
    assert (weights[3] == 1).all()
