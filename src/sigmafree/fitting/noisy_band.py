"""Noise that changes at once: a second instrument over part of the range, or a rougher stretch of a scan.

A smooth field cannot follow it, and the noisier rows then pass for outliers. They are the structure's own if they fill
a band of the space, lie about the model as white noise does, and end well short of the data's spread.
"""

import math
from collections.abc import Iterator

import numpy as np

from sigmafree.core.rows import at_most
from sigmafree.fitting.comparison import CLUTTERED, clutter_around
from sigmafree.fitting.doubts import WAVY, has_noisier_part, reach_of_company
from sigmafree.fitting.misfit import feet
from sigmafree.fitting.search import polished
from sigmafree.fitting.task import Task
from sigmafree.jit.arrays import Indices, Matrix, Vector
from sigmafree.verdict.candidate import Candidate
from sigmafree.verdict.field import banded_field
from sigmafree.verdict.lopsided import signed_residuals
from sigmafree.verdict.noise import RISE, noise_of

ROWS, EDGES = 512, 64
LEAST_SHARE = 0.15  # Of the rows, on either side. A shorter burst is more often a fault than a second instrument.
THICKEST = 0.1  # In radii of the data. Outliers that fill the space look like noise of about half a radius.


def _directions(places: Matrix, logs: Vector) -> Matrix:
    """Along which the logs rise, along which the rows spread, and the three axes that say most of the logs."""
    places = places - places.mean(1, keepdims=True)
    spread, rise = places @ places.T, places @ logs
    strengths, axes = np.linalg.eigh(spread)
    # The ridge keeps it from turning across a shape, where the places are the residuals.
    steepest = axes @ (rise @ axes / (strengths + 0.02 * strengths[-1] + 1e-300))
    return np.vstack((steepest, axes[:, -1], np.eye(len(rise))[np.argsort(-np.abs(rise))[:3]]))


def _clearest_band(places: Matrix, logs: Vector) -> Vector | None:
    """A direction and two edges along it, between which the logs differ most from the rest; if more than by luck."""
    n, logs, directions = len(logs), logs - logs.mean(), _directions(places, logs)
    along, cuts = directions @ places, np.linspace(0, n, min(n, EDGES) + 1).astype(int)
    order, zeros = along.argsort(), np.zeros((len(along), 1))
    along = np.hstack((zeros - 1e100, np.take_along_axis(along, order, 1), zeros + 1e100))
    sums, shares = np.hstack((zeros, logs[order].cumsum(1)))[:, cuts], (cuts - cuts[:, None]) / n
    sums[along[:, cuts] == along[:, cuts + 1]] = math.nan  # No edge parts rows of one place.
    fair = np.abs(shares - 0.5) < 0.5 - LEAST_SHARE
    gains = np.nan_to_num(np.square(sums[:, None] - sums[:, :, None]) * (fair / (n * shares * (1 - shares) + 1e-300)))
    best, *ends = np.unravel_index(gains.argmax(), gains.shape)
    if not gains.max() > 4 * math.log(n) * logs.var():
        return None
    return np.append(directions[best], (along[best, cuts[ends]] + along[best, cuts[ends] + 1]) / 2)


def _is_white(candidate: Candidate, rows: Indices) -> bool:
    """Whether the rows lie on all sides of the model, whichever side their neighbours lie on."""
    data, rows = candidate.data, at_most(rows, ROWS)
    errors = signed_residuals(candidate, rows)
    errors /= np.sqrt(np.square(errors).sum(0)) + 1e-300
    places = feet(candidate, rows)
    gaps = np.square(places).sum(0) - 2 * places.T @ places
    np.fill_diagonal(gaps, math.inf)
    alike = (errors * errors[:, gaps.argmin(1)]).sum(0).mean()
    return bool(alike < max(WAVY, RISE * math.sqrt(1.5 / (len(rows) * data.geometry.dim))))


def with_noisy_band(task: Task, leader: Candidate) -> Iterator[Candidate]:
    data, geometry = leader.data, leader.data.geometry
    if not has_noisier_part(leader):
        return
    squares = data.squares(leader.vector) * data.rows.precisions[: data.length]
    near = at_most(np.flatnonzero(leader.squares < reach_of_company(leader) ** 2), ROWS)
    places, quiet = data.rows.values[slice(*data.facts.place), : data.length], np.median(squares[leader.inliers])
    if (band := _clearest_band(places[:, near], np.log(squares[near] + quiet + 1e-300))) is None:
        return
    along = band[:-2] @ places
    within = (along > band[-2]) & (along < band[-1])
    sides = [
        noise_of(
            squares[side],
            geometry.dim,
            0,
            math.sqrt(np.median(squares[near[side[near]]]) / geometry.dim),
            data.frame.resolution,
        )
        for side in (~within, within)
    ]
    outer, inner = (max(noise.sigma, data.frame.resolution) for noise in sides)
    if not max(outer, inner) < THICKEST * data.frame.extent:
        return
    scale = math.sqrt(inner * outer)
    wide = polished(task, data, leader.vector, scale, field=banded_field(data, leader.vector, band, inner / outer))
    added = np.flatnonzero(wide.inliers & ~leader.inliers)
    if len(added) > LEAST_SHARE / 2 * wide.size and clutter_around(wide) < CLUTTERED and _is_white(wide, added):
        yield wide
