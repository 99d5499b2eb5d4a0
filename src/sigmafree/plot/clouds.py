"""Points in space: seen as the scanner saw them, or from above with the near walls cut away."""

from typing import Any

import numpy as np

from sigmafree.jit.arrays import Array
from sigmafree.plot.scene import MAX_DRAWN, MODEL, OUTLIER, Scene, colour_of, thinned

STRAY = 1.0  # Percent of a cloud's points that may lie outside the view on each side.
OUTLINED, DENSE = 12, 2000  # Structures that get outlines; and points from which a round one shows without.
ABOVE, AHEAD = (32, -55), (-70, -90)  # Elevation and azimuth, in degrees.


def _frame(axes: Any, points: Array) -> Array:
    """Set equal scales on the bulk of the cloud, and a view. Returns the direction towards the viewer."""
    stray = STRAY if len(points) > 1000 else 0
    low, high = np.percentile(points, (stray, 100 - stray), axis=0)
    half = 0.52 * np.maximum(high - low, 0.2 * (high - low).max() or 1.0)
    limits = np.c_[(low + high) / 2 - half, (low + high) / 2 + half]
    axes.set(xlim=limits[0], ylim=limits[1], zlim=limits[2])
    axes.set_box_aspect(half, zoom=1.05)
    axes.locator_params(nbins=3)
    # A depth camera's points lie ahead of the origin along z, on both sides of that axis.
    ahead = (np.abs(points[:, :2]).max(1) < points[:, 2]).mean() > 0.99 and (low[:2] * high[:2] < 0).all()
    axes.view_init(*(view := AHEAD if ahead else ABOVE))
    elevation, azimuth = np.radians(view)
    return np.array([np.cos(elevation) * np.cos(azimuth), np.cos(elevation) * np.sin(azimuth), np.sin(elevation)])


def _hides_the_rest(model: Any, rows: Array, points: Array, scene: Scene, towards: Array) -> bool:
    """Whether it is a large wall or ceiling with the whole scene behind it."""
    if not hasattr(model, "offset") or len(scene.fits) < 4 or len(rows) < len(scene.drawn) / 30:
        return False
    heights = (points[scene.drawn] @ model.normal + model.offset) * np.sign(model.normal @ towards)
    return bool(np.mean(heights > 0.1 * heights.std()) < 0.1 and np.mean(heights < -0.1 * heights.std()) > 0.4)


def _scatter(axes: Any, groups: list[tuple[Array, str, str | None]]) -> None:
    """As one collection, so that near points cover far ones."""
    size = float(np.clip(24_000 / max(sum(len(points) for points, *_ in groups), 1), 2.5, 24))
    colours = [colour for points, colour, _ in groups for _ in range(len(points))]
    points = np.concatenate([points for points, *_ in groups])
    axes.scatter(*points.T, c=colours, s=size, linewidths=0, rasterized=True, depthshade=False, axlim_clip=True)
    marks = [axes.plot([], [], "o", color=colour, label=label)[0] for _, colour, label in groups if label]
    axes.figure.legend(
        handles=marks, loc="outside lower left", ncols=7, frameon=False, columnspacing=0.8, handletextpad=0
    )


def draw_cloud(axes: Any, scene: Scene, points: Array, outlined: bool) -> None:
    if not len(scene.drawn):
        return
    towards, alone = _frame(axes, points[scene.drawn]), len(scene.fits) == 1
    groups: list[tuple[Array, str, str | None]] = [
        (points[scene.outliers], OUTLIER, "outliers" if scene.fits else "rows")
    ]
    for index, (model, rows) in enumerate(zip(scene.models, scene.members, strict=True)):
        hidden = len(rows) and _hides_the_rest(model, rows, points, scene, towards)
        label = "inliers" if alone else None
        groups.append((points[rows[:0] if hidden else rows], colour_of(index), label))
        wanted = index < OUTLINED and (
            alone or (hasattr(model, "offset") and len(rows) > len(scene.drawn) / 50) or len(scene.drawn) < DENSE
        )
        curves = model.outline(points[rows]) if outlined and wanted and len(rows) else []
        for curve in curves if alone or len(scene.drawn) < DENSE else curves[:1]:
            axes.plot(
                *curve.T,
                color=colour_of(index) if hidden else MODEL,
                linewidth=1.2 if alone else 0.6,
                zorder=5,
                axlim_clip=True,
            )
    _scatter(axes, groups)


def draw_alignment(axes: Any, scene: Scene, second: Array) -> None:
    first = scene.models[0].apply(scene.blocks[0][scene.drawn])
    second = second[thinned(np.flatnonzero(np.isfinite(second).all(1)), MAX_DRAWN)]
    shared = scene.fits[0].inliers[scene.drawn]
    _frame(axes, np.r_[first, second])
    groups = (second, colour_of(2), "second scan"), (first[shared], colour_of(0), "first, on it")
    _scatter(axes, [*groups, (first[~shared], colour_of(4), "first, beyond it")])
