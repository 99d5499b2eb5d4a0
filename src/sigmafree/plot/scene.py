"""What every panel draws from."""

import colorsys
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from sigmafree.jit.arrays import Array
from sigmafree.models.base import Model

# Okabe and Ito's colours, which colour-blind readers tell apart, then others that differ most from them.
COLOURS = [
    "#0072B2",
    "#009E73",
    "#E69F00",
    "#CC79A7",
    "#56B4E9",
    "#7A4FA3",
    "#8C6D31",
    "#D7191C",
    "#B5D335",
    "#FFB6A3",
    "#1A1A70",
    "#F0E442",
    "#FF2FD0",
]
OUTLIER, MODEL, CUT = "#9A9A9A", "#111111", "#D55E00"
MAX_DRAWN = 20_000


def colour_of(structure: int) -> str:
    """Past the first few, hues that a golden angle parts, alternately dark and light."""
    if structure < len(COLOURS):
        return COLOURS[structure]
    parts = colorsys.hls_to_rgb((structure - len(COLOURS)) * 0.382 % 1, (0.42, 0.68, 0.3)[structure % 3], 0.75)
    return "#" + "".join(f"{round(255 * part):02X}" for part in parts)


def thinned(rows: Array, most: int) -> Array:
    return rows if len(rows) <= most else np.random.default_rng(0).choice(rows, most, replace=False)


class Scene:
    def __init__(self, fits: list[Any], blocks: list[Array], names: Sequence[str] | None, given: Any) -> None:
        self.given = given  # The first array as the caller gave it.
        self.fits, self.blocks, self.names = fits, blocks, names
        self.models = [fit.model for fit in fits]
        inputs = self.models[0].inputs if self.models and isinstance(self.models[0], Model) else ()
        self.roles = tuple(each.role for each in inputs if not each.optional)  # A user's model declares none.
        finite = np.logical_and.reduce([np.isfinite(block).all(1) for block in blocks])
        self.drawn = thinned(np.flatnonzero(finite), MAX_DRAWN)
        self.members = [self.drawn[fit.inliers[self.drawn]] for fit in fits]
        self.outliers = np.setdiff1d(self.drawn, np.concatenate([self.drawn[:0], *self.members]))

    def structures(self) -> Iterator[tuple[Any, Array, str]]:
        """Each model that has rows to show, with those rows and its colour."""
        for index, (model, rows) in enumerate(zip(self.models, self.members, strict=True)):
            if len(rows):
                yield model, rows, colour_of(index)

    def scatter(self, axes: Any, points: Array, outlier: str = OUTLIER, legend: bool = True) -> None:
        size = float(np.clip(6000 / max(len(self.drawn), 1), 1.5, 24))
        style = {"s": size, "linewidths": 0, "rasterized": True}
        axes.scatter(*points[self.outliers].T, color=outlier, label="outliers" if self.fits else "rows", **style)
        for index, rows in enumerate(self.members):
            label = "inliers" if len(self.fits) == 1 else None
            axes.scatter(*points[rows].T, color=colour_of(index), label=label, **style)
        if legend:
            marks = axes.get_legend_handles_labels()
            axes.figure.legend(*marks, loc="outside lower left", ncols=8, frameon=False, markerscale=(24 / size) ** 0.5)

    def name(self, column: int, default: str) -> str:
        return self.names[column] if self.names and column < len(self.names) else default
