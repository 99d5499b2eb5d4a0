"""Sweeps through the kinds of noise and clutter that real rows have. At no step may the answer flip."""

import numpy as np
import pytest
from own_models import CompiledCircle
from scenes import K, rotation, scene

import sigmafree as sf
from sigmafree.arguments import task_of
from sigmafree.core.spec import SLACK
from sigmafree.fitting.task import gather

KINDS = ["line", "plane", "circle", "linear", "similarity_2d", "rigid", "homography"]


def joined(case, *others):
    parts = [case.arrays, *(other.arrays for other in others)]
    return sf.fit(type(case.truth), *map(np.concatenate, zip(*parts, strict=True)), *case.cameras)


def found(fit, case, noise, recall=0.9):
    """Whether it is OK, as near the true rows as their noise allows, and holds them."""
    rows = len(case.labels)
    near = fit and np.median(fit.residuals[:rows][case.labels]) < 2.5 * noise
    return bool(near and fit.inliers[:rows][case.labels].mean() >= recall)


@pytest.mark.parametrize("name", KINDS)
def test_the_larger_structure_wins_however_tight_the_smaller(rng, name):
    for tight in [0, *np.geomspace(1e-7, 4e-3, 14)]:
        case = scene(name, rng, 400, 60, 4e-3)
        rival = scene(name, rng, 200, 0, tight)
        if name == "circle":  # Every scene has the same one.
            rival.arrays = [0.2 + 0.5 * rival.arrays[0]]
        assert found(joined(case, rival), case, 4e-3), tight


@pytest.mark.parametrize("name", KINDS)
def test_near_repeats_are_no_structure(rng, name):
    for jitter in np.geomspace(1e-8, 2e-3, 12):
        case, clump = scene(name, rng, 150, 20, 2e-3), scene(name, rng, 0, 200)
        far = case.truth.residuals(*case.arrays).argmax()
        clump.arrays = [rng.normal(array[[far] * 200], jitter) for array in case.arrays]
        assert found(joined(case, clump), case, 2e-3), jitter


@pytest.mark.parametrize("name", KINDS)
def test_outliers_may_lie_any_distance_away(rng, name):
    for distance in np.geomspace(2, 1e7, 15):
        case = scene(name, rng, 120, 240)
        case.arrays[-1][~case.labels] = rng.uniform(-distance, distance, case.arrays[-1][~case.labels].shape)
        assert found(case.fit(), case, 1e-3), distance


@pytest.mark.parametrize("name", KINDS)
def test_rows_in_long_tails_are_inliers(rng, name):
    for spread in np.linspace(0, 0.9, 10):
        case = scene(name, rng, 600, 150, 0.0)
        noisy = case.arrays[-1]
        noisy += (1e-4 * rng.lognormal(0, spread, 750) * rng.normal(size=noisy.shape).T).T
        assert found(case.fit(), case, 1e-4, recall=0.96), spread


@pytest.mark.parametrize("name", KINDS)
def test_a_blunder_among_few_rows_is_dropped_and_good_rows_are_not(rng, name):
    right = []
    for rows in np.repeat(np.arange(8, 18), 40):
        case = scene(name, rng, rows, 1, 1e-5)
        right.append(np.array_equal(case.fit().inliers, case.labels))
    assert np.mean(right) >= 0.92


def test_a_line_in_a_box_of_any_thinness(rng):
    for height in np.geomspace(1, 1e-7, 15):
        x, y = rng.uniform(size=(2, 900))
        y[:400] = rng.normal(0.1 + 0.7 * x[:400], 2e-3)
        direction = sf.fit_line(np.c_[x, height * y]).model.direction
        assert direction[1] / direction[0] / height == pytest.approx(0.7, abs=0.005), height


def test_a_regression_with_any_share_of_inliers(rng):
    for share in np.linspace(0.1, 1, 19):
        x, y = rng.uniform(size=(2, 600))
        y = np.where(np.arange(600) < 600 * share, rng.normal(0.8 * x, 2e-3), y)
        assert sf.fit_linear(x, y).model.coef[0] == pytest.approx(0.8, abs=0.005), share


@pytest.mark.parametrize("noise", [0.1, 2, 5])
def test_zeros_for_no_reading_are_no_regression(rng, noise):
    for share in np.linspace(0.05, 0.48, 10):
        x = rng.uniform(0, 10, 400)
        y = np.where(np.arange(400) < 400 * share, 0, rng.normal(2 * x + 5, noise))
        fit = sf.fit_linear(x, y)
        assert abs(fit.model.coef[0] - 2) < 4 * fit.standard_errors["coef"][0] < 0.15 * noise, share


