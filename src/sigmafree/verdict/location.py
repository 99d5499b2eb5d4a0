"""Rivals to a camera pose that a clean sample does not rule out."""

from typing import TYPE_CHECKING

import numpy as np

from sigmafree.engine.interfaces import Rows
from sigmafree.engine.search import Budget
from sigmafree.engine.subsets import subset
from sigmafree.jit.arrays import Mask, Vector
from sigmafree.samplers.uniform import uniform_drawing
from sigmafree.verdict.parallax import side_search

if TYPE_CHECKING:
    from sigmafree.fitting.run import Run

NEAR = 0.2  # Of the inliers' mean distance.
DRAWS = 300
SMALL = 0.15  # Radians. A target that spreads less than this shows little perspective.


def _from_foreground(run: "Run", inliers: Mask) -> list[Vector]:
    """Distant points fix the rotation but hardly the position. So fit the near ones, if the answer leaves most out."""
    pose = run.answer
    squares = np.square(run.rows.values[2:5, : len(inliers)] + pose[9:].dot(pose[:9].reshape(3, 3))[:, None]).sum(0)
    near = (squares < NEAR**2 * squares.dot(inliers) / max(np.count_nonzero(inliers), 1)).nonzero()[0]
    if len(near) <= run.geometry.sample_size or inliers[near].mean() > 0.5:
        return []
    rows, budget = Rows(*subset.run(run.rows, near, True)), Budget(DRAWS, 0.999, True, True)
    best = side_search(run, run.geometry, rows, 1.5 * run.cut, uniform_drawing(), budget).best
    return [] if best is None else [best]


def _mirrored(run: "Run", inliers: Mask) -> list[Vector]:
    """A small flat target looks much the same with its normal mirrored in the line of sight."""
    values = run.rows.values[:5, : len(inliers)].compress(inliers, axis=1)
    middle = values.sum(1) / values.shape[1]
    values -= middle[:, None]
    if np.vdot(values[:2], values[:2]) > SMALL**2 * values.shape[1]:
        return []
    R, normal = run.answer[:9].reshape(3, 3), np.linalg.eigh(values[2:] @ values[2:].T)[1][:, 0]
    sight = R @ middle[2:] + run.answer[9:]
    flipped = (
        (np.eye(3) - 2 * np.outer(sight, sight) / (sight @ sight)) @ R @ (np.eye(3) - 2 * np.outer(normal, normal))
    )
    return [np.concatenate((flipped.ravel(), sight - flipped @ middle[2:]))]


def rival_poses(run: "Run") -> list[Vector]:
    inliers = run.squares() <= run.cut**2
    return _from_foreground(run, inliers) + _mirrored(run, inliers) if inliers.any() else []
