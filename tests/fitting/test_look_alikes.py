"""Two structures that pass for one with wider noise, and wider noise that must not pass for two."""

import numpy as np
import pytest

import sigmafree as sf


def mapped(matrix, x):
    rays = np.c_[x, np.ones(len(x))] @ matrix.T
    return rays[:, :2] / rays[:, 2:] if len(matrix) == 3 else rays


def matches(rng, rows, projective):
    """Exact matches, and the 12 to 40% of them that lie on one side of the image."""
    x, matrix = rng.uniform(0, 1000, (rows, 2)), np.eye(3)
    matrix += rng.normal(size=(3, 3)) * [[0.08, 0.08, 30], [0.08, 0.08, 30], [1e-4 * projective] * 2 + [0]]
    along = x @ rng.normal(size=2)
    return x, mapped(matrix, x), along > np.quantile(along, rng.uniform(0.6, 0.88))


@pytest.mark.parametrize("fit", [sf.fit_homography, sf.fit_affine])
@pytest.mark.parametrize("sigmas", [8, 12, 20])
def test_a_map_does_not_bend_to_a_second_motion(fit, sigmas):
    rng, bent = np.random.default_rng(sigmas), 0
    for rows in (80, 200, 600, 5000) * 10:
        x, exact, side = matches(rng, rows, fit is sf.fit_homography)
        y = rng.normal(exact, 0.5) + 0.5 * sigmas * side[:, None] * [0.6, -0.8]
        y[: rows // 5] = rng.uniform(0, 1000, (rows // 5, 2))
        bent += np.square(mapped(fit(x, y).model.matrix, x) - exact)[~side].sum(1).mean() > 0.5**2
    assert bent <= 1


def test_rows_beyond_the_subsample_do_not_bend_it_back(rng):
    bent = 0
    for _ in range(30):
        x, exact, side = matches(rng, 5000, True)
        model = sf.fit_homography(x, rng.normal(exact, 0.5) + 3 * side[:, None] * [0.6, -0.8]).model
        bent += np.square(mapped(model.matrix, x) - exact)[~side].sum(1).mean() > 0.5**2
    assert bent <= 3


@pytest.mark.parametrize("lens", [2, 5, 15])
def test_a_lens_is_no_second_motion(lens):
    rng = np.random.default_rng(lens)
    for rows in (80, 200, 600) * 5:
        x, exact, _ = matches(rng, rows, True)
        offsets = (x - 500) / 700
        y = rng.normal(exact, 0.5) + lens * offsets * np.square(offsets).sum(1, keepdims=True)
        assert sf.fit_homography(x, y).inliers.mean() > 0.85


def test_a_few_matches_with_lopsided_noise_are_not_sliced():
    rng, sliced = np.random.default_rng(0), 0
    for _ in range(200):
        x, exact, _ = matches(rng, 50, True)
        y = rng.normal(exact, [1, 0.05])
        y[:12] = rng.uniform(0, 1000, (12, 2))
        sliced += sf.fit_homography(x, y).inliers[12:].mean() < 0.85
    assert sliced <= 4


@pytest.mark.parametrize("fit", [sf.fit_cylinder, sf.fit_sphere])
@pytest.mark.parametrize("sheets", [2, 3])
def test_parallel_sheets_are_no_round_shape(fit, sheets):
    rng = np.random.default_rng(0)
    for rows in (200, 500, 2000):
        heights = rng.normal(0.1 * rng.integers(sheets, size=rows), 0.003)
        assert not fit(np.c_[rng.uniform(-1, 1, (rows, 2)), heights])


def box(rng, rows, sides):
    points = rng.uniform(-1, 1, (rows, len(sides)))
    points[np.arange(rows), rng.integers(len(sides), size=rows)] = rng.choice([-1, 1], rows)
    return rng.normal(points * sides, 0.003)


@pytest.mark.parametrize("kind", ["circle", "ellipse", "sphere", "cylinder", "cone", "torus"])
def test_a_box_is_no_round_shape(rng, kind):
    dim = 2 if kind in ("circle", "ellipse") else 3
    boxes = [box(rng, rows, sides[:dim]) for rows in (150, 300, 600, 1200) for sides in ([1, 1, 1], [1, 2, 0.5])]
    assert not any(getattr(sf, f"fit_{kind}")(points) for points in boxes)


def test_a_pipe_is_found_inside_a_box(rng):
    for _ in range(8):
        turn, height = rng.uniform(0, 2 * np.pi, 200), rng.uniform(-0.5, 0.5, 200)
        pipe = rng.normal(np.c_[0.3 * np.cos(turn), 0.3 * np.sin(turn), height], 0.003)
        assert sf.fit_cylinder(np.r_[pipe, box(rng, 800, [1, 2, 0.5])]).model.radius == pytest.approx(0.3, abs=0.002)


def peak(x, height, middle, width, level):
    return height * np.exp(-0.5 * ((x - middle) / width) ** 2) + level


@pytest.mark.parametrize("sign", [-1, 1])
def test_a_run_over_a_peak_is_no_noisier_stretch(sign):
    rng, x, truth = np.random.default_rng(0), np.linspace(0, 10, 200), np.array([4, 5, 1, 1])
    fits = []
    for _ in range(30):
        y, run = rng.normal(peak(x, *truth), 0.05), np.arange(60) + rng.integers(60, 80)
        y[run] += sign * rng.uniform(0.8, 4, 60)
        fits.append(sf.fit_curve(peak, x, y, truth * rng.uniform(0.8, 1.2, 4)))
    assert sum(map(bool, fits)) >= 25
    assert not any(fit.inliers.sum() > 160 for fit in fits if fit)


@pytest.mark.parametrize("spikes", [0, 30])
def test_sparse_counts_give_an_unbiased_curve(spikes):
    rng, x, truth, misses = np.random.default_rng(0), np.linspace(0, 10, 600), np.array([10, 5, 0.7, 0.2]), []
    for _ in range(40):
        y = rng.poisson(peak(x, *truth))
        y[rng.choice(len(x), spikes)] += rng.integers(30, 60, spikes)
        fit = sf.fit_curve(peak, x, y, 1.1 * truth)
        misses.append((fit.model.params - truth) / fit.standard_errors["params"])
    assert np.abs(np.mean(misses, 0)).max() < 0.6
    assert np.mean(np.abs(misses) < 2) > 0.9


@pytest.mark.parametrize("far", [1e90, 1e140])
def test_remote_rows_give_no_plane_through_everything(far):
    rng = np.random.default_rng(0)
    for _ in range(12):
        points = rng.uniform(-1, 1, (300, 3))
        points[:200, 2], points[-4:] = rng.normal(0, 0.003, 200), far * rng.normal(size=(4, 3))
        assert 195 < sf.fit_plane(points).n_inliers < 215
