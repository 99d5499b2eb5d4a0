"""Two levels side by side, such as a kerb or a shifted baseline, and smooth errors that must not pass for them."""

import numpy as np
import pytest
from scipy.signal import lfilter

import sigmafree as sf
from sigmafree.core.interfaces import Geometry, Rows
from sigmafree.core.spec import Facts
from sigmafree.fitting import selection
from sigmafree.jit.arrays import Vector
from sigmafree.jit.compile import stage
from sigmafree.verdict.jumps import clearest_jump

SIGMA = 0.2
CAMERA = sf.Camera.guess(100, 70)


def fitted(name, rng, along, errors):
    """A model of rows that lie `along` it, from 0 to 1, and off it by `errors` in sigmas."""
    x, y, z = 100 * along, rng.uniform(0, 70, len(along)), SIGMA * errors
    if name == "linear":
        return sf.fit_linear(x[:, None], z + 0.5 * x)
    if name == "features":
        return sf.fit_linear(np.c_[y, x, rng.normal(size=(len(x), 2))], z + 0.5 * x - y)
    if name == "curve":
        return sf.fit_curve("a * exp(-x / tau) + c", 100 - x, z + 40 * np.exp((x - 100) / 40), p0=[20, 50, 0])
    if name == "rigid":
        points = np.c_[x, y, rng.uniform(0, 80, len(x))] @ np.linalg.qr(rng.normal(size=(3, 3)))[0]
        return sf.fit_rigid(points, points + np.c_[rng.normal(5, SIGMA, (len(x), 2)), z])
    if name == "absolute_pose":
        points = CAMERA.rays(np.c_[x, y]) * rng.uniform(4, 8, (len(x), 1))
        return sf.fit_absolute_pose(np.c_[x + z, rng.normal(y, SIGMA)], points, CAMERA)
    if name == "cylinder":
        return sf.fit_cylinder(np.c_[x, (15 + z) * np.cos(y), (15 + z) * np.sin(y)])
    points = np.c_[x, z] if name == "line" else np.c_[x, y, z]
    return getattr(sf, f"fit_{name}")(points @ np.linalg.qr(rng.normal(size=(points.shape[1],) * 2))[0])


@pytest.mark.parametrize("name", ["linear", "features", "line", "plane", "cylinder", "rigid", "absolute_pose"])
@pytest.mark.parametrize("sigmas", [8, 12, 20])
def test_the_larger_level_is_the_answer(name, sigmas):
    assert merged(name, sigmas) <= 2


@pytest.mark.parametrize("sigmas", [12, 20])
def test_a_decay_does_not_bend_through_a_step_in_its_tail(sigmas):
    assert merged("curve", sigmas) <= 2


def test_a_parabola_does_not_bend_back_from_its_flat_part():
    for seed in range(20):
        rng = np.random.default_rng(seed)
        x = rng.uniform(0, 100, 400 if seed % 2 else 5000)
        fit = sf.fit_polynomial(x, rng.normal(0.01 * x * x + 12 * SIGMA * (x < 30), SIGMA), 2)
        assert fit.inliers[x < 30].mean() < 0.1 < 0.9 < fit.inliers[x > 30].mean()


def test_a_curve_leaves_out_a_second_level_beyond_its_working_set():
    rng = np.random.default_rng(4)
    x = 100 - 100 * rng.random(50_000)
    y = 40 * np.exp(-x / 40) + SIGMA * rng.normal(7 * (x > 70))
    assert sf.fit_curve("a * exp(-x / tau) + c", x, y, p0=[20, 50, 0]).model.params == pytest.approx(
        [40, 40, 0], abs=0.2
    )


def test_a_pulse_among_outliers_is_no_uneven_noise(rng):
    for rows in (300, 2000) * 15:
        along = np.sort(rng.random(rows))
        pulse, stray = np.abs(along - 0.5) < rng.uniform(0.08, 0.18), rng.random(rows) < 0.15
        errors = np.where(stray, rng.uniform(-100, 100, rows), rng.normal(12 * pulse))
        assert fitted("linear", rng, along, errors).inliers[pulse & ~stray].mean() < 0.1


