"""The residuals, beside the noise and the cut that were found."""

import math
from typing import Any

import numpy as np

from sigmafree.models.absolute_pose import AbsolutePose
from sigmafree.models.homography import Homography
from sigmafree.models.line import Line
from sigmafree.models.similarity import Similarity
from sigmafree.plot.scene import CUT, MODEL, OUTLIER, Scene, colour_of

CUTS_SHOWN = 2.5


def _axes_of_noise(model: Any) -> int:
    if isinstance(model, Line):
        return len(model.point) - 1
    if isinstance(model, Similarity):
        return len(model.t)
    return 2 if isinstance(model, Homography | AbsolutePose) else 1


def _chi_density(distance: Any, sigma: float, dim: int) -> Any:
    z = distance / sigma
    return z ** (dim - 1) * np.exp(-z * z / 2) / (2 ** (dim / 2 - 1) * math.gamma(dim / 2) * sigma)


def draw_residuals(axes: Any, scene: Scene) -> None:
    reach = CUTS_SHOWN * max(fit.threshold for fit in scene.fits) or 1.0
    bins = 5 * int(np.clip(math.sqrt(scene.fits[0].n_inliers) / 2, 3, 15))  # So that an edge falls on the cut.
    edges, along = np.linspace(0, reach, bins + 1), np.linspace(0, reach, 300)
    for index, fit in enumerate(scene.fits):
        colour, alone = colour_of(index), len(scene.fits) == 1
        axes.stairs(np.histogram(fit.residuals[fit.inliers], edges)[0], edges, fill=alone, color=colour)
        noise, cut = f"noise: sigma = {fit.sigma:.3g}", f"cut = {fit.threshold:.3g}"
        if alone:
            axes.stairs(np.histogram(fit.residuals[~fit.inliers], edges)[0], edges, fill=True, color=OUTLIER)
            expected = fit.n_inliers * edges[1] * _chi_density(along, fit.sigma, _axes_of_noise(fit.model))
            axes.plot(along, expected, color=MODEL, linewidth=1.2, label=noise)
            axes.plot(
                [],
                [],
                " ",
                label=f"{np.count_nonzero(fit.residuals[np.isfinite(fit.residuals)] > reach):,} rows lie further out",
            )
        label = cut if alone else f"{index + 1}: {noise}, {cut}" if index < 10 else None
        axes.axvline(fit.threshold, color=CUT if alone else colour, linestyle="--", linewidth=1.2, label=label)
    axes.set(xlabel="distance from the model", ylabel="rows", xlim=(0, reach), ylim=(0, None))
    axes.locator_params(axis="x", nbins=6)
    axes.legend(loc="upper right")
