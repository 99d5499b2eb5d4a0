"""What the models with cameras share: rays in place of pixels, estimated lenses, and gravity."""

import math
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any, ClassVar, Self, TypeAlias

import numpy as np

from sigmafree.camera import Camera, as_camera
from sigmafree.camera.charts import Directions
from sigmafree.checks import as_real, as_rows, require_length
from sigmafree.core.problem import Problem
from sigmafree.core.spec import Kernels, Solver
from sigmafree.jit.arrays import Array, Vector
from sigmafree.models.base import Model
from sigmafree.solvers.rays import CONSTANTS, EITHER_WAY, FIRST_LEVEL, FIRST_METRIC

Eye: TypeAlias = Camera | Directions
DIRECTIONS = Directions()
FOCAL_SPREAD = 0.6  # Of the log of a focal length about its guess: from an action camera to a short telephoto.
RADIAL_SPREAD = 0.2  # Of the first radial coefficient. A phone has about 0.03, and an action camera -0.3.
UNFIXED = 0.35  # The standard error of that log at which the focal length could well be half or twice as long.
PLAIN_CONSTANTS = np.zeros(CONSTANTS)
PLAIN_CONSTANTS[FIRST_METRIC:FIRST_LEVEL] = (1.0, 0.0, 1.0) * 2


def seen_rows(values: Any, name: str, camera: Any, camera_name: str) -> tuple[Array, Camera | None]:
    """Pixels and their camera; or rays, and None."""
    rows = as_rows(values, name, (2, 3) if camera is None else (2,))
    return rows, None if rows.shape[1] == 3 else as_camera(camera, camera_name)


@dataclass(frozen=True, eq=False)
class Viewing(Model):
    """A model whose first inputs are pixels, one array for each of its cameras."""

    estimated: tuple[str, ...] = field(default=(), kw_only=True, repr=False)  # The lens's parameters that were fitted.
    pose_parameters: ClassVar[tuple[str, ...]] = ("R", "t")
    estimates: ClassVar[dict[str, tuple[str, ...]]]  # What each value of `estimate` adds to them.

    @property
    def parameters(self) -> tuple[str, ...]:  # type: ignore[override]
        return self.pose_parameters + self.estimated

    @classmethod
    def problem(cls, *arguments: Any, **keywords: Any) -> Problem:
        if len(arguments) != 2 + len(cls.cameras):
            return super().problem(*arguments)  # It words the error.
        arrays, cameras = list(arguments[:2]), list(arguments[2:])
        for k, each in enumerate(cls.inputs):
            if k < len(cameras):
                arrays[k], cameras[k] = seen_rows(arrays[k], each.name, cameras[k], cls.cameras[k])
            else:
                arrays[k] = as_rows(arrays[k], each.name, each.widths)
        require_length(arrays[1], cls.inputs[1].name, len(arrays[0]), cls.inputs[0].name)
        if (cameras[0] is None) != (cameras[-1] is None):
            raise ValueError("camera1 and camera2 must both be cameras, or both None for rays")
        if (estimate := keywords.get("estimate")) is not None:
            if not isinstance(estimate, str) or estimate not in cls.estimates:
                raise ValueError(f"estimate must be {' or '.join(map(repr, cls.estimates))}, not {estimate!r}")
            if any(camera is None or camera.wide for camera in cameras):
                raise ValueError("estimate needs pinhole, radial or opencv cameras as its guess")
        return cls.pack(*arrays, *cameras, **keywords)

    @classmethod
    def field_names(cls, required: bool = False) -> list[str]:
        return [name for name in super().field_names(required) if name != "estimated"]

    def to_dict(self) -> dict[str, Any]:
        """An estimated parameter stands by its name."""
        values = super().to_dict()
        return values | {name: getattr(self, name) for name in values.pop("estimated")}

    @classmethod
    def from_dict(cls, values: dict[str, Any]) -> Self:
        estimated = (names for names in cls.estimates.values() if values.keys() >= set(names))
        return replace(super().from_dict(values), estimated=max(estimated, key=len, default=()))


def focal_of(camera: Camera | None) -> float:
    return math.nan if camera is None else camera.focal


def log_zoom(camera: Camera | None, guess: Any) -> float:
    """For a model that the caller gives, whose camera may be missing."""
    return 0.0 if camera is None else math.log(camera.focal / guess.focal)


def zoomed(guess: Any, log_factor: float) -> Camera:
    """A wild hypothesis must still decode, for the caller's `accept`."""
    return guess.zoomed(math.exp(min(max(log_factor, -30.0), 30.0)))


@cache
def with_priors(kernels: Kernels, solver: Solver, spreads: tuple[float, ...]) -> Kernels:
    """The kernels with another solver, and with one more direction for each of the lens's parameters."""
    components, directions = kernels.written or (kernels.dim, kernels.dof)
    return kernels._replace(
        solver=solver,
        dof=kernels.dof + len(spreads),
        written=(components, directions + len(spreads)),
        free=(*range(kernels.dof), *range(directions, directions + len(spreads))),
        spreads=spreads,
    )


def unfixed_focal(count: int, cause: str, steady: float = 0.0) -> Any:
    """The test of the last `count` directions, for `ModelSpec.unfixed`. The pose is of use all the same if the standard
    error of its directions is under `steady`."""

    def doubt(vector: Vector, covariance: Array, inliers: Array) -> tuple[str, bool] | None:
        variances = covariance.diagonal()
        if variances[-count:].max() < UNFIXED**2:
            return None
        usable = bool(variances[:-count].sum() < steady**2)
        effect = "the pose holds if the guess is roughly right" if usable else "`model` rests on its guess"
        return f"The rows do not fix the focal length, as when {cause}; {effect}.", usable

    return doubt


def levelled(constants: Vector, gravity: Any, names: str, alone: bool = False) -> None:
    """Write the rotations that level each side. One vertical may come `alone`, with z its partner."""
    given = as_real(gravity, "gravity").astype(float)
    given = given.reshape(given.shape[:-1]) if given.shape[-2:] == (3, 1) else given
    if alone and given.shape == (3,):
        given, constants[EITHER_WAY] = np.array((given, (0.0, 0.0, 1.0))), 1.0
    if given.shape != (2, 3):
        raise ValueError(f"gravity must be {names}, not of shape {np.shape(gravity)}")
    lengths = [math.hypot(*vertical) for vertical in given.tolist()]
    if not all(0 < length < math.inf for length in lengths):
        raise ValueError(f"gravity must be finite and not zero, but is {np.asarray(gravity).tolist()}")
    verticals = (given / np.array(lengths)[:, None])[:: -1 if alone else 1]
    for side, (x, y, z) in enumerate(verticals.tolist()):
        # The basis of Duff et al. 2017, which has no singular direction.
        sign = math.copysign(1.0, z)
        a = -1 / (sign + z)
        rows = 1 + sign * x * x * a, sign * x * y * a, -sign * x, x * y * a, sign + y * y * a, -y, x, y, z
        constants[FIRST_LEVEL + 9 * side :][:9] = rows
