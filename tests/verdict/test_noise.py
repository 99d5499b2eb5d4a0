"""The noise model against SciPy's distributions, and the field against known noise."""

import numpy as np
import pytest
from scenes import NAMES, scene
from scipy import integrate, stats

import sigmafree as sf
from sigmafree.verdict.noise import noise_of
from sigmafree.verdict.probabilities import NoiseLaw


@pytest.mark.parametrize("dim", [1, 2, 3])
@pytest.mark.parametrize("tails", [0, 1 / 8, 1 / 3, 1])
def test_densities_are_students(dim, tails):
    law, at = NoiseLaw(0.01, tails, 0.8, dim), np.linspace(0, 9, 7)
    points, shape = np.outer(at, np.eye(dim)[0]), 0.64 * np.eye(dim)
    truth = stats.multivariate_t(shape=shape, df=1 / tails) if tails else stats.multivariate_normal(cov=shape)
    np.testing.assert_allclose(law.log_densities(at) - dim / 2 * np.log(2 * np.pi), truth.logpdf(points))
    assert integrate.quad(law.density, 0, np.inf)[0] == pytest.approx(1)


@pytest.mark.parametrize("dim", [1, 2, 3])
@pytest.mark.parametrize("freedom", [2, 4, np.inf])
@pytest.mark.parametrize("start", [0.4, 30])
def test_tails_and_the_median_are_recovered(rng, dim, freedom, start):
    inliers = stats.multivariate_t(shape=np.eye(dim), df=freedom, seed=rng).rvs(20_000).reshape(-1, dim)
    squares = np.square(np.r_[inliers, rng.uniform(-300, 300, (10_000, dim))]).sum(1)
    noise = noise_of(squares, dim, 0, start, 1e-12)
    # The longest tails pass for background, so they may come out one step short.
    assert noise.tails in {2: (1 / 3, 1 / 2), 4: (1 / 4,), np.inf: (0,)}[freedom]
    assert noise.sigma == pytest.approx(np.sqrt(np.median(squares[:20_000]) / stats.chi2.median(dim)), rel=0.04)


def test_the_next_structure_is_no_tail(rng):
    layers = rng.normal(12.0 * (np.arange(3000) % 5), 1)
    noise = noise_of(layers**2, 1, 0, 1.0, 1e-12)
    assert noise.sigma == pytest.approx(1, rel=0.1)
    assert 3 < noise.cut < 8


@pytest.mark.parametrize("name", NAMES)
def test_even_noise_gets_no_field(rng, name):
    assert sum(np.ptp(scene(name, rng, 300, 100).fit().noise) > 0 for _ in range(50)) <= 1


@pytest.mark.parametrize("name", ["line", "plane", "homography", "rigid", "linear", "absolute_pose"])
@pytest.mark.parametrize("told", [False, True])
def test_each_row_gets_its_own_noise(rng, name, told):
    case = scene(name, rng, 1200, 300, 0.0)
    first, noisy = case.arrays[0].reshape(1500, -1), case.arrays[0 if name == "absolute_pose" else -1]
    place = first[:, first[case.labels].std(0).argmax()]
    sigmas = 2e-3 * 30 ** np.clip((place - place[case.labels].max()) / np.ptp(place[case.labels]), -1, 0)
    noisy += (sigmas * rng.normal(size=noisy.shape).T).T
    fit = case.fit(noise=7 * sigmas if told else None)
    errors = np.log(fit.noise / sigmas)[case.labels]
    assert np.sqrt(np.mean(errors**2)) < (0.08 if told else 0.3)
    assert fit.inliers[case.labels].mean() > 0.98
    assert fit.residuals[fit.inliers].max() <= fit.threshold
    assert np.array_equal(fit.inliers, fit.probabilities >= 0.5)


def test_error_bars_give_weighted_least_squares(rng):
    gaps, ratios = [], []
    for x, bars in zip(rng.uniform(0, 10, (60, 300)), 10 ** rng.uniform(-2, 0, (60, 300)), strict=True):
        y = rng.normal(2 * x + 1, 0.5 * bars)
        fit, (best, covariance) = sf.fit_linear(x, y, noise=bars), np.polyfit(x, y, 1, w=1 / bars, cov=True)
        assert fit.inliers.mean() > 0.98
        gaps.append(abs(fit.model.coef[0] - best[0]) / np.sqrt(covariance[0, 0]))
        ratios.append(fit.covariance.diagonal() / covariance.diagonal())
    assert np.median(gaps) < 0.1
    np.testing.assert_allclose(np.mean(ratios, 0), 1, atol=0.15)


def test_a_threshold_stays_a_distance(rng):
    fit = scene("line", rng).fit(noise=rng.uniform(1, 50, 200), threshold=2e-3)
    assert np.array_equal(fit.inliers, fit.residuals <= 2e-3)


@pytest.mark.parametrize("reach", [0.01, 0.1, 1, 3])
def test_intervals_cover_errors_that_neighbours_share(rng, reach):
    scores = []
    for _ in range(200):
        x = rng.uniform(0, 100, 1500)
        fit = sf.fit_linear(x, 2 * x + rng.normal(size=1500) + rng.normal(size=10_001)[(x / reach).astype(int)])
        scores.append((fit.model.coef[0] - 2) / fit.standard_errors["coef"][0])
    assert 0.87 < np.mean(np.abs(scores) < 1.96) < 0.99


def test_a_calibration_measures_the_typical_row(rng):
    bars = 0.01 * rng.lognormal(0, 1, 300)
    problems = [np.c_[rng.uniform(0, 9, (300, 2)), rng.normal(5, bars)] for _ in range(3)]
    score = sf.calibrate(sf.Plane, problems, [([0, 0, 1], -5)] * 3, noise=bars)
    np.testing.assert_allclose(score.sigmas, np.median(bars), rtol=0.15)
