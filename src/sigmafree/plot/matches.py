"""Matches between two images, and between an image and the world."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from sigmafree.camera import Camera
from sigmafree.jit.arrays import Array
from sigmafree.models.base import Model
from sigmafree.plot.scene import CUT, MODEL, OUTLIER, Scene, thinned

EPIPOLAR_LINES = 8
DEGREES = Camera(np.diag((1.0, 1.0, np.pi / 180)), model="equirectangular")


def _draw_model(panels: Sequence[Any], model: Any, inliers: Sequence[Array], colour: str) -> None:
    """A transform as a box and its image; epipolar geometry as pairs of lines."""
    if not isinstance(model, Model):
        return
    if transfer := getattr(model, "transfer", None) or (not model.cameras and getattr(model, "apply", None)):
        (left, top), (right, bottom) = inliers[0].min(0), inliers[0].max(0)
        box = np.array([(left, top), (right, top), (right, bottom), (left, bottom), (left, top)])
        for axes, corners in zip(panels, (box, transfer(box)), strict=True):
            axes.plot(*corners.T, color=colour, linewidth=1.5)
    elif (F := model.pixel_fundamental()) is not None:
        spread = np.argsort(inliers[0][:, 1])[np.linspace(0, len(inliers[0]) - 1, EPIPOLAR_LINES).astype(int)]
        for axes, matrix, here, there in zip(panels, (F, F.T), inliers, inliers[::-1], strict=True):
            for point, (a, b, c) in zip(here[spread], np.c_[there, np.ones(len(there))][spread] @ matrix, strict=True):
                foot = point - (a * point[0] + b * point[1] + c) / (a * a + b * b) * np.array((a, b))
                axes.axline(foot, slope=-a / b if b else np.inf, color=colour, linewidth=0.8)


def _show(axes: Any, image: Array) -> None:
    """Faded, so that the marks stand out."""
    step = max(1, max(image.shape) // 1000)
    shown = (image[::step, ::step, :3] if image.ndim == 3 else image[::step, ::step]).astype(np.float32)
    extent = -0.5, image.shape[1] - 0.5, image.shape[0] - 0.5, -0.5
    axes.imshow(shown.clip(0) / (shown.max() or 1), cmap="gray", extent=extent, alpha=0.6)
    axes.set_axis_off()


def draw_matches(figure: Any, place: Any, scene: Scene, images: Sequence[Array] | None) -> None:
    panels = [figure.add_subplot(half) for half in place.subgridspec(1, 2)]
    pixels = [block if block.shape[1] == 2 else _shown(None, block) for block in scene.blocks]
    for side, (axes, points) in enumerate(zip(panels, pixels, strict=True)):
        if images:
            _show(axes, images[side])
            axes.autoscale(False)
        scene.scatter(axes, points, CUT if images else OUTLIER, legend=side == 0)
        axes.set(title=("first image", "second image")[side], aspect="equal")
        axes.set(xlim=axes.get_xlim(), ylim=sorted(axes.get_ylim(), reverse=True))
    for model, rows, colour in scene.structures() if all(block.shape[1] == 2 for block in scene.blocks) else ():
        colour = colour if len(scene.fits) > 1 else MODEL
        _draw_model(panels, model, [block[rows] for block in scene.blocks], colour)


def _shown(camera: Any, points: Array) -> Array:
    """As pixels; with no camera, as longitude and latitude in degrees."""
    return (camera or DEGREES).project(points)


def draw_reprojection(axes: Any, scene: Scene) -> None:
    seen, points = scene.blocks
    pixels = seen if seen.shape[1] == 2 else _shown(None, seen)
    scene.scatter(axes, pixels)
    for model, rows, _ in scene.structures():
        rows = thinned(rows, 500)
        views = np.array([_shown(pose.camera, pose.apply(points[rows])) for pose in getattr(model, "poses", [model])])
        # Of a rig's cameras, an inlier's own is the one that puts its point at its pixel.
        own = np.fmin(np.square(views - pixels[rows]).sum(2), np.inf).argmin(0)
        axes.plot(*views[own, np.arange(len(rows))].T, "+", color=MODEL, markersize=4, markeredgewidth=0.5)
    what = "pixels" if pixels is seen else "rays, in degrees"
    axes.set(title=f"the {what}, and the inliers' points projected (+)", aspect="equal")
    axes.invert_yaxis()
