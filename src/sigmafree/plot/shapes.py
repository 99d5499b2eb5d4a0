"""Points in two or three dimensions, and regressions."""

from contextlib import suppress
from typing import Any

import numpy as np

from sigmafree.jit.arrays import Array
from sigmafree.plot.clouds import draw_cloud
from sigmafree.plot.scene import MODEL, Scene


def _draw_flat(axes: Any, scene: Scene, points: Array) -> None:
    scene.scatter(axes, points)
    for model, rows, _ in scene.structures() if scene.roles else ():
        for curve in model.outline(points[rows]):
            axes.plot(*curve.T, color=MODEL, linewidth=1.2, zorder=5)
    if scene.models and not hasattr(scene.models[0], "direction"):  # A line has no shape to distort.
        axes.set_aspect("equal", "datalim")


def draw_points(axes: Any, scene: Scene) -> None:
    points, first = scene.blocks[0][:, :3], 0
    if points.shape[1] == 1:
        points = np.c_[points, np.arange(len(points))]
    moved = scene.roles == ("points", "points")
    if moved:
        points, first = scene.blocks[1], points.shape[1]
        axes.set_title("the second set, and the first moved onto it (+)")
    axes.set(**{f"{axis}label": scene.name(first + k, axis) for k, axis in enumerate("xyz"[: points.shape[1]])})
    if points.shape[1] == 3:
        draw_cloud(axes, scene, points, outlined=bool(scene.roles))
    else:
        _draw_flat(axes, scene, points)
    for model, rows, _ in scene.structures() if moved else ():
        axes.plot(*model.apply(scene.blocks[0][rows[:300]]).T, "+", color=MODEL, markersize=3, markeredgewidth=0.5)


def _trace(model: Any, scene: Scene, x: Array, fitted: Array) -> tuple[Array, Array]:
    """A curve along its one variable: finely, unless its function needs the very rows that were fitted."""
    rows = scene.drawn[x[scene.drawn].argsort()]
    fine = np.r_[x[rows], np.linspace(x[rows[0]], x[rows[-1]], 400)]
    with suppress(Exception):
        line = np.ravel(model.predict(fine.reshape(-1, *np.shape(scene.given)[1:])))
        if np.allclose(line[: len(rows)], fitted[rows], atol=0, equal_nan=True):
            return fine[len(rows) :], line[len(rows) :]
    return x[rows], fitted[rows]


def draw_regression(axes: Any, scene: Scene) -> None:
    """The response against its one feature, or against the prediction."""
    X, y = scene.blocks
    predicted = X.shape[1] > 1 and bool(scene.roles)
    x = np.ravel(scene.models[0].predict(scene.given)).copy() if predicted else X[:, 0]
    for index, (model, rows, colour) in enumerate(scene.structures() if scene.roles else ()):
        fitted, fit = np.ravel(model.predict(scene.given)), scene.fits[index]
        if predicted:
            x[rows] = fitted[rows]
        along = rows[x[rows].argsort()]
        line = (x[along], x[along]) if predicted else _trace(model, scene, x, fitted)
        axes.plot(*line, color=MODEL, linewidth=1.2)
        cut = fit.threshold * np.interp(line[0], x[along], fit.noise[along]) / fit.noise[fit.inliers].max()
        axes.fill_between(line[0], line[1] - cut, line[1] + cut, color=colour, alpha=0.12, linewidth=0)
    scene.scatter(axes, np.c_[x, y])
    if len(scene.drawn) and (margin := 0.1 * np.ptp(y[scene.drawn])):  # A curve can shoot off between its rows.
        axes.set_ylim(y[scene.drawn].min() - margin, y[scene.drawn].max() + margin)
    response = scene.name(X.shape[1], "y")
    axes.set(xlabel=f"predicted {response}" if predicted else scene.name(0, "x"), ylabel=response)
