"""Arrays as OpenCV's calls take and return them."""

from collections.abc import Callable
from functools import wraps
from typing import Any, ParamSpec, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from sigmafree.checks import as_real
from sigmafree.extras import require

Arguments = ParamSpec("Arguments")
Results = TypeVar("Results", bound=tuple[Any, ...])


def as_points(values: Any, name: str, width: int = 2, homogeneous: bool = False) -> NDArray[Any]:
    points = as_real(values, name)
    if points.ndim == 3 and 1 in points.shape:
        points = points[:, 0] if points.shape[1] == 1 else points[0] if len(points) == 1 else points[..., 0]
    if not points.size:
        return np.empty((0, width))
    if homogeneous and points.shape[1:] == (3,):
        with np.errstate(all="ignore"):
            return points[:, :2] / points[:, 2:]
    if points.shape[1:] != (width,):
        raise ValueError(f"{name} must have shape (N, {width}) or (N, 1, {width}), not {np.shape(values)}")
    return points


def filled(output: Any, values: NDArray[Any]) -> NDArray[Any]:
    """OpenCV writes into an output argument only if it has exactly the right shape and type."""
    fits = isinstance(output, np.ndarray) and (output.shape, output.dtype) == (values.shape, values.dtype)
    if fits and output.flags.writeable:
        output[...] = values
        return output
    return values


def taking_umat(call: Callable[Arguments, Results]) -> Callable[Arguments, Results]:
    """As in OpenCV, if any argument is a UMat then so is every result but the first."""

    @wraps(call)
    def wrapped(*args: Any, **keywords: Any) -> Results:
        # Told by name, so that other calls need no OpenCV.
        umats = {id(value): value for value in (*args, *keywords.values()) if type(value).__name__ == "UMat"}
        if not umats:
            return call(*args, **keywords)
        cv2, arrays = require("cv2", "images"), {key: umat.get() for key, umat in umats.items()}
        owners = {id(arrays[key]): umat for key, umat in umats.items()}

        def as_umat(result: Any) -> Any:
            if result is None:
                return cv2.UMat()
            return cv2.copyTo(result, None, owners[id(result)]) if id(result) in owners else cv2.UMat(result)

        first, *others = call(
            *(arrays.get(id(value), value) for value in args),
            **{name: arrays.get(id(value), value) for name, value in keywords.items()},
        )
        return cast(Results, (first, *map(as_umat, others)))

    return wrapped
