"""How far a shape's inliers reach."""

from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from sigmafree.jit.arrays import Array

OUTLINED = 20_000  # Points. They place an outline to under a hundredth of its size.
# A gap counts if it is this wide: beside the points' spacing, or chance would open one; and beside their spread, or a
# scanner's lines would come apart.
GAP_SPACINGS, GAP_SPREADS = 6.0, 0.35
STRAYS = 0.01  # Of the points: a group with fewer, apart from the rest, lies on the shape by chance.


@dataclass(frozen=True, eq=False, repr=False)
class Extent:
    """In the caller's coordinates. What a shape does not have is None."""

    point: Array  # On the shape or its axis, in the midst of the inliers.
    outline: Array | None = None  # The corners of a plane's largest piece, in order.
    area: float | None = None  # Of all its pieces, without their holes.
    borders: list[Array] | None = None  # The outlines of all its pieces and holes.
    ends: Array | None = None
    length: float | None = None

    def __repr__(self) -> str:
        sizes = {name: value for name in ("area", "length") if (value := getattr(self, name)) is not None}
        return f"Extent(point={self.point.tolist()}{''.join(f', {k}={v:.6g}' for k, v in sizes.items())})"

    def to_dict(self) -> dict[str, Any]:
        return {each.name: value for each in fields(self) if (value := getattr(self, each.name)) is not None}

    @staticmethod
    def from_dict(values: dict[str, Any]) -> "Extent":
        arrays = {name: np.array(values[name], float) for name in ("point", "outline", "ends") if name in values}
        borders = [np.array(border, float) for border in values["borders"]] if "borders" in values else None
        return Extent(**arrays, borders=borders, area=values.get("area"), length=values.get("length"))


def along_axis(point: Array, direction: Array, inliers: Array) -> Extent:
    along = np.sort((inliers - point) @ direction)
    few, gaps = int(STRAYS * len(along)) + 1, np.diff(along)
    wide = np.flatnonzero(gaps > 4 * GAP_SPACINGS * np.ptp(along[few - 1 : len(along) - few + 1]) / len(along))
    first, last = (
        along[wide[wide < few].max(initial=-1) + 1],
        along[wide[wide >= len(gaps) - few].min(initial=len(gaps))],
    )
    ends = point + np.outer((first, last), direction)
    return Extent(ends.mean(0), ends=ends, length=float(last - first))


def _loops(edges: Array) -> list[list[int]]:
    """From directed edges, as many of which leave each corner as reach it."""
    onward: dict[int, list[int]] = {}
    for start, stop in edges.tolist():
        onward.setdefault(start, []).append(stop)
    loops = []
    for first, stops in onward.items():
        while stops:
            loop = [stops.pop()]
            while loop[-1] != first:
                loop.append(onward[loop[-1]].pop())
            loops.append(loop)
    return loops


def _area(corners: Array) -> Any:
    """Of polygons whose corners are on the last axis but one; negative if they run clockwise."""
    x, y = corners[..., 0], corners[..., 1]
    return 0.5 * (x * np.roll(y, -1, -1) - y * np.roll(x, -1, -1)).sum(-1)


def within_plane(point: Array, axes: Array, inliers: Array) -> Extent:
    """The triangles between the points that span no gap (Edelsbrunner, Kirkpatrick and Seidel 1983)."""
    from scipy.spatial import Delaunay, QhullError  # Slow to load.

    flat = (inliers - point) @ axes.T
    try:
        mesh = Delaunay(flat)
    except QhullError:  # They lie on a line.
        return Extent(point, point[None], 0.0, [])
    corners = flat[mesh.simplices]
    longest = np.linalg.norm(corners - np.roll(corners, 1, 1), axis=2).max(1)
    spread = np.sqrt(max(np.linalg.eigvalsh(np.cov(flat.T))[0], 0.0))
    kept = np.append(longest <= max(GAP_SPACINGS / 1.5 * np.median(longest), GAP_SPREADS * spread), False)
    triangles, opposite = np.nonzero(kept[:-1, None] & ~kept[mesh.neighbors])
    edges = mesh.simplices[triangles[:, None], (opposite[:, None] + (1, 2)) % 3]
    area, loops = float(_area(corners[kept[:-1]]).sum()), sorted(_loops(edges), key=lambda loop: -_area(flat[loop]))
    borders = [
        point + flat[loop] @ axes for loop in loops if loop is loops[0] or abs(_area(flat[loop])) > STRAYS * area
    ]
    return Extent(point, borders[0], area, borders)
