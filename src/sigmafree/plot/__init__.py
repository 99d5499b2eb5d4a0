"""Pictures of a fit: the data with the model, and the residuals with the noise and the cut."""

import textwrap
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from sigmafree.checks import as_real, as_rows, require_length
from sigmafree.extras import require
from sigmafree.io.atomic import replacing
from sigmafree.models.functions import columns_of
from sigmafree.models.point import Point
from sigmafree.plot.clouds import draw_alignment
from sigmafree.plot.matches import draw_matches, draw_reprojection
from sigmafree.plot.residuals import draw_residuals, draw_sizes
from sigmafree.plot.scene import Scene
from sigmafree.plot.shapes import draw_points, draw_regression

FORMATS = ".png", ".jpg", ".jpeg", ".pdf", ".svg"
# Names from files are shown as they are, never read as mathematics.
STYLE = {"text.parse_math": False, "axes.spines.top": False, "axes.spines.right": False, "font.size": 9}
SOLID = {"projection": "3d", "computed_zorder": False}


def _blocks(arrays: Sequence[Any], rows: int | None) -> list[Any]:
    """The first two arrays that have a row for each of the fit's, which leaves out cameras."""
    if not arrays:
        raise ValueError("give the arrays that were fitted: a stored fit does not keep them")
    if len(arrays) > 1 and np.ndim(arrays[1]) == 1:  # A curve's x may list its variables first, or be no array.
        arrays = columns_of(arrays[0], len(arrays[1])), arrays[1]
    blocks = [as_rows(arrays[0], "the data", None).astype(float)]
    require_length(blocks[0], "the data", len(blocks[0]) if rows is None else rows, "the fit")
    if len(arrays) > 1 and arrays[1] is not None:
        blocks.append(as_rows(arrays[1], "the second array", None).astype(float))
        require_length(blocks[1], "the second array", len(blocks[0]), "the first")
    return blocks


def _draw_data(figure: Any, place: Any, scene: Scene, images: Sequence[Any] | None) -> None:
    widths = [block.shape[1] for block in scene.blocks]
    if widths[1:] == [1]:
        draw_regression(figure.add_subplot(place), scene)
    elif scene.roles[:2] == ("pixels", "points"):
        draw_reprojection(figure.add_subplot(place), scene)
    elif widths == [2, 2] or scene.roles == ("pixels", "pixels"):
        draw_matches(figure, place, scene, images and [as_real(image, "images") for image in images])
    else:
        draw_points(figure.add_subplot(place, **SOLID if widths[0] > 2 else {}), scene)


def _title(fits: list[Any]) -> str:
    if len(fits) != 1:
        return f"{len(fits)} structures"
    (fit,) = fits
    found = f"{type(fit.model).__name__}: {fit.n_inliers:,} inliers of {len(fit.inliers):,}"
    return found if fit else textwrap.fill(f"{fit.status}: {fit.reason}", 110)


def plot_fit(
    fit: Any,
    *arrays: Any,
    images: Sequence[Any] | None = None,
    names: Sequence[str] | None = None,
    figure: Any = None,
) -> Any:
    """Draw a fit, or the list that `find_all` returns, and return the Matplotlib figure.

    Parameters
    ----------
    arrays
        What was fitted. By default, the arrays that the fit remembers.
    images
        The two images that matches come from, to draw them on.
    names
        A name for each column, for the axes.
    figure
        A figure to draw in. By default pyplot makes one.
    """
    fits = [fit] if hasattr(fit, "status") else list(fit)
    arrays = arrays or tuple(getattr(fits[0], "data", None) or () if fits else ())
    raw = bool(fits) and fits[0]._unmatched
    alone = raw or (fits and isinstance(fits[0].model, Point))
    blocks = _blocks(arrays[:1] if alone else arrays, len(fits[0].inliers) if fits else None)
    names = names or (fits[0]._regression.names if fits and fits[0]._regression else None)
    scene = Scene([each for each in fits if each.model is not None], blocks, names, arrays[0])
    wide = [block.shape[1] for block in blocks] == [2, 2]
    with require("matplotlib", "plot").rc_context(STYLE), np.errstate(all="ignore"):
        figure = require("matplotlib.pyplot", "plot").figure() if figure is None else figure
        figure.set_layout_engine("constrained")
        figure.set_size_inches((14, 4.6) if wide else (12, 7) if scene.fits[1:] else (11, 5.2))
        figure.suptitle(_title(fits), fontsize=12)
        grid = figure.add_gridspec(1, 2, width_ratios=(2.8 if wide or scene.fits[1:] else 1.4, 1))
        if raw and scene.fits and len(arrays) > 1:
            draw_alignment(figure.add_subplot(grid[0], **SOLID), scene, as_rows(arrays[1], "the second scan", (3,)))
        else:
            _draw_data(figure, grid[0] if scene.fits else grid[:], scene, images)
        if scene.fits[1:]:
            draw_sizes(figure.add_subplot(grid[1]), scene.fits)
        elif scene.fits:
            draw_residuals(figure.add_subplot(grid[1]), scene.fits[0])
    return figure


def check_format(path: Path) -> None:
    require("matplotlib", "plot")
    if path.suffix.lower() not in FORMATS:
        raise ValueError(f"{path}: a picture's name must end in {', '.join(FORMATS)}")


def save_plot(path: Path, fit: Any, *arrays: Any, **options: Any) -> None:
    """`plot_fit` into a file, with no window."""
    figure = plot_fit(fit, *arrays, figure=require("matplotlib.figure", "plot").Figure(), **options)
    with replacing(path) as stream:
        figure.savefig(stream, format=path.suffix[1:].lower(), dpi=110)