def test_counts_of_any_mean_give_least_squares(rng):
    for mean in np.geomspace(0.2, 50, 12):
        x = rng.uniform(size=2000)
        y = rng.poisson(mean * (0.5 + x))
        fit = sf.fit_linear(x, y)
        assert abs(fit.model.coef[0] - np.polyfit(x, y, 1)[0]) < 2 * fit.standard_errors["coef"][0], mean


@pytest.mark.parametrize("decades", [1, 2, 3, 4])
def test_a_calibration_keeps_its_rows_and_covers(rng, decades):
    xs = 10 ** rng.uniform(0, decades, (400, 60))
    fits = [sf.fit_linear(x, rng.normal(2 * x, 0.04 * x)) for x in xs]
    assert np.mean([fit.inliers.mean() for fit in fits]) > 0.98
    assert np.mean([abs(fit.model.coef[0] - 2) < 2 * fit.standard_errors["coef"][0] for fit in fits]) > 0.88


@pytest.mark.parametrize("rows", [7, 10, 15])
def test_a_few_rounded_rows_that_line_up_are_luck(rng, rows):
    x = np.arange(rows)
    kept = [sf.fit_linear(x, rng.normal(2 * x, 0.15).round(1)).inliers.all() for _ in range(200)]
    assert np.mean(kept) >= 0.93


def test_a_run_of_outliers_is_no_noisier_part(rng):
    for _ in range(200):
        x = rng.uniform(0, 10, 200)
        fit = sf.fit_linear(x, rng.normal(x, 0.1) + (x > 7.5) * rng.uniform(1, 3, 200))
        assert not fit.inliers[x > 7.5].any()


@pytest.mark.parametrize("model", [sf.Similarity, sf.Homography])
def test_a_timestamp_does_not_hold_a_stabiliser(rng, model):
    for shift in np.geomspace(4, 100, 10):
        a = rng.uniform(0, [1280, 720], (400, 2))
        b = rng.normal(a + [shift, 0], 0.7)
        a[:52] = b[:52] = rng.uniform([1000, 670], [1250, 700], (52, 2))
        b[-60:] += rng.normal(0, 25, (60, 2))
        bend = 2 if model is sf.Homography and shift < 15 else 0.5  # It can reach a corner that is a few pixels off.
        np.testing.assert_allclose(sf.fit(model, a, b).model.apply([[640, 360]]), [[640 + shift, 360]], atol=bend)


def test_a_users_model_gets_the_same(rng):
    for tight in (0, 1e-5, 1e-3):
        case = scene("circle", rng, 400, 60, 4e-3)
        small = 0.2 + 0.5 * scene("circle", rng, 200, 0, tight).arrays[0]
        assert sf.fit(CompiledCircle, np.r_[case.arrays[0], small]).model.radius == pytest.approx(0.3, abs=2e-3)


def test_parallel_lines_stay_apart(rng):
    for gap in np.geomspace(12, 200, 10):
        points = np.c_[rng.uniform(size=900), rng.normal(gap * (np.arange(900) % 3), 1) * 5e-4]
        assert [fit.n_inliers for fit in sf.find_all(sf.Line, points)] == pytest.approx([300] * 3, abs=6), gap


def test_a_ball_beside_a_wall_that_is_not_quite_flat(rng):
    xy, spokes = rng.uniform(-2, 2, (6000, 2)), rng.normal(size=(500, 3))
    ball = [0, 0, 0.3] + 0.2 * spokes / np.linalg.norm(spokes, axis=1, keepdims=True)
    points = rng.normal(np.r_[np.c_[xy, 5e-4 * np.square(xy).sum(1)], ball], 3e-3)
    assert sf.fit_sphere(points).model.radius == pytest.approx(0.2, abs=2e-3)
    assert sf.fit_sphere(points[:6000]).status == sf.DEGENERATE


def test_a_cone_of_any_narrowness_finds_the_largest_plane_within_it(rng):
    for angle in np.geomspace(0.01, 10, 10):
        points = rng.uniform(0, 4, (3000, 3))
        points[:600, 2], points[600:750, 2] = rng.normal(1, 0.01, 600), rng.normal(3, 1e-3, 150)
        points[750:1900, 0] = rng.normal(2, 0.01, 1150)
        assert sf.fit_plane(points, direction=[0, 0, 1], max_angle=angle).model.offset == pytest.approx(-1, abs=0.01)


@pytest.mark.parametrize("call", [sf.fit_fundamental, lambda x1, x2: sf.fit_relative_pose(x1, x2, K, K)])
def test_lopsided_noise_is_no_parallax(rng, call):
    for ratio in np.linspace(1, 4, 20):
        x1 = rng.uniform(size=(800, 2))
        x2 = x1 + 4e-4 * rng.normal(size=(800, 2)) * [1, 1 / ratio] * rng.lognormal(0, 0.5, (800, 1))
        x2[:200] = rng.uniform(size=(200, 2))
        assert call(x1, x2).simpler is not None, ratio


