"""Checks of the caller's arguments. Each error names the argument."""

import math
from numbers import Integral, Real
from typing import Any

import numpy as np

from sigmafree.jit.arrays import Array


def as_real(values: Any, name: str) -> Array:
    """An array of real numbers, copied only if it must be. Masked entries become NaN."""
    try:
        if isinstance(values, np.ma.MaskedArray):
            values = np.ma.filled(values.astype(float), np.nan)
        array = np.asarray(values.detach() if hasattr(values, "detach") else values)
        if array.dtype == object:
            array = values.to_numpy(float, na_value=np.nan) if hasattr(values, "to_numpy") else array.astype(float)
    except (TypeError, ValueError, OverflowError) as cause:
        raise ValueError(f"{name} must be an array of real numbers: {cause}") from cause
    if array.dtype.kind not in "fiub":
        raise ValueError(f"{name} must hold real numbers, not {array.dtype}")
    return array


def as_rows(values: Any, name: str, widths: tuple[int, ...] | None) -> Array:
    """An (N, width) array. Any width will do if `widths` is None; a flat array is one column."""
    array = as_real(values, name)
    if array.ndim == 3 and array.shape[1] == 1:
        array = array[:, 0]
    elif array.ndim == 1 and (widths is None or 1 in widths):
        array = array[:, None]
    elif array.shape == (0,) and widths:
        array = array.reshape(0, widths[0])
    if array.ndim != 2 or (widths is not None and array.shape[1] not in widths):
        wanted = " or ".join("(N,)" if width == 1 else f"(N, {width})" for width in widths or ()) or "(N, columns)"
        raise ValueError(f"{name} must have shape {wanted}, not {array.shape}")
    return array


def require_length(array: Array, name: str, length: int, other: str) -> None:
    if len(array) != length:
        raise ValueError(f"{name} has {len(array)} rows, but {other} has {length}")


def require_positive(value: Any, name: str) -> None:
    if not isinstance(value, Real) or not 0 < float(value) < math.inf:
        raise ValueError(f"{name} must be a positive, finite number, not {value!r}")


def require_count(value: Any, name: str) -> None:
    if not isinstance(value, Integral) or int(value) < 0:
        raise ValueError(f"{name} must be a whole number from 0 up, not {value!r}")
