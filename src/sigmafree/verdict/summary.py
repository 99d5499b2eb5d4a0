"""A result as a statistician reads it."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from sigmafree.jit.arrays import Vector
from sigmafree.verdict.intervals import quantile


class Text(str):
    """It shows as itself at a prompt."""

    def __repr__(self) -> str:
        return str(self)


def _digits(value: float, error: float) -> str:
    """As many as the error's first three reach, up to all that a float has."""
    known = math.log10(abs(value)) - math.log10(error) if value and 0 < error < math.inf else 3
    return f"{value:.{min(max(math.ceil(known) + 3, 4), 15) if math.isfinite(known) else 6}g}"


@np.errstate(all="ignore")
def _table(labels: Sequence[str], values: Vector, errors: Vector, freedom: int, level: float, tests: bool) -> list[str]:
    """With `tests`, each parameter is also tested against zero."""
    from scipy.special import stdtr

    reach, ratios = quantile(level, freedom) * errors, values / errors
    cells = [["", "estimate", "std. error", f"{50 * (1 - level):g}%", f"{50 * (1 + level):g}%", "t", "p"]]
    for label, value, error, half, t in zip(labels, values, errors, reach, ratios, strict=True):
        p = 2 * stdtr(freedom, -abs(t))
        test = (
            (f"{t:.2f}" if abs(t) < 1e5 else f"{t:.2g}", "<1e-16" if p < 1e-16 else f"{p:.2g}") if error else ("", "")
        )
        cells.append(
            [
                label,
                _digits(value, error),
                f"{error:.3g}",
                _digits(value - half, error),
                _digits(value + half, error),
                *test,
            ]
        )
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)][: 7 if tests else 5]
    return ["  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]).rstrip() for row in cells]


def _parameters(fit: Any, level: float, names: Sequence[str]) -> list[str]:
    """A rotation's errors are of a small turn, not of its entries, so it is left out."""
    model, labels, values, errors = fit.model, [], [], []
    for field, error in fit.standard_errors.items():
        if field != "R":
            labels += [field + str(list(index)) * bool(index) for index in np.ndindex(np.shape(error))]
            values += np.ravel(getattr(model, field)).tolist()
            errors += np.ravel(error).tolist()
    if regression := hasattr(model, "labels"):
        labels = model.labels(names[:-1])
    count = len(labels)
    fitted = fit._regression.parameters if fit._regression else np.count_nonzero(errors)
    freedom = (fit._sites or fit.n_inliers) * max(fit._law.dim, 1) - fitted
    table = _table(labels, np.array(values[:count]), np.array(errors[:count]), freedom, level, regression)
    return [
        "",
        *table,
        "",
        f"Standard errors are of the sandwich kind. Intervals are Student's, on {freedom:,} degrees of freedom.",
    ]


def _noise(fit: Any) -> str:
    own, tails = fit.noise[fit.inliers], fit._regression.tails if fit._regression else 0.0
    spread = f", from {own.min():.3g} to {own.max():.3g} by row" if own.size and own.min() < own.max() else ""
    shape = f"; long-tailed, as Student's t with {1 / tails:.2g} degrees" if tails else ""
    return f"Noise: sigma {fit.sigma:.4g}{spread}{shape}. No inlier is further off than {fit.threshold:.3g}."


def summary(fit: Any, level: float, names: Sequence[str]) -> str:
    lines = [f"{fit.status}: {fit.reason}" if fit.reason else str(fit.status)]
    if fit.model is not None:
        formula = getattr(getattr(fit.model, "function", None), "text", None)
        title = (
            type(fit.model).__name__ + (f" fit of {names[-1]}" if names else "") + (f" = {formula}" if formula else "")
        )
        rows = f" of {len(fit.inliers):,} rows" if len(fit.inliers) else ""
        lines = [f"{title}: {lines[0]}", f"{fit.n_inliers:,} inliers{rows}. {_noise(fit)}"]
        if fit._sites:
            lines.append(
                f"Replicates share much of their error, so the fit is to their means, at {fit._sites:,} places."
            )
        if fit.extent and fit.extent.area is not None:
            lines.append(f"It passes through {fit.extent.point.tolist()}, and covers an area of {fit.extent.area:.4g}.")
        if fit.standard_errors and not isinstance(fit.model, dict):
            lines += _parameters(fit, level, names)
    return Text("\n".join(lines))
