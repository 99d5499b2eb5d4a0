"""scikit-image's model classes, as models that `sigmafree.fit` accepts."""

import warnings
from functools import cache
from typing import Any, ClassVar

import numpy as np

from sigmafree.core.problem import Problem
from sigmafree.core.spec import Frame
from sigmafree.jit.arrays import Array, Vector
from sigmafree.models.catalogue import model_class
from sigmafree.models.points import across

# By class, for points in d dimensions: the rows in a sample, and the degrees of freedom.
SIZES = {
    "LineModelND": lambda d: (2, 2 * d - 2),
    "CircleModel": lambda d: (3, 3),
    "EllipseModel": lambda d: (5, 5),
    "EuclideanTransform": lambda d: (d, d * (d + 1) // 2),
    "SimilarityTransform": lambda d: (d, d * (d + 1) // 2 + 1),
    "AffineTransform": lambda d: (d + 1, d * (d + 1)),
    "ProjectiveTransform": lambda d: (d + 2, d * (d + 2)),
    "EssentialMatrixTransform": lambda d: (8, 5),
    "FundamentalMatrixTransform": lambda d: (8, 7),
    "PolynomialTransform": lambda d: (6, 12),
}
# The classes that are models of ours: its name, the dimensions that it takes, and their names for its fields.
OURS = {
    "LineModelND": ("Line", (2, 3), {"point": "origin", "direction": "direction"}),
    "CircleModel": ("Circle", (2,), {"center": "center", "radius": "radius"}),
    "EllipseModel": ("Ellipse", (2,), {"center": "center", "axes": "axis_lengths", "angle": "theta"}),
    "EuclideanTransform": ("Rigid", (2, 3), {}),
    "SimilarityTransform": ("Similarity", (2, 3), {}),
    "AffineTransform": ("Affine", (2,), {}),
    "ProjectiveTransform": ("Homography", (2,), {}),
}
MIN_WEIGHT = 0.1  # scikit-image's estimates take no weights, so rows above this share of the largest count in full.


def _recast(model: Any, kind: type) -> Any:
    twin: Any = object.__new__(kind)
    vars(twin).update(vars(model))
    return twin


def _unadapted(model: Any) -> Any:
    return _recast(model, model.original) if isinstance(model, _Adapter) else model


class _Adapter:
    original: ClassVar[Any]
    sample_size: ClassVar[int]

    @classmethod
    def from_sample(cls, *arrays: Array) -> list[Any]:
        with warnings.catch_warnings(action="ignore"):  # Degenerate samples are routine.
            try:
                model = cls.from_estimate(*map(np.array, arrays))  # type: ignore[attr-defined]
            except np.linalg.LinAlgError:
                return []
        if not model:
            return []
        return [_recast(model, cls)]  # Some of the classes build an instance of their own, whichever subclass asks.

    @classmethod
    def least_squares(cls, *arguments: Array) -> Any:
        *arrays, weights = arguments
        kept = weights > MIN_WEIGHT * weights.max()
        models = cls.from_sample(*(array[kept] for array in arrays)) if kept.sum() >= cls.sample_size else []
        return models[0] if models else None

    def residual_vectors(self: Any, *arrays: Array) -> Array:
        """scikit-image's residuals are lengths; the noise is estimated for each axis."""
        names = {base.__name__ for base in self.original.__mro__}
        if "LineModelND" in names:
            return (arrays[0] - self.origin) @ across(self.direction).T
        if names & {"ProjectiveTransform", "PolynomialTransform"}:
            return self(arrays[0]) - arrays[1]
        return self.residuals(*arrays)

    def __add__(self, other: Any) -> Any:
        """scikit-image keeps the kind of a sum only if both terms are of exactly one class."""
        return _unadapted(self) + _unadapted(other)

    def __radd__(self, other: Any) -> Any:
        return other + _unadapted(self)

    def __reduce__(self) -> tuple[Any, ...]:
        """Stored as scikit-image's own class, since this one has no importable name."""
        return object.__new__, (self.original,), vars(self)


@cache
def _adapted(original: type, dimensions: int) -> type:
    known = next((base.__name__ for base in original.__mro__ if base.__name__ in SIZES), None)
    if known is None:
        raise ValueError(f"model {original.__name__} has no minimal sample; those that do are {', '.join(SIZES)}")
    if not hasattr(original, "from_estimate"):
        raise ValueError(f"model {original.__name__} is from a scikit-image before 0.26; upgrade it")
    sample_size, dof = SIZES[known](dimensions)
    members = {"__module__": __name__, "original": original, "sample_size": sample_size, "dof": dof}
    return type(original.__name__, (_Adapter, original), members)


def adapt(original: type, *arrays: Any) -> type:
    """A subclass that can be fitted to points of as many dimensions as these arrays have; two by default."""
    shape: tuple[int, ...] = np.shape(arrays[0]) if arrays else ()
    return _adapted(original, shape[1] if len(shape) == 2 else 2)


def as_ours(original: type, *arrays: Any) -> Problem | None:
    """If it is one of scikit-image's own classes and we have its model: our kernels, and its class for the result."""
    name, widths, fields = OURS.get(original.__name__, (None, (), {}))
    ours: Any = model_class(name)
    current = original.__module__.startswith("skimage.") and hasattr(original, "from_estimate")
    if not (ours and current and arrays and np.shape(arrays[0])[1:] in zip(widths)):
        return None
    problem = ours.problem(*arrays)

    def encode(model: Any, frame: Frame) -> Vector:
        values = {mine: getattr(model, theirs) for mine, theirs in fields.items()} or ours.fields_of(model.params)
        return problem.spec.encode(ours.from_dict(values), frame)

    def decode(vector: Vector, frame: Frame) -> Any:
        model = problem.spec.decode(vector, frame)
        return original(*(getattr(model, mine) for mine in fields or ["matrix"]))

    return problem._replace(spec=problem.spec._replace(encode=encode, decode=decode, difference=None))
