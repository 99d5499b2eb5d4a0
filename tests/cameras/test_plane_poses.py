"""The two poses of a calibrated homography, against the pose that made it and against OpenCV's."""

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from sigmafree.jit.arrays import Matrix, Vector
from sigmafree.jit.compile import stage
from sigmafree.models.viewing import PLAIN_CONSTANTS, levelled
from sigmafree.solvers.plane_poses import plane_poses


@stage
def poses_of(H: Vector, constants: Vector) -> Matrix:
    return plane_poses(H, (0.0, 0.0, 1.0), constants)


def plane_seen_twice(rng):
    R, t = Rotation.from_rotvec(rng.normal(0, 0.2, 3)).as_matrix(), rng.normal(size=3) * 10 ** rng.uniform(-4, -0.8)
    return R, t / np.linalg.norm(t), (R + np.outer(t, [*rng.normal(0, 0.3, 2), 1])) * rng.uniform(0.1, 10)


def test_one_is_the_true_pose_and_both_are_among_opencvs(rng):
    for _ in range(100):
        R, t, H = plane_seen_twice(rng)
        poses = poses_of.run(H.ravel(), PLAIN_CONSTANTS)
        assert np.abs(poses[:, :12] - np.r_[R.ravel(), t]).max(1).min() < 1e-6
        if len(turns := np.reshape(cv2.decomposeHomographyMat(H, np.eye(3))[1], (-1, 9))) == 4:
            assert all(np.abs(turns - pose[:9]).max(1).min() < 1e-6 for pose in poses)


def test_gravity_lowers_the_prior_of_the_false_pose_only(rng):
    for _ in range(30):
        (R, _, H), constants = plane_seen_twice(rng), PLAIN_CONSTANTS.copy()
        levelled(constants, ([0, 1, 0], R[:, 1]), "both")
        free, held = poses_of.run(H.ravel(), PLAIN_CONSTANTS), poses_of.run(H.ravel(), constants)
        true = np.abs(free[:, :9] - R.ravel()).max(1).argmin()
        assert abs(free[true, -1] - held[true, -1]) < 1e-9
        assert held[1 - true, -1] < free[1 - true, -1]


def test_a_rotation_and_a_broken_matrix_have_none():
    for H in (np.eye(3), np.zeros((3, 3)), np.full((3, 3), np.nan)):
        assert not len(poses_of.run(H.ravel(), PLAIN_CONSTANTS))
