"""Cameras: an intrinsic matrix and a lens."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from sigmafree.camera.charts import chart_of, ray_of, unit_rays
from sigmafree.camera.lenses import COLMAP_MODELS, LENSES
from sigmafree.checks import as_positive, as_real, as_rows
from sigmafree.jit.arrays import Array

USUAL_FOCAL = 1.2  # Times the longer side of the image: a view of 45 degrees.
NEWTON_STEPS, INVERTED = 30, 1e-12
ROUNDING = 1e-6  # What single precision leaves of a zero in K, beside the diagonal entry of its row.


def _intrinsics(K: ArrayLike) -> Array:
    """K with a last row of exactly (0, 0, 1). One from a decomposition has any scale, and inexact zeros."""
    given = np.asarray(as_real(K, "K"), float)
    if given.shape != (3, 3):
        raise ValueError(f"K must have shape (3, 3), not {given.shape}")
    scale = given.item(8) or math.nan
    fx, skew, cx, below, fy, cy, left, right, _ = [entry / scale for entry in given.ravel().tolist()]
    upper = abs(below) <= ROUNDING * fy and abs(left) + abs(right) <= ROUNDING
    if not (upper and fx > 0 and fy > 0 and math.isfinite(fx + fy + cx + cy + skew)):
        raise ValueError(f"K must be [[fx, s, cx], [0, fy, cy], [0, 0, 1]] with fx, fy > 0, not {given.tolist()}")
    return np.array((fx, skew, cx, 0.0, fy, cy, 0.0, 0.0, 1.0)).reshape(3, 3)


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
        "pinhole", "radial", "opencv" or "fisheye"; or, with the coefficients of COLMAP's model of that name, "fov",
        "division", "eucm", "thin_prism_fisheye", "rad_tan_thin_prism_fisheye" or "equirectangular".
    """

    K: Array
    distortion: tuple[float, ...]
    model: str

    def __init__(self, K: ArrayLike, distortion: ArrayLike | None = None, model: str = "opencv") -> None:
        matrix = _intrinsics(K)
        if model not in tuple(LENSES):
            raise ValueError(f"unknown camera model {model!r}; the known ones are {', '.join(LENSES)}")
        values = () if distortion is None else tuple(as_real(distortion, "distortion").astype(float).ravel().tolist())
        lens = LENSES[model]
        if len(values) not in lens.counts or not math.isfinite(sum(values)):
            raise ValueError(f"distortion must be finite, with a length in {lens.counts} for {model}, not {values}")
        if any(values[12:]):
            raise ValueError("distortion has a tilted sensor (its last two values), which is not supported")
        self.__dict__.update(K=matrix, distortion=values, model=model if values or lens.curved else "pinhole")

    @classmethod
    def guess(cls, width: float, height: float) -> "Camera":
        """A pinhole with a usual focal length, and its principal point in the middle of an image of this size.

        As in OpenCV and `match_images`, (0, 0) is the centre of the top left pixel.
        """
        width, height = as_positive(width, "width"), as_positive(height, "height")
        focal = USUAL_FOCAL * max(width, height)
        return cls(np.array(((focal, 0, (width - 1) / 2), (0, focal, (height - 1) / 2), (0, 0, 1))))

    @classmethod
    def from_colmap(cls, camera: Any) -> "Camera":
        """From a camera of pycolmap or PoseLib, or a dict with its `model` and `params`.

        The principal point is kept. So the pixels must be COLMAP's too, with (0.5, 0.5) the centre of the top left one.
        """
        try:
            if isinstance(camera, Mapping):
                kind, values = camera["model"], camera["params"]
            else:
                kind, values = camera.model if hasattr(camera, "model") else camera.model_name(), camera.params
        except (KeyError, AttributeError) as cause:
            raise ValueError("a COLMAP camera needs a model and params") from cause
        name, params = getattr(kind, "name", kind), as_real(values, "params").ravel()
        if name not in tuple(COLMAP_MODELS):
            raise ValueError(f"unknown camera model {name!r}; the known ones are {', '.join(COLMAP_MODELS)}")
        model, focals, coefficients = COLMAP_MODELS[name]
        if len(params) != focals + 2 + coefficients:
            raise ValueError(f"params must have {focals + 2 + coefficients} values for {name}, not {len(params)}")
        if not focals:
            params, focals = np.r_[params / (math.tau, math.pi), params / 2], 2
        K = [[params[0], 0, params[focals]], [0, params[focals - 1], params[focals + 1]], [0, 0, 1]]
        return cls(K, params[focals + 2 :], model)

    @property
    def focal(self) -> float:
        """The focal length along x, in pixels."""
        return self.K.item(0)

    @property
    def distorts(self) -> bool:
        # EUCM's second coefficient acts only through its first.
        return LENSES[self.model].curved or any(self.distortion[: 1 if self.model == "eucm" else None])

    @property
    def wide(self) -> bool:
        """Whether it is of a kind that can see 180 degrees or more."""
        return LENSES[self.model].powers is None and self.distorts

    def zoomed(self, factor: float) -> "Camera":
        """With `factor` times the focal length, and the same distortion: in pixels, unless the lens is wide."""
        powers = LENSES[self.model].powers or (0,) * len(self.distortion)
        distortion = [value * factor**power for value, power in zip(self.distortion, powers, strict=False)]
        return Camera(self.K * (factor, factor, 1), distortion, self.model)

    def _image(self, x: Array, y: Array, z: Array) -> tuple[Array, Array]:
        return LENSES[self.model if self.distorts else "pinhole"].image(
            x, y, z, self.distortion * self.distorts + (0.0,) * 12
        )

    def _linearised(self, x: Array, y: Array, curved: bool) -> tuple[Array, ...]:
        """The image (u, v) of a point on a chart, then du/dx, du/dy, dv/dx and dv/dy, by a complex step."""
        tiny = 1e-40
        u, v = self._image(*ray_of(x + tiny * 1j, y, curved))
        u_y, v_y = self._image(*ray_of(x, y + tiny * 1j, curved))
        return u.real, v.real, u.imag / tiny, u_y.imag / tiny, v.imag / tiny, v_y.imag / tiny

    @np.errstate(all="ignore")
    def project(self, points: ArrayLike) -> Array:
        """Pixels from (N, 3) points in the camera's frame. Points behind it give NaN, unless its lens sees there."""
        image = self._image(*as_rows(points, "points", (3,)).T.astype(float))
        return np.column_stack(image) @ self.K[:2, :2].T + self.K[:2, 2]

    def gaps(self, points: Array, pixels: Array) -> Array:
        """How far the pixels lie from the images of the points."""
        gaps = self.project(points) - pixels
        if self.model == "equirectangular":  # Its left edge is its right edge.
            gaps[:, 0] -= math.tau * self.focal * np.rint(gaps[:, 0] / (math.tau * self.focal))
        return np.hypot(*gaps.T)

    def normalise(self, pixels: ArrayLike) -> Array:
        """The (x, y) of the rays (x, y, 1) through (N, 2) pixels. Pixels that no forward ray reaches give NaN."""
        return self.chart(pixels, False)

    def rays(self, pixels: ArrayLike) -> Array:
        """The (N, 3) unit directions through (N, 2) pixels. Pixels that no ray reaches give NaN."""
        return unit_rays(self.chart(pixels, self.wide), self.wide)

    @np.errstate(all="ignore")
    def chart(self, pixels: ArrayLike, curved: bool) -> Array:
        """The rays through (N, 2) pixels, on the flat chart or on the curved one."""
        fx, skew, cx, _, fy, cy = self.K[:2].ravel().tolist()
        chart = np.array(as_rows(pixels, "pixels", (2,)).T, float, order="C")
        x, y = chart[0], chart[1]
        y -= cy
        y /= fy
        x -= cx + skew * y if skew else cx
        x /= fx
        if self.model == "equirectangular":
            return chart_of(np.sin(x) * np.cos(y), np.sin(y), np.cos(x) * np.cos(y), curved)
        if self.distorts:
            self._undistort(x, y)
        return chart.T if curved == self.wide else chart_of(*ray_of(x, y, self.wide), curved)

    def _undistort(self, x: Array, y: Array) -> None:
        """Newton's method, in place, from the centre's side of the lens's first fold."""
        wanted_u, wanted_v = x.copy(), y.copy()
        pending = np.flatnonzero(np.isfinite(x + y))
        for _ in range(NEWTON_STEPS):
            u, v, a, b, c, d = self._linearised(x[pending], y[pending], self.wide)
            du, dv, determinant = wanted_u[pending] - u, wanted_v[pending] - v, a * d - b * c
            folded = ~((determinant > 0) & (a + d > 0))
            x[pending] += np.where(folded, -0.3 * x[pending], (d * du - b * dv) / determinant)
            y[pending] += np.where(folded, -0.3 * y[pending], (a * dv - c * du) / determinant)
            pending = pending[folded | ~(np.abs(du) + np.abs(dv) < INVERTED)]
            if not len(pending):
                return
        x[pending] = y[pending] = np.nan

    def pixel_metric(self, chart: Array, curved: bool = False) -> tuple[Any, Any, Any]:
        """(a, b, c) such that a small step (x, y) on a chart spans |(a x + b y, c y)| pixels. Numbers, if even."""
        fx, skew, _, _, fy, _ = self.K[:2].ravel().tolist()
        if not (self.distorts or curved):
            return fx, skew, fy
        with np.errstate(all="ignore"):
            _, _, ux, uy, vx, vy = self._linearised(chart[:, 0], chart[:, 1], curved)
            ux, uy, vx, vy = fx * ux + skew * vx, fx * uy + skew * vy, fy * vx, fy * vy
            a = np.hypot(ux, vx)
            return a, (ux * uy + vx * vy) / a, (ux * vy - uy * vx) / a

    def to_dict(self) -> dict[str, Any]:
        return {"K": self.K.tolist(), "distortion": list(self.distortion), "model": self.model}


def as_camera(camera: Any, name: str) -> Camera:
    if isinstance(camera, Camera):
        return camera
    if camera is None:
        raise ValueError(f"{name} is needed: a 3 x 3 K, a Camera, or a COLMAP camera. None is for (N, 3) rays")
    try:
        if isinstance(camera, Mapping) and "K" in camera:
            return Camera(**camera)
        return (
            Camera.from_colmap(camera) if isinstance(camera, Mapping) or hasattr(camera, "params") else Camera(camera)
        )
    except (ValueError, TypeError) as cause:
        raise ValueError(f"{name}: {cause}") from cause
