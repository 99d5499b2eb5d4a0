"""Where each kind of lens puts a point (x, y, z), before K. The formulas take complex numbers too, for derivatives."""

import math
from collections.abc import Callable
from itertools import dropwhile
from typing import NamedTuple, TypeAlias

import numpy as np

from sigmafree.jit.arrays import Array

Pair: TypeAlias = tuple[Array, Array]
Coefficients: TypeAlias = tuple[float, ...]


def _angle(y: Array, x: Array) -> Array:
    """arctan2, with a complex step carried through it."""
    angle = np.arctan2(y.real, x.real)
    return angle + 1j * (x.real * y.imag - y.real * x.imag) / (x * x + y * y).real if np.iscomplexobj(x + y) else angle


def _positive(values: Array) -> Array:
    return np.where(values.real > 0, values, np.nan)


def _series(r2: Array, k: Coefficients) -> Array | float:
    """1 + k[0] r2 + k[1] r2^2 ..."""
    total: Array | float = 0.0
    for coefficient in dropwhile(lambda value: not value, reversed(k)):
        total = (total + coefficient) * r2
    return 1 + total


def _decentred(x: Array, y: Array, factor: Array | float, p: Coefficients, s: Coefficients) -> Pair:
    """Brown's tangential terms and a thin prism's, beside a radial `factor`."""
    if not any(p + s):
        return x * factor, y * factor
    r2 = x * x + y * y
    return (
        x * factor + 2 * p[0] * x * y + p[1] * (r2 + 2 * x * x) + r2 * (s[0] + r2 * s[1]),
        y * factor + 2 * p[1] * x * y + p[0] * (r2 + 2 * y * y) + r2 * (s[2] + r2 * s[3]),
    )


def _opencv(x: Array, y: Array, z: Array, k: Coefficients) -> Pair:
    x, y = x / _positive(z), y / z
    r2 = x * x + y * y
    return _decentred(x, y, _series(r2, (k[0], k[1], k[4])) / _series(r2, k[5:8]), k[2:4], k[8:12])


def _radial(x: Array, y: Array, z: Array, k: Coefficients) -> Pair:
    return _opencv(x, y, z, (*k[:2], 0.0, 0.0, *k[2:]))


def _fisheye(x: Array, y: Array, z: Array, k: Coefficients) -> Pair:
    """Kannala and Brandt 2006."""
    r = np.sqrt(x * x + y * y + 1e-30 * z * z)
    angle = _angle(r, z)
    factor = angle / r * _series(angle * angle, k)
    return x * factor, y * factor


def _thin_prism_fisheye(x: Array, y: Array, z: Array, k: Coefficients) -> Pair:
    x, y = _fisheye(x, y, z, ())
    return _decentred(x, y, _series(x * x + y * y, k[:2] + k[4:6]), k[2:4], (k[6], 0.0, k[7], 0.0))


def _rad_tan_thin_prism_fisheye(x: Array, y: Array, z: Array, k: Coefficients) -> Pair:
    return _decentred(*_fisheye(x, y, z, k[:6]), 1.0, (k[7], k[6]), k[8:12])


def _fov(x: Array, y: Array, z: Array, k: Coefficients) -> Pair:
    """Devernay and Faugeras 2001."""
    stretch = 2 * math.tan(k[0] / 2)
    u, v = _fisheye(stretch * x, stretch * y, z, ())
    return u / k[0], v / k[0]


def _division(x: Array, y: Array, z: Array, k: Coefficients) -> Pair:
    """Fitzgibbon 2001: the image point p has the ray (p, 1 + k |p|^2)."""
    depth = _positive(z + np.sqrt(_positive(z * z - 4 * k[0] * (x * x + y * y)))) / 2
    return x / depth, y / depth


def _eucm(x: Array, y: Array, z: Array, k: Coefficients) -> Pair:
    """The enhanced unified model of Khomutenko, Garcia and Martinet 2016."""
    depth = _positive(k[0] * np.sqrt(k[1] * (x * x + y * y) + z * z) + (1 - k[0]) * z)
    return x / depth, y / depth


def _equirectangular(x: Array, y: Array, z: Array, k: Coefficients) -> Pair:
    """Longitude and latitude."""
    return _angle(x, z), _angle(y, np.sqrt(x * x + z * z))


class Lens(NamedTuple):
    image: Callable[[Array, Array, Array, Coefficients], Pair]  # It gets zeros for the coefficients not given.
    counts: tuple[int, ...]  # How many coefficients it may have.
    curved: bool = False  # Whether it differs from a pinhole even when they are zero.
    # For a lens that sees under 180 degrees: the power of the focal length that each coefficient grows with, if the
    # distortion is to stay the same in pixels.
    powers: tuple[int, ...] | None = None


LENSES = {
    "pinhole": Lens(_opencv, (0,), powers=()),
    "radial": Lens(_radial, (1, 2, 3), powers=(2, 4, 6)),
    "opencv": Lens(_opencv, (0, 4, 5, 8, 12, 14), powers=(2, 4, 1, 1, 6, 2, 4, 6, 1, 3, 1, 3, 0, 0)),
    "fisheye": Lens(_fisheye, (0, 1, 2, 3, 4), True),
    "thin_prism_fisheye": Lens(_thin_prism_fisheye, (8,), True),
    "rad_tan_thin_prism_fisheye": Lens(_rad_tan_thin_prism_fisheye, (12,), True),
    "fov": Lens(_fov, (1,)),
    "division": Lens(_division, (1,)),
    "eucm": Lens(_eucm, (2,)),
    "equirectangular": Lens(_equirectangular, (0,), True),
}
# COLMAP's models, as our lens, the number of focal lengths and the number of coefficients.
COLMAP_MODELS = {
    "SIMPLE_PINHOLE": ("pinhole", 1, 0),
    "PINHOLE": ("pinhole", 2, 0),
    "SIMPLE_RADIAL": ("radial", 1, 1),
    "RADIAL": ("radial", 1, 2),
    "OPENCV": ("opencv", 2, 4),
    "FULL_OPENCV": ("opencv", 2, 8),
    "SIMPLE_FISHEYE": ("fisheye", 1, 0),
    "FISHEYE": ("fisheye", 2, 0),
    "SIMPLE_RADIAL_FISHEYE": ("fisheye", 1, 1),
    "RADIAL_FISHEYE": ("fisheye", 1, 2),
    "OPENCV_FISHEYE": ("fisheye", 2, 4),
    "THIN_PRISM_FISHEYE": ("thin_prism_fisheye", 2, 8),
    "RAD_TAN_THIN_PRISM_FISHEYE": ("rad_tan_thin_prism_fisheye", 2, 12),
    "FOV": ("fov", 2, 1),
    "SIMPLE_DIVISION": ("division", 1, 1),
    "DIVISION": ("division", 2, 1),
    "EUCM": ("eucm", 2, 2),
    "EQUIRECTANGULAR": ("equirectangular", 0, 0),  # Its two params are the image's size.
}
