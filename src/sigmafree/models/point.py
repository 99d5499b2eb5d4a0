"""One 3D point, from its pixels in many views. A row is a view: its pixel, its centre and its sight line."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from sigmafree.camera import Camera
from sigmafree.camera.poses import as_poses
from sigmafree.checks import require_length
from sigmafree.core.problem import Problem
from sigmafree.core.spec import Kernels, ModelSpec, Scaling, Side, Solver
from sigmafree.jit.algebra import along, minus, put, triple_at
from sigmafree.jit.arrays import Array, Matrix, Tensor, Vector
from sigmafree.jit.compile import inlined, kernel
from sigmafree.jit.lanes import packs
from sigmafree.models.base import Input, Model, difference
from sigmafree.models.sight_lines import Views, columns_at, sight_at, sight_table, sighted, views_of
from sigmafree.solvers.rays import ACROSS, ORIGIN
from sigmafree.solvers.two_rays import midpoint

UNFIXED = 0.25  # Of its distance. With a larger standard error, the point could be at twice that, or at infinity.
USUAL_CORNER = 0.5  # From the middle of a photograph, in focal lengths.


@inlined
def _seen(model: Vector, lanes: Any, j: int) -> Any:
    return sighted(sight_at(lanes, j), minus(triple_at(model, 0), columns_at(lanes, 2, j)))


@kernel
def squared_residuals(model: Vector, constants: Vector, rows: Matrix, start: int, stop: int, squares: Vector) -> None:
    lanes, out = packs(rows), packs(squares)
    for j in range(start, stop):
        x, y = _seen(model, lanes, j)[0]
        out[j] = x * x + y * y


@kernel
def jacobian(model: Vector, constants: Vector, rows: Matrix, start: int, stop: int, out: Tensor) -> None:
    lanes, terms = packs(rows), packs(out)
    for j in range(stop - start):
        residual, gradients = _seen(model, lanes, start + j)
        for c in range(2):
            terms[0, c, j] = residual[c]
            for k in range(3):
                terms[1 + k, c, j] = gradients[c][k]


@kernel
def retract(model: Vector, constants: Vector, delta: Vector, moved: Vector) -> None:
    put(moved, 0, along(triple_at(model, 0), triple_at(delta, 0), 1.0))


def _unfixed(point: Vector, covariance: Array, inliers: Array) -> tuple[str, bool] | None:
    if covariance.trace() < UNFIXED**2 * np.square(inliers[2:5].T - point).sum(1).min(initial=math.inf):
        return None
    return "The rays are nearly parallel, so they fix the point's direction but not its distance.", False


def _field_of_view(camera: Camera | None) -> float:
    """The radius that holds half of an image, on its chart. A wrong match may be anywhere in it, however close together
    the right ones are. The principal point shows the image's size, unless it is zero."""
    corner = math.hypot(*camera.K[:2, 2]) / camera.focal if camera else 1.0
    return 0.55 * (corner or USUAL_CORNER)


SPEC = ModelSpec(
    "point",
    Kernels(Solver(midpoint, 2), squared_residuals, jacobian, retract, size=3, dim=2, dof=3),
    lambda model, frame: (model.point - frame.shift[2:5]) / frame.scale[2],
    lambda vector, frame: Point(frame.shift[2:5] + frame.scale[2] * vector),
    columns=ORIGIN,
    sides=(Side(0, 2, Scaling.KEEP), Side(2, 5, Scaling.OWN)),
    residual_side=0,
    place=(2, 5),
    iterations=2000,
    unfixed=_unfixed,
    difference=difference,
)


@dataclass(frozen=True, eq=False)
class Point(Model):
    """x ~ K (R point + t) in each view. The residual is in that view's image, in pixels."""

    point: Array
    inputs, cameras = (Input("x", (2,), "pixels"),), ("poses", "cameras")
    has_many_views = True
    parameters = ("point",)

    @classmethod
    def problem(cls, *arguments: Any, **keywords: Any) -> Problem:
        if len(arguments) != 3:
            return super().problem(*arguments)  # It words the error.
        x, poses, cameras = arguments
        x, views = views_of(x, cameras, *as_poses(poses, "poses"))
        require_length(views.rotations, "poses", len(x), "x")
        return cls.pack(x, views)

    @classmethod
    def pack(cls, x: Array, views: Views) -> Problem:
        chart, sights, origins = sight_table(x, np.arange(len(x)), views)
        spec = SPEC._replace(unit=views.unit, extent=_field_of_view(next(iter(views.cameras), None)))
        return Problem(spec, {0: chart, 2: origins, ACROSS: sights})

    def residuals(self, x: Any, poses: Any, cameras: Any) -> Array:
        return super().residuals(x, poses, cameras)
