"""What the shapes share: points in three columns, with z = 0 for a 2D problem."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from sigmafree.core.problem import Problem
from sigmafree.core.spec import Frame, Kernels, ModelSpec, Scaling, Side
from sigmafree.jit.algebra import Triple
from sigmafree.jit.arrays import Array, Vector
from sigmafree.jit.compile import inlined
from sigmafree.models.base import Input, difference

ROUND_AREA_FACTOR = math.pi / math.sqrt(2)  # The circle within a square, over its diagonal.
SURFACE_INPUTS = Input("points", (3,), "points"), Input("normals", (3,), "normals", optional=True)


@inlined
def point_at(lanes: Any, j: int) -> Triple:
    return lanes[0, j], lanes[1, j], lanes[2, j]


def shape_spec(noun: str, kernels: Kernels, encode: Any, decode: Any, dim: int, **facts: Any) -> ModelSpec:
    sides = (Side(0, dim, Scaling.OWN),)
    return ModelSpec(noun, kernels, encode, decode, 3, sides, spatially_local=True, difference=difference, **facts)


def surface_problem(spec: ModelSpec, points: Array, normals: Array | None) -> Problem:
    return Problem(spec, {0: points}) if normals is None else Problem(spec.on_normals(), {0: points, 3: normals})


def in_three(vector: ArrayLike) -> Vector:
    return np.r_[vector, np.zeros(3 - np.size(vector))]


def to_frame(point: ArrayLike, frame: Frame) -> Vector:
    return in_three(np.subtract(point, frame.shift[: np.size(point)]) / frame.unit)


def from_frame(point: Vector, frame: Frame, dim: int) -> Array:
    return frame.shift[:dim] + frame.unit * point[:dim]


def across(direction: Array) -> Array:
    """Unit vectors that span the space across a direction."""
    return np.linalg.svd(direction[None])[2][1:]


def ring(center: Array, radius: float, axes: Array) -> Array:
    turn = np.linspace(0, 2 * np.pi, 121)[:, None]
    return center + radius * (np.cos(turn) * axes[0] + np.sin(turn) * axes[1])
