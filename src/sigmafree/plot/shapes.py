"""Points in two or three dimensions, and regressions."""

from typing import Any

import numpy as np

from sigmafree.jit.arrays import Array
from sigmafree.models.cylinder import Cylinder
from sigmafree.models.line import Line
from sigmafree.models.linear import Linear
from sigmafree.models.plane import Plane
from sigmafree.models.similarity import Similarity
from sigmafree.models.sphere import Round
from sigmafree.plot.scene import MODEL, Scene

TURN = np.linspace(0, 2 * np.pi, 121)[:, None]
STRAY = 0.5  # Percent of a cloud's points that may lie outside the view on each side.


def _across(direction: Array) -> Array:
    return np.linalg.svd(direction[None])[2][1:]


def _ring(center: Array, radius: float, axes: Array) -> Array:
    return center + radius * (np.cos(TURN) * axes[0] + np.sin(TURN) * axes[1])


def _ends(model: Line | Cylinder, inliers: Array) -> Array:
    along = (inliers - model.point) @ model.direction
    return model.point + np.outer((along.min(), along.max()), model.direction)


def outline(model: Any, inliers: Array) -> list[Array]:
    """Curves that trace the model as far as its inliers reach."""
    if isinstance(model, Line):
        return [_ends(model, inliers)]
    if isinstance(model, Round):
        pairs = [[0, 1]] if len(model.center) == 2 else [[0, 1], [0, 2], [1, 2]]
        return [_ring(model.center, model.radius, np.eye(len(model.center))[pair]) for pair in pairs]
    if isinstance(model, Cylinder):
        rings = np.array([_ring(end, model.radius, _across(model.direction)) for end in _ends(model, inliers)])
        return [*rings, *rings[:, :-1:30].swapaxes(0, 1)]
    if isinstance(model, Plane):
        centre, axes = inliers.mean(0), _across(model.normal)
        centre -= (centre @ model.normal + model.offset) * model.normal
        flat = (inliers - centre) @ axes.T
        turn = np.linalg.eigh(flat.T @ flat)[1]
        (left, bottom), (right, top) = np.percentile(flat @ turn, (STRAY, 100 - STRAY), axis=0)
        corners = np.array([(left, bottom), (right, bottom), (right, top), (left, top), (left, bottom)])
        return [centre + corners @ turn.T @ axes]
    return []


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
    if scene.models and isinstance(scene.models[0], Similarity):
        points, first = scene.blocks[1], points.shape[1]
        axes.set_title("the second set, and the first moved onto it (+)")
    scene.scatter(axes, points)
    for model, rows, _ in scene.structures():
        for curve in outline(model, points[rows]):
            axes.plot(*curve.T, color=MODEL, linewidth=1.2, zorder=5)
        if isinstance(model, Similarity):
            axes.plot(*model.apply(scene.blocks[0][rows[:300]]).T, "+", color=MODEL, markersize=3, markeredgewidth=0.5)
    axes.set(**{f"{axis}label": scene.name(first + k, axis) for k, axis in enumerate("xyz"[: points.shape[1]])})
    if points.shape[1] == 3 and len(scene.drawn):
        _frame_solid(axes, points[scene.drawn])
    elif scene.models and not isinstance(scene.models[0], Line):
        axes.set_aspect("equal", "datalim")


def draw_regression(axes: Any, scene: Scene) -> None:
    """The response against its one feature, or against the prediction."""
    X, y = scene.blocks
    predicted = X.shape[1] > 1 and bool(scene.models) and isinstance(scene.models[0], Linear)
    x = scene.models[0].predict(X) if predicted else X[:, 0].copy()
    for index, (model, rows, colour) in enumerate(scene.structures()):
        if not isinstance(model, Linear):
            continue
        if predicted:
            x[rows] = model.predict(X[rows])
        ends = np.array([x[scene.drawn].min(), x[scene.drawn].max()])
        line, cut = ends if predicted else model.predict(ends), scene.fits[index].threshold
        axes.plot(ends, line, color=MODEL, linewidth=1.2)
        axes.fill_between(ends, line - cut, line + cut, color=colour, alpha=0.12, linewidth=0)
    scene.scatter(axes, np.c_[x, y])
    response = scene.name(X.shape[1], "y")
    axes.set(xlabel=f"predicted {response}" if predicted else scene.name(0, "x"), ylabel=response)
