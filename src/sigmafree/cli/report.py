"""Results for people and for programs."""

import json
import math
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from sigmafree.cli import printable
from sigmafree.core.rows import at_most
from sigmafree.models.extent import OUTLINED
from sigmafree.models.plane import Plane
from sigmafree.result import Fit

MAX_DIGITS = 10


def _with_error(value: float, error: float) -> str:
    """As many digits as the error's first two reach."""
    if not (0 < error < math.inf and math.isfinite(value)):
        return f"{value:.6g}"
    decimals = 1 - math.floor(math.log10(error))
    if decimals > MAX_DIGITS or max(abs(value), error) > 10**MAX_DIGITS:
        return f"{value:.{MAX_DIGITS}g} +/- {error:.1e}"
    return f"{value:.{max(decimals, 0)}f} +/- {error:.{max(decimals, 0)}f}"


def _aligned(cells: list[list[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return ["   ".join(map(str.ljust, row, widths)).rstrip() for row in cells]


def _parameters(model: Any, errors: dict[str, Any], names: Sequence[str]) -> Iterator[tuple[str, str]]:
    if hasattr(model, "labels"):  # A regression.
        values, spread = (
            np.hstack([np.broadcast_to(get(field), np.shape(getattr(model, field))) for field in model.parameters])
            for get in (partial(getattr, model), lambda field: errors.get(field, math.nan))
        )
        labels = model.labels([f"coef {name}" for name in names[:-1]])
        yield from zip(labels, map(_with_error, values.tolist(), spread.tolist()), strict=False)
        return
    for field in getattr(model, "parameters", None) or vars(model):
        values, error = np.atleast_2d(getattr(model, field)), errors.get(field, math.nan)
        spread = np.broadcast_to(math.nan if field == "R" else error, values.shape)
        cells = [list(map(_with_error, *row)) for row in zip(values.tolist(), spread.tolist(), strict=True)]
        yield from ((field if k == 0 else "", line) for k, line in enumerate(_aligned(cells)))
        if field == "R" and np.isfinite(error).all():
            yield "", f"+/- {math.degrees(np.linalg.norm(np.ravel(error))):.2g} degrees"


def _reach(fit: Fit[Any], every: bool) -> Iterator[tuple[str, str]]:
    """Far from the origin, a plane's rounded normal and offset miss it. A point on it does not."""
    if isinstance(fit.model, Plane) and fit.n_inliers:
        point = fit.model.middle(fit.data[0][at_most(np.flatnonzero(fit.inliers), OUTLINED)])
        decimals = min(max(2 - math.floor(math.log10(fit.sigma)), 0), MAX_DIGITS)
        yield "through", "   ".join(f"{value:.{decimals}f}" for value in point)
        if every and fit.extent:  # Loading the triangulation takes longer than one fit does.
            yield "area", f"{fit.extent.area:.4g}"
    elif fit.extent and fit.extent.length is not None:
        yield "length", f"{fit.extent.length:.4g}"


def _describe(fit: Fit[Any], names: Sequence[str], every: bool) -> Iterator[tuple[str, str]]:
    yield "verdict", f"{fit.status}: {fit.reason}" if fit.reason else fit.status
    if fit.model is not None:
        yield from _parameters(fit.model, fit.standard_errors or {}, names)
        yield from _reach(fit, every)
        own = fit.sigma * np.ones(1) if fit._scales is None else fit.noise[fit.inliers]
        spread = f" ({own.min():.3g} to {own.max():.3g} by row)" if own.size and own.min() < own.max() else ""
        yield "noise", f"sigma {fit.sigma:.3g}{spread}, cut {'up to ' * bool(spread)}{fit.threshold:.3g}"
        yield "inliers", f"{fit.n_inliers:,} of {len(fit.inliers):,} ({fit.inliers.mean():.1%})"
    if fit.simpler is not None:
        yield "simpler", type(fit.simpler).__name__
        yield from _parameters(fit.simpler, {}, names)
    if fit.stopped_by in ("iterations", "time"):
        yield "search", f"{fit.iterations:,} samples, stopped by the limit on {fit.stopped_by}"


def summary(
    title: str, fits: list[Fit[Any]], every: bool, names: Sequence[str], notes: Sequence[str], tabled: bool = False
) -> str:
    lines = [("columns", ", ".join(names))] * bool(names) + [("note", note) for note in notes]
    for number, fit in enumerate([] if tabled else fits, 1):
        lines += [("", ""), ("structure", f"{number}, {type(fit.model).__name__}")] * every
        lines += _describe(fit, names, every)
    if not fits:
        lines.append(("verdict", "NO_MODEL: No structure fits the rows better than chance."))
    table = _aligned([[printable(label), printable(text)] for label, text in lines])
    for fit in fits if tabled else ():
        table += [
            "",
            *map(printable, fit.summary(names=[*map(printable, names)] if fit._regression else ()).split("\n")),
        ]
    return "\n".join([printable(title), *(f"  {line}".rstrip() for line in table)])


def as_json(fits: list[Fit[Any]], every: bool, rows: bool, **context: Any) -> str:
    """One fit as an object; with `every`, a list of them."""
    results = [fit.to_dict(rows) | context for fit in fits]
    return json.dumps(results if every else results[0], allow_nan=False)
