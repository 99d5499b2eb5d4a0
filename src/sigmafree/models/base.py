"""What every model declares, and what every fitted one can do."""

from abc import ABC, abstractmethod
from dataclasses import MISSING, fields
from typing import Any, ClassVar, Literal, NamedTuple, Self

import numpy as np

from sigmafree.camera import as_camera
from sigmafree.checks import as_real, as_rows, require_length
from sigmafree.core.problem import Problem
from sigmafree.jit.arrays import Array
from sigmafree.models.extent import Extent


class Input(NamedTuple):
    """An array with a row for each observation."""

    name: str
    widths: tuple[int, ...] | None  # The numbers of columns that it may have; None for any.
    role: Literal["points", "pixels", "normals", "features", "response", "index"]
    optional: bool = False


# The usual names of columns in a file, in order of preference.
SOLID_HEADERS, FLAT_HEADERS = ("x y z", "points"), ("x y", "points")
MATCH_HEADERS = "x1 y1 x2 y2", "u1 v1 u2 v2", "x1 x2"
MATCHES = Input("x1", (2,), "pixels"), Input("x2", (2,), "pixels")


class Model(ABC):
    """A frozen dataclass, in the caller's units. Its class declares what a fit takes, in this order."""

    inputs: ClassVar[tuple[Input, ...]]
    cameras: ClassVar[tuple[str, ...]] = ()  # They are fields of the model too.
    has_many_views: ClassVar[bool] = False  # Whether each of those is a list, of cameras or of poses.
    keywords: ClassVar[tuple[str, ...]] = ()
    headers: ClassVar[tuple[str, ...]] = ()
    parameters: ClassVar[tuple[str, ...]]  # The fields that `covariance` covers, in its order.

    @classmethod
    @abstractmethod
    def pack(cls, *arguments: Any, **keywords: Any) -> Problem:
        """The kernels and the table for checked inputs and cameras."""

    @classmethod
    def problem(cls, *arguments: Any, **keywords: Any) -> Problem:
        """Check the arguments of a fit, and pack them."""
        inputs = cls.inputs
        if inputs[-1].optional and (len(arguments) < len(inputs) or arguments[len(inputs) - 1] is None):
            inputs, arguments = inputs[:-1], arguments[: len(inputs) - 1] + arguments[len(inputs) :]
        if len(arguments) != len(inputs) + len(cls.cameras):
            names = ", ".join([*(each.name for each in cls.inputs), *cls.cameras])
            raise TypeError(f"{cls.__name__} takes {names}; the arguments given are {len(arguments)}")
        packed: list[Any] = []
        for (name, widths, _, _), array in zip(inputs, arguments, strict=False):
            packed.append(rows := as_rows(array, name, widths))
            require_length(rows, name, len(packed[0]), inputs[0].name)
        if cls.cameras:
            packed += map(as_camera, arguments[len(inputs) :], cls.cameras)
        return cls.pack(*packed, **keywords)

    def residuals(self, *arrays: Any) -> Array:
        """The distance of each row from the model. Its own cameras see them, unless others follow the arrays."""
        cameras = [getattr(self, name) for name in self.cameras[max(len(arrays) - len(self.inputs), 0) :]]
        problem = self.problem(*arrays, *cameras)
        frame = problem.identity_frame()
        return problem.distances(problem.spec.encode(self, frame), frame, problem.table())

    def outline(self, inliers: Array) -> list[Array]:
        """For plots: curves that trace a shape as far as its inliers reach."""
        return []

    def extent(self, inliers: Array) -> Extent:
        """For a shape: where its inliers lie."""
        return Extent(inliers[self.residuals(inliers).argmin()].astype(float))

    def pixel_fundamental(self) -> Array | None:
        """For plots: the fundamental matrix, if the model has straight epipolar lines."""
        return None

    def offsets_from(self, other: "Model") -> dict[str, Array]:
        """How each parameter differs from that of a nearby model. A rotation differs by a rotation vector."""
        offsets = {}
        for name in self.parameters:
            mine, theirs = getattr(self, name), getattr(other, name)
            if name == "R":
                turn = (mine @ theirs.T - theirs @ mine.T) / 2
                offsets[name] = turn[(2, 0, 1), (1, 2, 0)] if len(turn) == 3 else turn[1, 0]
            else:
                offsets[name] = np.subtract(mine, theirs)
        return offsets

    def to_dict(self) -> dict[str, Any]:
        values = {field.name: getattr(self, field.name) for field in fields(self)}  # type: ignore[arg-type]
        return {
            name: value.to_dict() if hasattr(value, "to_dict") else np.asarray(value).tolist()
            for name, value in values.items()
        }

    @classmethod
    def field_names(cls, required: bool = False) -> list[str]:
        """Of all the fields but the cameras, or only of those with no default."""
        own = [field for field in fields(cls) if field.name not in cls.cameras]  # type: ignore[arg-type]
        return [field.name for field in own if not required or field.default is MISSING]

    @classmethod
    def fields_of(cls, matrix: Any) -> dict[str, Any]:
        """From the matrix by which the model is usually written: its own, or [R | t] with or without a last row."""
        matrix = as_real(matrix, "the matrix").astype(float)
        names = cls.field_names()
        if "t" not in names or matrix.ndim != 2:
            return {names[0]: np.r_[matrix, [[0, 0, 1]]] if matrix.shape == (2, 3) else matrix}
        dim = matrix.shape[1] - 1
        scale = np.linalg.norm(matrix[:dim, :dim]) / dim**0.5 or 1.0
        return {"R": matrix[:dim, :dim] / scale, "t": matrix[:dim, dim], "scale": scale}

    @classmethod
    def from_dict(cls, values: dict[str, Any]) -> Self:
        """The inverse of `to_dict`. Entries that are no field are ignored."""
        names = [name for name in (*cls.field_names(), *cls.cameras) if values.get(name) is not None]
        cameras = {name: as_camera(values[name], name) for name in names if name in cls.cameras}
        numbers = {name: as_real(values[name], name).astype(float) for name in names if name not in cameras}
        return cls(**cameras, **{name: value if value.ndim else float(value) for name, value in numbers.items()})


def difference(model: Model, other: Model) -> Array:
    """From one model to a nearby one, in the parameters of `covariance`."""
    return np.concatenate([np.ravel(offset) for offset in model.offsets_from(other).values()])


def leading_positive(vector: Array) -> float:
    """The sign that makes the largest entry positive, so that equal models read alike."""
    return 1.0 if max(vector.ravel().tolist(), key=abs) >= 0 else -1.0
