"""The pose of a rig: cameras that are fixed to one another."""

import math
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from sigmafree.camera.poses import as_poses
from sigmafree.checks import as_rows, require_length
from sigmafree.core.problem import Problem
from sigmafree.core.spec import Solver
from sigmafree.jit.arrays import Array, Indices
from sigmafree.models import absolute_pose
from sigmafree.models.absolute_pose import AbsolutePose, pose_of, solver_for
from sigmafree.models.base import Input, Model
from sigmafree.models.reprojection import along_sight_lines
from sigmafree.models.sight_lines import Views, sight_table, views_of
from sigmafree.models.similarity import Rigid
from sigmafree.models.viewing import PLAIN_CONSTANTS
from sigmafree.solvers.rays import ACROSS, ORIGIN
from sigmafree.solvers.rig_p3p import rig_p3p

KERNELS = along_sight_lines(absolute_pose.SPEC.kernels)._replace(solver=Solver(rig_p3p, 3, 8))
APART = 4.0  # Radii of the pixels between two images that lie side by side.


def _indices(values: Array, count: int) -> Indices:
    if len(wrong := np.flatnonzero(~((values >= 0) & (values < count) & (values == np.rint(values))))):
        raise ValueError(
            f"camera_index must hold whole numbers from 0 to {count - 1}, but is {values[wrong[0]]:g} at {wrong[0]}"
        )
    return values.astype(np.int64)


def _radius(chart: Array) -> float:
    """About the median distance from the middle; 1 if there is none."""
    some = chart[:: len(chart) // 64 + 1]
    some = some[np.isfinite(some).all(1)]
    middle = slice(len(some) // 2, len(some) // 2 + 1)
    return float(np.sort(np.hypot(*(some - np.sort(some, axis=0)[middle]).T))[middle].sum()) or 1.0


@dataclass(frozen=True, eq=False)
class RigPose(Model):
    """R X + t is a point of the map in the rig's frame. `rig` has each camera, with its pose in that frame."""

    R: Array
    t: Array
    rig: tuple[AbsolutePose, ...] = ()
    inputs = *AbsolutePose.inputs, Input("camera_index", (1,), "index")
    cameras, keywords = ("cameras", "rig"), ("gravity",)
    has_many_views = True
    parameters = ("R", "t")

    @classmethod
    def problem(cls, *arguments: Any, **keywords: Any) -> Problem:
        if len(arguments) != 5:
            return super().problem(*arguments)  # It words the error.
        x, X, index, cameras, rig = arguments
        x, views = views_of(x, cameras, *as_poses(rig, "rig"))
        if not views.cameras:
            raise ValueError("rig must hold a pose for each camera, but is empty")
        X, index = as_rows(X, "X", (3,)), as_rows(index, "camera_index", (1,))[:, 0]
        require_length(X, "X", len(x), "x")
        require_length(index, "camera_index", len(x), "x")
        return cls.pack(x, X, _indices(index.astype(float), len(views.cameras)), views, **keywords)

    @classmethod
    def pack(cls, x: Array, X: Array, index: Indices, views: Views, gravity: Any = None) -> Problem:
        chart, sights, origins = sight_table(x, index, views)
        constants, radius, side = PLAIN_CONSTANTS.copy(), _radius(chart), math.isqrt(len(views.cameras) - 1) + 1
        # The images lie side by side, so that no pixel is the neighbour of one in another.
        chart += APART * radius * np.array(np.divmod(np.arange(len(views.cameras)), side)).T[index]
        rig = tuple(map(AbsolutePose, views.rotations, views.translations, views.cameras))

        spec = absolute_pose.SPEC._replace(
            noun="rig pose",
            kernels=KERNELS._replace(solver=solver_for(gravity, constants, KERNELS.solver)),
            decode=lambda vector, frame: cls(*pose_of(vector, frame), rig),
            columns=ORIGIN + 3,
            unit=views.unit,
            extent=radius,
            constants=constants,
            offsets=ORIGIN,
        )
        return Problem(spec, {0: chart, 2: X, ACROSS: sights, ORIGIN: origins})

    def residuals(self, *arrays: Any) -> Array:
        """Of x, X and camera_index. Its own rig sees them, unless cameras and another rig follow."""
        cameras = [view.camera for view in self.rig] if self.rig and self.rig[0].camera else None
        return super().residuals(*arrays, *(cameras, self.rig)[max(len(arrays) - 3, 0) :])

    @property
    def center(self) -> Array:
        """Where the origin of the rig's frame stands in the map."""
        return -self.R.T @ self.t

    @property
    def poses(self) -> list[AbsolutePose]:
        """Each camera's pose in the map."""
        return [AbsolutePose(view.R @ self.R, view.R @ self.t + view.t, view.camera) for view in self.rig]

    def apply(self, points: ArrayLike) -> Array:
        """3D points from the map into the rig's frame."""
        return as_rows(points, "points", (3,)) @ self.R.T + self.t

    def inverse(self) -> Rigid:
        """The motion from the rig's frame into the map."""
        return Rigid(self.R.T, self.center)

    def to_dict(self) -> dict[str, Any]:
        return {"R": self.R.tolist(), "t": self.t.tolist(), "rig": [view.to_dict() for view in self.rig]}

    @classmethod
    def from_dict(cls, values: dict[str, Any]) -> Self:
        rig = tuple(map(AbsolutePose.from_dict, values.get("rig") or ()))
        return replace(super().from_dict(values | {"rig": None}), rig=rig)