def test_mismatches_along_a_facade_are_no_parallax(rng):
    x1 = rng.uniform(0, 1000, (3000, 2))
    x2 = rng.normal(x1, 0.3)
    x2[:100, 0] += 40 * rng.choice([-3, -2, -1, 1, 2, 3], 100)
    x2[100:900] = rng.uniform(0, 1000, (800, 2))
    assert sf.fit_fundamental(x1, x2).status == sf.DEGENERATE


def test_a_target_at_any_distance_is_right_or_offers_both_poses(rng):
    board, camera, statuses = np.c_[np.indices((3, 3)).reshape(2, -1).T / 2, np.zeros(9)], sf.Camera(K), set()
    for distance in np.geomspace(2, 80, 100):
        truth = sf.AbsolutePose(rotation(rng, 3, 0.4), np.array([0, 0, distance]), camera)
        fit = sf.fit_absolute_pose(rng.normal(camera.project(truth.apply(board)), 5e-4), board, camera)
        assert (
            min(sf.metrics.rotation_error(pose.R, truth.R) for pose in (fit.model, fit.alternative or fit.model)) < 30
        )
        assert fit or distance > 5
        statuses.add(fit.status)
    assert statuses == {sf.OK, sf.DEGENERATE}


@pytest.mark.parametrize("extra", [[[2, 1.5]], [[2, 0]], [[x, 0] for x in np.linspace(0.3, 3.7, 10)]])
def test_more_good_points_do_not_make_a_rectangle_collinear(rng, extra):
    corners = np.array([[0, 0], [4, 0], [4, 3], [0, 3], *extra])
    fit = sf.fit_homography(corners, scene("homography", rng).truth.apply(corners))
    assert fit
    assert fit.inliers.all()


@pytest.mark.parametrize("name", ["line", "fundamental", "relative_pose", "absolute_pose", "linear"])
def test_naming_a_default_or_skipping_the_verdict_changes_nothing(rng, name):
    named = {"score": sf.scores.ScaleFree(), "sampler": sf.samplers.Guided(), "prior": sf.priors.Agreement()}
    for rows in (9, 30, 300, 6000):
        case = scene(name, rng, rows, rows // 4)
        if (fit := case.fit()).model is not None:
            assert np.array_equal(case.fit(**named).residuals, fit.residuals)
            assert np.array_equal(case.fit(verdict=False).residuals, fit.residuals)


def test_forgiven_parallax_follows_the_extent(rng):
    """It is a share of the view, however long the lens."""
    long, X = np.diag([1e4, 1e4, 1]), np.c_[rng.uniform(-1, 1, (300, 2)), rng.uniform(20, 30, 300)]
    task = task_of("fit", sf.RelativePose, (*(1e4 * P[:, :2] / P[:, 2:] for P in (X, X + [1, 0, 0])), long, long), {})
    data = gather(task)
    assert data.geometry.constants[SLACK] == pytest.approx(0.08 * data.frame.extent)
    assert data.frame.extent < 0.05


def test_a_thick_line_in_clutter_is_found_and_the_edge_of_skewed_noise_is_not(rng):
    for noise in np.linspace(0.005, 0.03, 11):
        x, y = rng.uniform(size=(2, 1000))
        assert sf.fit_linear(x, np.r_[rng.normal(x, noise)[:250], y[250:]]).model.coef[0] == pytest.approx(1, abs=0.06)
        assert sf.fit_linear(x, x + rng.exponential(size=1000)).inliers.mean() > 0.95


@pytest.mark.parametrize("model", [sf.Similarity, sf.Affine, sf.Homography])
def test_noise_that_is_narrower_one_way_loses_no_matches(rng, model):
    for ratio in [0, *np.geomspace(1e-3, 1, 40)]:
        a = rng.uniform(0, 640, (200, 2))
        assert sf.fit(model, a, rng.normal(a + [5, 0], [0.5, 0.5 * ratio])).n_inliers > 185, ratio


def test_a_ring_of_any_flatness_keeps_its_rows_and_covers(rng):
    covered = []
    for ratio in np.repeat([0, *np.geomspace(1e-3, 1, 9)], 20):
        angle = rng.uniform(0, 2 * np.pi, 200)
        fit = sf.fit_circle(rng.normal(np.c_[np.cos(angle), np.sin(angle), 0 * angle], [0.01, 0.01, 0.01 * ratio]))
        assert fit.n_inliers > 185, ratio
        covered.append(abs(fit.model.radius - 1) < 1.96 * fit.standard_errors["radius"])
    assert np.mean(covered) > 0.9


@pytest.mark.parametrize("call", [sf.fit_line, sf.fit_circle])
def test_a_flat_cloud_holds_no_curve(rng, call):
    for thickness in [0, *np.geomspace(1e-4, 1, 12)]:
        assert not call(rng.uniform(size=(300, 3)) * [1, 1, thickness]), thickness
