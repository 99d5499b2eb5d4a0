import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from sigmafree import metrics

EYE = np.eye(3)


@pytest.mark.parametrize("degrees", [0, 1e-7, 0.3, 90, 179.9999, 180])
def test_angles(degrees):
    base, angle = Rotation.random(random_state=1), np.radians(degrees)
    turn, close = Rotation.from_rotvec([0, 0, angle]), pytest.approx(degrees, rel=1e-6, abs=1e-12)
    assert metrics.rotation_error((base * turn).as_matrix(), base.as_matrix()) == close
    assert metrics.rotation_error(turn.as_matrix()[:2, :2], np.eye(2)) == close
    assert metrics.translation_error(7 * turn.apply([1, 0, 0])[:, None], [1e-200, 0, 0]) == close


@pytest.mark.parametrize("seed", range(8))
def test_pose_errors_of_a_fundamental_matrix_of_any_scale(seed):
    rng = np.random.default_rng(seed)
    K1, K2 = np.array([[900, 0, 300], [0, 950, 200], [0, 0, 1]]), np.diag([500, 500, 1])
    R, t, true_t = Rotation.from_rotvec(rng.normal(0, 0.5, 3)), rng.normal(size=3), rng.normal(size=3)
    F = rng.normal() * np.linalg.inv(K2).T @ np.cross(EYE, t) @ R.as_matrix() @ np.linalg.inv(K1)
    true_R = (R * Rotation.from_euler("x", 2, degrees=True)).as_matrix()
    between = np.degrees(np.arccos(abs(t @ true_t) / np.linalg.norm(t) / np.linalg.norm(true_t)))
    assert metrics.fundamental_pose_errors(F, K1, K2, true_R, true_t) == pytest.approx((2, between))


def test_transfer_error_is_the_mean_distance():
    assert metrics.transfer_error(np.diag([-4, -4, -2]), EYE, [[3, 4], [0, 1]]) == pytest.approx(3)


def test_auc_is_the_integral_of_the_share_solved():
    errors = np.r_[np.random.default_rng(0).exponential(3, 50), np.nan, np.inf]
    limits = (np.arange(20_000) + 0.5) / 4_000
    assert metrics.auc(errors, 5) == pytest.approx(np.mean(errors[:, None] < limits), abs=1e-4)


def test_maa():
    assert metrics.maa([0.5, 1.5, 9, np.nan], [1, 2]) == (1 / 4 + 2 / 4) / 2


def test_a_meaningless_estimate_is_nan():
    errors = [
        metrics.rotation_error(np.diag([1, 1, -1]), EYE),
        metrics.rotation_error(EYE * np.nan, EYE),
        metrics.translation_error([0, 0, 0], [1, 0, 0]),
        metrics.transfer_error(0 * EYE, EYE, [[1, 2]]),
        *metrics.fundamental_pose_errors(0 * EYE, EYE, EYE, EYE, [1, 0, 0]),
        *metrics.fundamental_pose_errors(EYE + np.inf, EYE, EYE, EYE, [1, 0, 0]),
    ]
    assert np.isnan(errors).all()


@pytest.mark.parametrize(
    ("function", "arguments", "cause"),
    [
        (metrics.rotation_error, ([0.1, 0.2, 0.3], EYE), "R must have shape"),
        (metrics.rotation_error, (EYE, np.eye(2)), "R_true must have shape"),
        (metrics.translation_error, ([1, 2], [1, 2, 3]), "t and t_true"),
        (metrics.transfer_error, (EYE[:2], EYE, [[0, 0]]), "H must have shape"),
        (metrics.transfer_error, (EYE, EYE, []), "points must not be empty"),
        (metrics.auc, ([], 5), "errors"),
        (metrics.auc, ([-1], 5), "errors"),
        (metrics.auc, ([1], 0), "limit"),
        (metrics.maa, ([1], []), "thresholds"),
    ],
)
def test_bad_arguments(function, arguments, cause):
    with pytest.raises(ValueError, match=cause):
        function(*arguments)
