import numpy as np
import pytest
from scenes import NAMES, scene, standard_scores

import sigmafree as sf


@pytest.mark.parametrize("name", NAMES)
def test_sigma_is_unbiased_and_intervals_cover(rng, name):
    cases = [(scene(name, rng, 150, 100, noise), noise) for noise in np.geomspace(1e-6, 2e-3, 600)]
    fits = [(case.fit(), case, noise) for case, noise in cases]
    assert np.mean([fit.sigma / noise for fit, _, noise in fits]) == pytest.approx(1, abs=0.03)
    assert 0.92 < np.mean([np.abs(standard_scores(fit, case.truth)) < 1.96 for fit, case, _ in fits]) < 0.98


@pytest.mark.parametrize("name", ["line", "plane", "circle", "homography"])
def test_fifty_inliers_with_heavy_noise_do_not_collapse_onto_a_clump(rng, name):
    assert np.mean([scene(name, rng, 50, 33, 0.01).fit().sigma for _ in range(80)]) == pytest.approx(0.01, rel=0.05)


@pytest.mark.parametrize("name", ["line", "plane", "fundamental"])
def test_probabilities_are_calibrated(rng, name):
    cases = [scene(name, rng, 500, 500, 0.005) for _ in range(40)]
    probabilities = np.concatenate([case.fit().probabilities for case in cases])
    labels = np.concatenate([case.labels for case in cases])
    for low in (0.0, 0.25, 0.5, 0.75):
        chosen = (probabilities >= low) & (probabilities < low + 0.25)
        assert labels[chosen].mean() == pytest.approx(
            probabilities[chosen].mean(), abs=0.02 + 1.5 / np.sqrt(chosen.sum())
        )


@pytest.mark.parametrize("name", NAMES)
def test_exact_data_keep_every_inlier_and_a_billionth_is_resolved(rng, name):
    case = scene(name, rng, noise=0.0)
    fit = case.fit()
    assert np.array_equal(fit.inliers, case.labels)
    assert 0 < fit.sigma < 1e-11
    assert scene(name, rng, noise=1e-9).fit().sigma == pytest.approx(1e-9, rel=0.2)


def test_quantised_depth_does_not_collapse_onto_one_layer(rng):
    points = np.c_[rng.uniform(0, 1000, (3000, 2)), np.round(rng.normal(800, 0.4, 3000))]
    points[:500, 2] = np.round(rng.uniform(300, 1300, 500))
    fit = sf.fit_plane(points)
    assert fit.sigma == pytest.approx(points[500:, 2].std(), rel=0.15)
    assert fit.inliers[500:].mean() > 0.99


def test_whole_pixels_do_not_collapse_onto_the_exact_matches(rng):
    x1 = rng.uniform(0, 1000, (500, 2))
    x1, x2 = np.round(x1), np.round(rng.normal(x1 + 20, 0.15))
    fit = sf.fit_homography(x1, x2)
    assert 0.25 < fit.sigma < 0.5
    assert fit.inliers.mean() > 0.98


def test_errors_are_those_of_a_fit_under_elongated_noise(rng):
    x = rng.uniform(0, 100, (150, 400, 2))
    noise = rng.normal(0, [0.1, 0.01], x.shape) @ [[0.8, 0.6], [-0.6, 0.8]]
    fits = [sf.fit_similarity(a, a + error) for a, error in zip(x, noise, strict=True)]
    assert np.std([(fit.model.scale - 1) / fit.standard_errors["scale"] for fit in fits]) == pytest.approx(1, abs=0.2)
