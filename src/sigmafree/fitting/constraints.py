"""The caller's constraints. Every model that the search keeps, and every step that refines one, must meet them."""

import math

import numpy as np
from numba import objmode

from sigmafree.checks import as_real
from sigmafree.core.callbacks import call, handle_of
from sigmafree.core.interfaces import admits
from sigmafree.core.spec import Frame, ModelSpec, one
from sigmafree.data.working_set import Data
from sigmafree.fitting.options import Options
from sigmafree.jit.algebra import dot, triple_at
from sigmafree.jit.arrays import Vector
from sigmafree.jit.compile import callback, helper, kernel
from sigmafree.jit.pointers import address_of

# Positions in `limits`. AXIS and RADIUS hold where the model's vector has them, or -1.
AXIS, DIRECTION, COSINE, RADIUS, SMALLEST, LARGEST, HANDLE = 0, 1, 4, 5, 6, 7, 8
NARROW_CONE = math.radians(2)  # About the error of a minimal sample with noise of 1% of its size.


@helper
def _within(model: Vector, limits: Vector) -> bool:
    axis, radius = int(limits[AXIS]), int(limits[RADIUS])
    if axis >= 0 and not abs(dot(triple_at(model, axis), triple_at(limits, DIRECTION))) >= limits[COSINE]:
        return False
    return radius < 0 or bool(limits[SMALLEST] <= model[radius] <= limits[LARGEST])


@kernel
def within_limits(model: Vector, limits: Vector) -> bool:
    return _within(model, limits)


@callback
def within_limits_and_accepted(model: Vector, limits: Vector) -> bool:
    if not _within(model, limits):
        return False
    with objmode(accepted="boolean"):
        accepted = call(limits[HANDLE], "accepts", model)
    return accepted


def _cone(spec: ModelSpec, options: Options) -> list[float]:
    if options.direction is None and options.max_angle is None:
        return [-1, 0, 0, 0, 0]
    if spec.axis is None:
        raise ValueError(f"direction and max_angle apply to planes and shapes with an axis, not to {one(spec.noun)}")
    if options.direction is None or options.max_angle is None or not 0 < options.max_angle <= 90:
        raise ValueError("give both direction and max_angle, in degrees above 0 and at most 90")
    direction, dim = as_real(options.direction, "direction").astype(float), spec.sides[0].stop
    if direction.shape != (dim,) or not 0 < math.hypot(*direction) < math.inf:
        raise ValueError(f"direction must be {dim} finite numbers, not all zero, but is {direction.tolist()}")
    unit = direction / math.hypot(*direction)
    return [spec.axis, *unit, *[0.0] * (3 - dim), math.cos(math.radians(options.max_angle))]


def _range(spec: ModelSpec, frame: Frame, options: Options) -> list[float]:
    if options.radius is None:
        return [-1, 0, 0]
    if spec.radius is None:
        raise ValueError(f"radius applies to circles, ellipses, spheres, cylinders and tori, not to {one(spec.noun)}")
    radius = as_real(options.radius, "radius")
    if radius.shape != (2,) or not 0 <= radius[0] < radius[1]:
        raise ValueError(f"radius must be a range (smallest, largest) from 0 up, not {options.radius!r}")
    return [spec.radius, *(radius / frame.unit)]


class Constraints:
    def __init__(self, spec: ModelSpec, frame: Frame, options: Options) -> None:
        self.decode, self.frame = spec.decode, frame
        self.tests = [test for test in (spec.validity, options.accept) if test is not None]
        self.limits = np.array([*_cone(spec, options), *_range(spec, frame, options), handle_of(self)], float)

    def accepts(self, vector: Vector) -> bool:
        return all(test(self.decode(vector, self.frame)) for test in self.tests)


def constrained(data: Data, options: Options) -> Data:
    unlimited = options.direction is None and options.max_angle is None and options.radius is None
    if unlimited and options.accept is None and data.spec.validity is None:
        return data
    constraints = Constraints(data.spec, data.frame, options)
    test = address_of(within_limits_and_accepted if constraints.tests else within_limits, admits)
    return data._replace(
        geometry=data.geometry._replace(admits=test, limits=constraints.limits), constraints=constraints
    )


def allows(data: Data, vector: Vector) -> bool:
    constraints = data.constraints
    return constraints is None or (within_limits.run(vector, constraints.limits) and constraints.accepts(vector))


def with_wider_cone(data: Data) -> Data | None:
    """For a cone so narrow that few minimal samples lie within it, though the structure does."""
    limits = data.geometry.limits.copy()
    if not len(limits) or limits[AXIS] < 0 or limits[COSINE] <= math.cos(NARROW_CONE):
        return None
    limits[COSINE] = math.cos(NARROW_CONE)
    return data._replace(geometry=data.geometry._replace(limits=limits))


def into_cone(data: Data, vector: Vector) -> Vector:
    """The model with its direction turned, if need be, to just within the cone."""
    limits, vector = data.geometry.limits, vector.copy()
    own, wanted = vector[int(limits[AXIS]) :][:3], limits[DIRECTION : DIRECTION + 3]
    along = (own @ wanted) * wanted
    if abs(own @ wanted) < limits[COSINE]:
        own[:] = along + (own - along) * 0.9 * math.sqrt(1 - limits[COSINE] ** 2) / np.linalg.norm(own - along)
        own /= np.linalg.norm(own)
    return vector
