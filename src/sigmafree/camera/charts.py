"""Two numbers for a ray. On the flat chart (x, y) stands for (x, y, 1), which covers half of all directions.

The curved chart is stereographic: (x, y) stands for (x, y, 1 - (x^2 + y^2) / 4). It covers all, and keeps small shapes.
"""

from typing import Any

import numpy as np

from sigmafree.jit.arrays import Array


def ray_of(x: Array, y: Array, curved: bool) -> tuple[Array, Array, Array]:
    return x, y, 1 - 0.25 * (x * x + y * y) if curved else np.ones(x.shape)


@np.errstate(all="ignore")
def unit_rays(chart: Array, curved: bool) -> Array:
    rays = np.array(ray_of(chart[:, 0], chart[:, 1], curved))
    return (rays / np.sqrt(np.square(rays).sum(0))).T


@np.errstate(all="ignore")
def chart_of(x: Array, y: Array, z: Array, curved: bool) -> Array:
    """(N, 2), from rays of any length."""
    if not curved:
        return (np.array((x, y)) / np.where(z > 0, z, np.nan)).T
    x = np.where((z < 0) & (np.hypot(x, y) < -1e-15 * z), -1e-15 * z, x)  # Straight back lies at infinity.
    across = x * x + y * y
    length = np.sqrt(across + z * z)
    return (np.array((x, y)) * np.where(z > 0, 2 / (length + z), 2 * (length - z) / across)).T


class Directions:
    """What stands for a camera when the caller gives rays. Its pixels are radians."""

    focal, wide, distorts = 1.0, True, True

    def chart(self, rays: Array, curved: bool) -> Array:
        x, y, z = rays.T.astype(float)
        return chart_of(x, y, z, curved)

    def rays(self, rays: Array) -> Array:
        return unit_rays(self.chart(rays, True), True)

    @np.errstate(all="ignore")
    def pixel_metric(self, chart: Array, curved: bool) -> tuple[Any, Any, Any]:
        shrink = 1 / (1 + 0.25 * np.square(chart).sum(1))
        return shrink, 0 * shrink, shrink

    def gaps(self, points: Array, rays: Array) -> Array:
        rays = self.rays(rays)
        return np.arctan2(np.linalg.norm(np.cross(points, rays), axis=1), (points * rays).sum(1))
