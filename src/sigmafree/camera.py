"""Cameras: pinhole, with OpenCV's or a fisheye's distortion."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from sigmafree.checks import as_real, as_rows
from sigmafree.jit.arrays import Array

# Each model's numbers of coefficients, in OpenCV's order. Radial ones are k1, k2 and k3.
MODELS = {"pinhole": (0,), "radial": (1, 2, 3), "opencv": (0, 4, 5, 8, 12, 14), "fisheye": (0, 1, 2, 3, 4)}
# COLMAP's models, as our model, the number of focal lengths and the number of coefficients.
COLMAP_MODELS = {
    "SIMPLE_PINHOLE": ("pinhole", 1, 0),
    "PINHOLE": ("pinhole", 2, 0),
    "SIMPLE_RADIAL": ("radial", 1, 1),
    "RADIAL": ("radial", 1, 2),
    "OPENCV": ("opencv", 2, 4),
    "FULL_OPENCV": ("opencv", 2, 8),
    "SIMPLE_RADIAL_FISHEYE": ("fisheye", 1, 1),
    "RADIAL_FISHEYE": ("fisheye", 1, 2),
    "OPENCV_FISHEYE": ("fisheye", 2, 4),
}
NEWTON_STEPS, INVERTED = 30, 1e-12
ROUNDING = 1e-6  # What single precision leaves of a zero in K, beside the diagonal entry of its row.


def _intrinsics(K: ArrayLike) -> Array:
    """K with a last row of exactly (0, 0, 1). One from a decomposition has any scale, and inexact zeros."""
    given = np.asarray(as_real(K, "K"), float)
    if given.shape != (3, 3):
        raise ValueError(f"K must have shape (3, 3), not {given.shape}")
    scale = given.item(8) or math.nan
    fx, skew, cx, below, fy, cy, left, right, _ = (entry / scale for entry in given.ravel().tolist())
    upper = abs(below) <= ROUNDING * fy and abs(left) + abs(right) <= ROUNDING
    if not (upper and fx > 0 and fy > 0 and math.isfinite(fx + fy + cx + cy + skew)):
        raise ValueError(f"K must be [[fx, s, cx], [0, fy, cy], [0, 0, 1]] with fx, fy > 0, not {given.tolist()}")
    return np.array([[fx, skew, cx], [0, fy, cy], [0, 0, 1]])


@dataclass(frozen=True, eq=False, init=False)
class Camera:
    """An intrinsic matrix and a lens.

    Parameters
    ----------
    K
        The 3 x 3 intrinsic matrix, at any scale: it is divided by its last entry. For a resized image, scale only
        its first two rows.
    distortion
        Coefficients in OpenCV's order: (k1, k2, p1, p2[, k3[, k4, k5, k6[, s1, s2, s3, s4]]]) for "opencv", up to
        (k1, k2, k3) for "radial", and up to (k1, k2, k3, k4) for "fisheye".
    model
        "pinhole", "radial", "opencv" or "fisheye".
    """

    K: Array
    distortion: tuple[float, ...]
    model: str

    def __init__(self, K: ArrayLike, distortion: ArrayLike | None = None, model: str = "opencv") -> None:
        matrix = _intrinsics(K)
        if model not in MODELS:
            raise ValueError(f"unknown camera model {model!r}; the known ones are {', '.join(MODELS)}")
        values = () if distortion is None else tuple(as_real(distortion, "distortion").astype(float).ravel().tolist())
        if len(values) not in MODELS[model] or not math.isfinite(sum(values)):
            raise ValueError(f"distortion must be finite, with a length in {MODELS[model]} for {model}, not {values}")
        if any(values[12:]):
            raise ValueError("distortion has a tilted sensor (its last two values), which is not supported")
        self.__dict__.update(K=matrix, distortion=values, model=model if values or model == "fisheye" else "pinhole")

    @classmethod
    def from_colmap(cls, camera: Any) -> "Camera":
        """From a pycolmap camera, or a dict with its `model` and `params`."""
        try:
            kind, values = (
                (camera["model"], camera["params"]) if isinstance(camera, Mapping) else (camera.model, camera.params)
            )
        except (KeyError, AttributeError) as cause:
            raise ValueError("a COLMAP camera needs a model and params") from cause
        name, params = getattr(kind, "name", kind), as_real(values, "params").ravel()
        if name not in COLMAP_MODELS:
            raise ValueError(f"unknown camera model {name!r}; the known ones are {', '.join(COLMAP_MODELS)}")
        model, focals, coefficients = COLMAP_MODELS[name]
        if len(params) != focals + 2 + coefficients:
            raise ValueError(f"params must have {focals + 2 + coefficients} values for {name}, not {len(params)}")
        K = [[params[0], 0, params[focals]], [0, params[focals - 1], params[focals + 1]], [0, 0, 1]]
        return cls(K, params[focals + 2 :], model)

    @property
    def distorts(self) -> bool:
        return self.model == "fisheye" or any(self.distortion)

    def _distort(self, x: Array, y: Array) -> tuple[Array, Array]:
        """Also takes complex numbers, which is how its derivatives are found."""
        k, r2 = self.distortion + (0.0,) * 12, x * x + y * y
        if self.model == "fisheye":
            r = np.sqrt(r2 + 1e-30)
            angle = np.arctan(r)
            a2 = angle * angle
            factor = angle / r * (1 + a2 * (k[0] + a2 * (k[1] + a2 * (k[2] + a2 * k[3]))))
            return x * factor, y * factor
        k1, k2, p1, p2, k3, k4, k5, k6, s1, s2, s3, s4 = (k if self.model != "radial" else (*k[:2], 0, 0, *k[2:]))[:12]
        factor = (1 + r2 * (k1 + r2 * (k2 + r2 * k3))) / (1 + r2 * (k4 + r2 * (k5 + r2 * k6)))
        return (
            x * factor + 2 * p1 * x * y + p2 * (r2 + 2 * x * x) + r2 * (s1 + r2 * s2),
            y * factor + 2 * p2 * x * y + p1 * (r2 + 2 * y * y) + r2 * (s3 + r2 * s4),
        )

    def _linearised(self, x: Array, y: Array) -> tuple[Array, ...]:
        """The distorted point (u, v), then du/dx, du/dy, dv/dx and dv/dy, by a complex step."""
        tiny = 1e-40
        (u, v), (u_y, v_y) = self._distort(x + tiny * 1j, y), self._distort(x, y + tiny * 1j)
        return u.real, v.real, u.imag / tiny, u_y.imag / tiny, v.imag / tiny, v_y.imag / tiny

    @np.errstate(all="ignore")
    def project(self, points: ArrayLike) -> Array:
        """Pixels from (N, 3) points in the camera's frame. Points behind it give NaN."""
        x, y, z = as_rows(points, "points", (3,)).T
        z = np.where(z > 0, z, np.nan).astype(float)
        return np.column_stack(self._distort(x / z, y / z)) @ self.K[:2, :2].T + self.K[:2, 2]

    @np.errstate(all="ignore")
    def normalise(self, pixels: ArrayLike) -> Array:
        """The (x, y) of the rays (x, y, 1) through (N, 2) pixels. Pixels that no forward ray reaches give NaN."""
        fx, skew, cx, _, fy, cy = self.K[:2].ravel().tolist()
        rays = np.array(as_rows(pixels, "pixels", (2,)).T, float, order="C")
        x, y = rays
        y -= cy
        y /= fy
        x -= cx + skew * y if skew else cx
        x /= fx
        if self.distorts:
            self._undistort(x, y)
        return rays.T

    def _undistort(self, x: Array, y: Array) -> None:
        """Newton's method, in place, from the centre's side of the lens's first fold."""
        wanted_u, wanted_v = x.copy(), y.copy()
        pending = np.flatnonzero(np.isfinite(x + y))
        for _ in range(NEWTON_STEPS):
            u, v, a, b, c, d = self._linearised(x[pending], y[pending])
            du, dv, determinant = wanted_u[pending] - u, wanted_v[pending] - v, a * d - b * c
            folded = (determinant <= 0) | (a + d <= 0)
            x[pending] += np.where(folded, -0.3 * x[pending], (d * du - b * dv) / determinant)
            y[pending] += np.where(folded, -0.3 * y[pending], (a * dv - c * du) / determinant)
            pending = pending[folded | ~(np.abs(du) + np.abs(dv) < INVERTED)]
            if not len(pending):
                return
        x[pending] = y[pending] = np.nan

    def pixel_metric(self, rays: Array) -> tuple[Any, Any, Any]:
        """(a, b, c) such that a small step (x, y) of a ray spans |(a x + b y, c y)| pixels. Numbers, for a pinhole."""
        fx, skew, _, _, fy, _ = self.K[:2].ravel().tolist()
        if not self.distorts:
            return fx, skew, fy
        with np.errstate(all="ignore"):
            _, _, ux, uy, vx, vy = self._linearised(*rays.T)
            ux, uy, vx, vy = fx * ux + skew * vx, fx * uy + skew * vy, fy * vx, fy * vy
            a = np.hypot(ux, vx)
            return a, (ux * uy + vx * vy) / a, (ux * vy - uy * vx) / a

    def to_dict(self) -> dict[str, Any]:
        return {"K": self.K.tolist(), "distortion": list(self.distortion), "model": self.model}


def as_camera(camera: Any, name: str) -> Camera:
    if isinstance(camera, Camera):
        return camera
    if camera is None:
        raise ValueError(f"{name} is needed: a 3 x 3 K, a Camera, or a COLMAP camera")
    try:
        if isinstance(camera, Mapping) and "K" in camera:
            return Camera(**camera)
        return (
            Camera.from_colmap(camera) if isinstance(camera, Mapping) or hasattr(camera, "params") else Camera(camera)
        )
    except (ValueError, TypeError) as cause:
        raise ValueError(f"{name}: {cause}") from cause
