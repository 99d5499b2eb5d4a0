"""What the models of matches between two images share: x1 and x2 in the first four columns."""

from typing import Any

import numpy as np

from sigmafree.core.spec import Frame, Kernels, ModelSpec, Scaling, Side
from sigmafree.jit.arrays import Array
from sigmafree.models.base import difference


def match_spec(noun: str, kernels: Kernels, encode: Any, decode: Any, scaling: Scaling, **facts: Any) -> ModelSpec:
    sides, second = (Side(0, 2, scaling), Side(2, 4, scaling)), np.array([0, 0, 1, 1, 0, 0, 0, 1, 1, 1])
    return ModelSpec(
        noun,
        kernels,
        encode,
        decode,
        4,
        sides,
        oriented=True,
        second=second,
        coherent=np.arange(4),
        difference=difference,
        **facts,
    )


def into_frame(frame: Frame, first: int) -> Array:
    """The 3 x 3 matrix that normalises the image point in two columns."""
    x, y, scale = frame.shift.item(first), frame.shift.item(first + 1), frame.scale.item(first)
    return np.array((1 / scale, 0.0, -x / scale, 0.0, 1 / scale, -y / scale, 0.0, 0.0, 1.0)).reshape(3, 3)


def out_of_frame(frame: Frame, first: int) -> Array:
    x, y, scale = frame.shift.item(first), frame.shift.item(first + 1), frame.scale.item(first)
    return np.array((scale, 0.0, x, 0.0, scale, y, 0.0, 0.0, 1.0)).reshape(3, 3)