def merged(name, sigmas):
    """How many of 40 fits take in the smaller level, or lose the larger."""
    rng, wrong = np.random.default_rng(sigmas), 0
    for rows in (60, 120, 400, 2000) * 10:
        along = np.sort(rng.random(rows))
        upper = np.arange(rows) < rng.uniform(0.15, 0.4) * rows
        inliers = fitted(name, rng, along, rng.normal(sigmas * upper)).inliers
        wrong += inliers[upper].mean() > 0.2 or inliers[~upper].mean() < 0.9
    return wrong


ERRORS = {
    "a bend": lambda rng, t: rng.normal(rng.uniform(2, 10) * (2 * t - 1) ** 2),
    "a drift": lambda rng, t: lfilter([1], [1, -0.7], rng.normal(size=len(t))),
    "long tails": lambda rng, t: rng.standard_t(2, len(t)),
    "growing noise": lambda rng, t: rng.normal(0, 10**t) / 3,
}


@pytest.fixture
def splits(monkeypatch):
    """The first part of each fit in which a step was found."""
    found, unbent = [], selection.unbent

    def watched(*given):
        if first := unbent(*given):
            found.append(first)
        return first

    monkeypatch.setattr(selection, "unbent", watched)
    return found


@pytest.mark.parametrize("name", ["linear", "plane"])
@pytest.mark.parametrize("errors", ERRORS)
def test_other_errors_are_no_step(rng, splits, name, errors):
    for rows in (20, 40, 100, 400) * 25:
        along = np.sort(rng.random(rows))
        fitted(name, rng, along, ERRORS[errors](rng, along))
    assert len(splits) <= 3


def test_a_small_board_through_a_lens_has_no_step(rng, splits):
    board = np.mgrid[:7, :5].reshape(2, -1).T / 6 - 0.5
    for _ in range(30):
        seen = (board + rng.normal(0, 0.15, 2)) / 1.3
        seen *= 1 - 0.05 * np.square(seen).sum(1, keepdims=True)
        assert sf.fit_homography(board, rng.normal(800 * seen, 0.15))
    assert not splits


def test_a_second_motion_is_found_among_few_matches(rng):
    merges = 0
    for _ in range(40):
        x = np.c_[np.sort(rng.uniform(0, 100, 32)), rng.uniform(0, 70, 32)]
        upper = np.arange(32) < 9
        fit = sf.fit_rigid(x, rng.normal(x + 5, SIGMA) + 8 * SIGMA * np.outer(upper, [0.6, 0.8]))
        merges += fit.inliers[upper].mean() > 0.2
    assert merges <= 2


@stage
def chi_square(facts: Facts, geometry: Geometry, rows: Rows, model: Vector) -> float:
    return clearest_jump(facts, geometry, rows, model, False).chi_square


def test_the_jump_is_the_likelihood_ratio_of_the_best_step(rng):
    x = np.arange(40.0)
    y = rng.normal(0.3 * x + 3 * (x > 25))
    candidate = sf.fit_linear(x[:, None], y, threshold=100)._uncertainty._candidate
    data, plain = candidate.data, np.c_[x, np.ones(40)]
    least = min(np.linalg.lstsq(np.c_[plain, x >= edge], y)[1][0] for edge in range(3, 38))
    expected = 37 * np.log(np.linalg.lstsq(plain, y)[1][0] / least)
    assert chi_square(data.facts, data.geometry, data.rows, candidate.vector) == pytest.approx(expected)


def test_a_curve_of_very_many_columns_is_fitted(rng):
    X = rng.normal(size=(100, 600))
    fit = sf.fit_curve(lambda x, a, b: a * np.mean(x, axis=-1) + b, X, rng.normal(50 * X.mean(1) + 1, 0.01), p0=[1, 0])
    assert fit.model.params == pytest.approx([50, 1], abs=0.1)
