"""The residuals, beside the noise and the cut that were found."""

import math
from typing import Any

import numpy as np

from sigmafree.jit.arrays import Array
from sigmafree.plot.scene import CUT, MODEL, OUTLIER, colour_of

CUTS_SHOWN, LISTED = 2.5, 24


def _standardised(fit: Any) -> tuple[Array, float]:
    """The residuals and the cut as they would be if every row had the typical noise."""
    noise = fit.noise / fit.sigma
    return fit.residuals / noise, fit.threshold / noise.max(
        where=fit.inliers, initial=0.0
    ) if fit.n_inliers else fit.threshold


def draw_residuals(axes: Any, fit: Any) -> None:
    residuals, threshold = _standardised(fit)
    reach = CUTS_SHOWN * threshold or 1.0
    bins = 5 * int(np.clip(math.sqrt(fit.n_inliers) / 2, 3, 15))  # So that an edge falls on the cut.
    edges, along = np.linspace(0, reach, bins + 1), np.linspace(0, reach, 300)
    for rows, colour in (fit.inliers, colour_of(0)), (~fit.inliers, OUTLIER):
        axes.stairs(np.histogram(residuals[rows], edges)[0], edges, fill=True, color=colour)
    if fit._law.dim:  # A stored result may not say.
        expected = fit.n_inliers * edges[1] * fit._law.density(along / fit.sigma) / fit.sigma
        axes.plot(along, expected, color=MODEL, linewidth=1.2, label=f"noise: sigma = {fit.sigma:.3g}")
    further = np.count_nonzero((residuals > reach) & np.isfinite(residuals))
    axes.plot([], [], " ", label=f"{further:,} rows lie further out")
    axes.axvline(threshold, color=CUT, linestyle="--", linewidth=1.2, label=f"cut = {threshold:.3g}")
    label = "distance from the model" + ", scaled to a typical row's noise" * bool(np.ptp(fit.noise))
    axes.set(xlabel=label, ylabel="rows", xlim=(0, reach), ylim=(0, None))
    axes.locator_params(axis="x", nbins=6)
    axes.legend(loc="upper right")


def draw_sizes(axes: Any, fits: list[Any]) -> None:
    """For several structures: a bar for each, which is also the key to its colour."""
    listed = fits[:LISTED]
    labels = [f"{number} {type(fit.model).__name__}" for number, fit in enumerate(listed, 1)]
    bars = axes.barh(labels, [fit.n_inliers for fit in listed], color=[*map(colour_of, range(len(listed)))])
    axes.bar_label(bars, [f"sigma {fit.sigma:.2g}" for fit in listed], padding=3, fontsize=8)
    more = f"; {len(fits) - LISTED} smaller ones are not listed" * (len(fits) > LISTED)
    smallest, largest = max(listed[-1].n_inliers, 1), max(listed[0].n_inliers, 1)
    axes.set(xlabel="inliers" + more, xscale="log", ylim=(max(len(listed), LISTED // 2) - 0.4, -0.6))
    axes.set_xlim(smallest / 4, 2 * largest * (4 * largest / smallest) ** 0.4)
    axes.tick_params(axis="x", which="minor", labelbottom=False)
