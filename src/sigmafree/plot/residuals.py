"""The residuals, beside the noise and the cut that were found."""

import math
from typing import Any

import numpy as np

from sigmafree.jit.arrays import Array
from sigmafree.plot.scene import CUT, MODEL, OUTLIER, Scene, colour_of

CUTS_SHOWN = 2.5


def _standardised(fit: Any) -> tuple[Array, float]:
    """The residuals and the cut as they would be if every row had the typical noise."""
    noise = fit.noise / fit.sigma
    return fit.residuals / noise, fit.threshold / noise.max(
        where=fit.inliers, initial=0.0
    ) if fit.n_inliers else fit.threshold


def draw_residuals(axes: Any, scene: Scene) -> None:
    shown = [_standardised(fit) for fit in scene.fits]
    reach = CUTS_SHOWN * max(cut for _, cut in shown) or 1.0
    bins = 5 * int(np.clip(math.sqrt(scene.fits[0].n_inliers) / 2, 3, 15))  # So that an edge falls on the cut.
    edges, along = np.linspace(0, reach, bins + 1), np.linspace(0, reach, 300)
    for index, (fit, (residuals, threshold)) in enumerate(zip(scene.fits, shown, strict=True)):
        colour, alone = colour_of(index), len(scene.fits) == 1
        axes.stairs(np.histogram(residuals[fit.inliers], edges)[0], edges, fill=alone, color=colour)
        noise, cut = f"noise: sigma = {fit.sigma:.3g}", f"cut = {threshold:.3g}"
        if alone:
            axes.stairs(np.histogram(residuals[~fit.inliers], edges)[0], edges, fill=True, color=OUTLIER)
            if fit._law.dim:  # A stored result may not say.
                expected = fit.n_inliers * edges[1] * fit._law.density(along / fit.sigma) / fit.sigma
                axes.plot(along, expected, color=MODEL, linewidth=1.2, label=noise)
            further = np.count_nonzero((residuals > reach) & np.isfinite(residuals))
            axes.plot([], [], " ", label=f"{further:,} rows lie further out")
        label = cut if alone else f"{index + 1}: {noise}, {cut}" if index < 10 else None
        axes.axvline(threshold, color=CUT if alone else colour, linestyle="--", linewidth=1.2, label=label)
    uneven = any(np.ptp(fit.noise) for fit in scene.fits)
    label = "distance from the model" + ", scaled to a typical row's noise" * uneven
    axes.set(xlabel=label, ylabel="rows", xlim=(0, reach), ylim=(0, None))
    axes.locator_params(axis="x", nbins=6)
    axes.legend(loc="upper right")
