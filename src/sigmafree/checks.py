"""Checks of the caller's arguments. Each error names the argument."""

import math
from decimal import Decimal
from numbers import Integral, Real
from typing import Any

import numpy as np

from sigmafree.jit.arrays import Array

ROUNDED = 0.02  # How far a length of 1 may be off in a matrix that was typed with two decimals.


def as_real(values: Any, name: str) -> Array:
    """An array of real numbers, copied only if it must be. Masked entries become NaN."""
    if type(values) is np.ndarray and values.dtype.kind == "f":
        return values
    try:
        if isinstance(values, np.ma.MaskedArray):
            values = np.ma.filled(values.astype(float), np.nan)
        if hasattr(values, "detach"):  # A tensor. NumPy has none of its floats that are narrower than float32.
            narrow = values.is_floating_point() and values.element_size() < 4
            values = (values.detach().float() if narrow else values.detach()).cpu()
        array = np.asarray(values)
        if array.dtype == object:
            array = values.to_numpy(float, na_value=np.nan) if hasattr(values, "to_numpy") else array.astype(float)
    except (TypeError, ValueError, OverflowError, NotImplementedError) as cause:
        raise ValueError(f"{name} must be an array of real numbers: {cause}") from cause
    if array.dtype.kind not in "fiub":
        cure = '; give times as numbers, such as (t - t[0]) / np.timedelta64(1, "D")' * (array.dtype.kind in "MmU")
        raise ValueError(f"{name} must hold real numbers, not {array.dtype}{cure}")
    return array


def as_rows(values: Any, name: str, widths: tuple[int, ...] | None) -> Array:
    """An (N, width) array. Any width will do if `widths` is None; a flat array is one column."""
    array = as_real(values, name)
    if array.ndim == 3 and array.shape[1] == 1:
        array = array[:, 0]
    elif array.ndim == 3 and len(array) == 1:  # A batch of one.
        array = array[0]
    elif widths == (1,) and array.ndim == 2 and len(array) == 1:
        array = array.T
    elif array.ndim == 1 and (widths is None or 1 in widths):
        array = array[:, None]
    elif array.shape == (0,) and widths:
        array = array.reshape(0, widths[0])
    if array.ndim != 2 or (widths is not None and array.shape[1] not in widths):
        wanted = " or ".join("(N,)" if width == 1 else f"(N, {width})" for width in widths or ()) or "(N, columns)"
        raise ValueError(f"{name} must have shape {wanted}, not {array.shape}")
    return array


def as_number(value: Any, name: str) -> Any:
    """A Python int or float, from any real scalar."""
    if type(value) in (int, float):
        return value
    if isinstance(value, Integral):
        return int(value)
    if isinstance(value, Real | Decimal):
        return float(value)
    if getattr(value, "ndim", None) != 0:
        raise ValueError(f"{name} must be a number, not {value!r}")
    return as_real(value, name).item()


def require_length(array: Array, name: str, length: int, other: str) -> None:
    if len(array) != length:
        raise ValueError(f"{name} has {len(array)} rows, but {other} has {length}")


def require_positive(value: Any, name: str) -> None:
    if not isinstance(value, Real) or not 0 < float(value) < math.inf:
        raise ValueError(f"{name} must be a positive, finite number, not {value!r}")


def as_positive(value: Any, name: str) -> float:
    require_positive(number := as_number(value, name), name)
    return float(number)


def require_count(value: Any, name: str) -> None:
    if not isinstance(value, Integral) or int(value) < 0:
        raise ValueError(f"{name} must be a whole number from 0 up, not {value!r}")


def as_count(value: Any, name: str) -> int:
    """From any real scalar that is whole, such as 1e4."""
    number = as_number(value, name)
    require_count(int(number) if isinstance(number, float) and number.is_integer() else number, name)
    return int(number)
