"""Points in two or three dimensions, and regressions."""

from typing import Any

import numpy as np

from sigmafree.jit.arrays import Array
from sigmafree.plot.scene import MODEL, Scene

STRAY = 0.5  # Percent of a cloud's points that may lie outside the view on each side.


def _frame_solid(axes: Any, points: Array) -> None:
    """Equal scales, on the bulk of the cloud."""
    stray = STRAY if len(points) > 1000 else 0
    low, high = np.percentile(points, (stray, 100 - stray), axis=0)
    half = 0.55 * np.maximum(high - low, 0.3 * (high - low).max() or 1.0)
    limits = np.c_[(low + high) / 2 - half, (low + high) / 2 + half]
    axes.set(xlim=limits[0], ylim=limits[1], zlim=limits[2])
    axes.set_box_aspect(half)
    axes.locator_params(nbins=4)


def draw_points(axes: Any, scene: Scene) -> None:
    points, first = scene.blocks[0][:, :3], 0
    if points.shape[1] == 1:
        points = np.c_[points, np.arange(len(points))]
    moved = scene.roles == ("points", "points")
    if moved:
        points, first = scene.blocks[1], points.shape[1]
        axes.set_title("the second set, and the first moved onto it (+)")
    scene.scatter(axes, points)
    for model, rows, _ in scene.structures():
        for curve in model.outline(points[rows]) if scene.roles else ():
            axes.plot(*curve.T, color=MODEL, linewidth=1.2, zorder=5)
        if moved:
            axes.plot(*model.apply(scene.blocks[0][rows[:300]]).T, "+", color=MODEL, markersize=3, markeredgewidth=0.5)
    axes.set(**{f"{axis}label": scene.name(first + k, axis) for k, axis in enumerate("xyz"[: points.shape[1]])})
    if points.shape[1] == 3 and len(scene.drawn):
        _frame_solid(axes, points[scene.drawn])
    elif scene.models and not (
        hasattr(scene.models[0], "direction") and points.shape[1] == 2
    ):  # A line has no shape to distort.
        axes.set_aspect("equal", "datalim")


def draw_regression(axes: Any, scene: Scene) -> None:
    """The response against its one feature, or against the prediction."""
    X, y = scene.blocks
    predicted = X.shape[1] > 1 and bool(scene.roles)
    x = scene.models[0].predict(X) if predicted else X[:, 0].copy()
    for index, (model, rows, colour) in enumerate(scene.structures()):
        if not scene.roles:
            continue
        if predicted:
            x[rows] = model.predict(X[rows])
        ends = np.array([x[scene.drawn].min(), x[scene.drawn].max()])
        line, fit = ends if predicted else model.predict(ends), scene.fits[index]
        axes.plot(ends, line, color=MODEL, linewidth=1.2)
        along = rows[x[rows].argsort()]
        middle = x[along] if predicted else model.predict(x[along])
        cut = fit.threshold * fit.noise[along] / fit.noise[fit.inliers].max()
        axes.fill_between(x[along], middle - cut, middle + cut, color=colour, alpha=0.12, linewidth=0)
    scene.scatter(axes, np.c_[x, y])
    response = scene.name(X.shape[1], "y")
    axes.set(xlabel=f"predicted {response}" if predicted else scene.name(0, "x"), ylabel=response)
