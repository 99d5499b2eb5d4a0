"""Noise that changes at once: a second instrument over part of the range, or a rougher stretch of a scan.

A smooth field cannot follow it, and the noisier rows then pass for outliers. They are the structure's own if they fill
a band of the space, lie about the model as white noise does, and end well short of the data's spread.
"""

import math

import numpy as np

from sigmafree.core.rows import at_most
from sigmafree.data.working_set import Data
from sigmafree.fitting.comparison import CLUTTERED, clutter_around
from sigmafree.fitting.doubts import WAVY, has_few_rows, has_noisier_part, reach_of_company
from sigmafree.fitting.search import polished
from sigmafree.fitting.task import Task
from sigmafree.jit.arrays import Indices, Matrix, Vector
from sigmafree.verdict.candidate import Candidate
from sigmafree.verdict.evidence import log_densities, slopes_in
from sigmafree.verdict.field import banded_field
from sigmafree.verdict.lopsided import signed_residuals
from sigmafree.verdict.noise import RISE, SURPRISE, noise_of
from sigmafree.verdict.trends import feet

ROWS, EDGES, GLANCE = 512, 24, 48
LEAST_SHARE = 0.15  # Of the rows, on either side. A shorter burst is more often a fault than a second instrument.
MIN_RATIO = 2.0  # Of the two noises. One law with tails covers less.
THICKEST = 0.1  # In radii of the data. Outliers that fill the space look like noise of about half a radius.


def _directions(places: Matrix, logs: Vector) -> Matrix:
    """Along which the logs rise, and along which they curve most (Li 1992); and the axes that say most of them."""
    places = places - places.mean(1, keepdims=True)
    strengths, axes = np.linalg.eigh(places @ places.T)
    # The ridge keeps them from turning across a shape, where the places are the residuals.
    whitening = (axes / np.sqrt(strengths + 0.02 * strengths[-1] + 1e-300)).T
    white = whitening @ places
    bends, turns = np.linalg.eigh(white * logs @ white.T)
    named = np.eye(len(places))[[np.abs(terms @ logs).argmax() for terms in (places, np.square(places))]]
    return np.vstack((white @ logs @ whitening, turns[:, np.abs(bends).argmax()] @ whitening, named))


def _clearest_band(places: Matrix, logs: Vector) -> Vector | None:
    """A direction and two edges along it, between which the logs differ most from the rest; if more than by luck."""
    n, logs, directions = len(logs), logs - logs.mean(), _directions(places, logs)
    along, cuts = directions @ places, np.linspace(0, n, min(n, EDGES) + 1).astype(int)
    order, zeros = along.argsort(), np.zeros((len(along), 1))
    along = np.hstack((zeros - 1e100, np.take_along_axis(along, order, 1), zeros + 1e100))
    sums, shares = np.hstack((zeros, logs[order].cumsum(1)))[:, cuts], (cuts - cuts[:, None]) / n
    sums[along[:, cuts] == along[:, cuts + 1]] = math.nan  # No edge parts rows of one place.
    fair = np.abs(shares - 0.5) < 0.5 - LEAST_SHARE
    gains = np.fmax(np.square(sums[:, None] - sums[:, :, None]) * (fair / (n * shares * (1 - shares) + 1e-300)), 0)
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


def _sigma(data: Data, squares: Vector, near: Vector) -> float:
    """Of some rows among outliers, from the median of those that are `near`."""
    dim, least = data.geometry.dim, data.frame.resolution
    return max(noise_of(squares, dim, 0, math.sqrt(np.median(near) / dim), least).sigma, least)


def _likeliest_edges(along: Vector, squares: Vector, outer: float, inner: float, dim: int) -> Vector:
    """To the row, as one noisy row on the quiet side would cost the field more than all the others gain."""
    order, floor = along.argsort(), -SURPRISE - dim * math.log(max(outer, inner))
    outside, inside = (
        np.fmax(-0.5 * squares[order] / each**2 - dim * math.log(each), floor) for each in (outer, inner)
    )
    along, sums = np.r_[-1e100, along[order], 1e100], np.r_[0.0, (inside - outside).cumsum()]
    sums[[0, -1]] += np.array((-1, 1)) * math.log(len(sums))  # An open end is likelier than an edge at any one row.
    gaps = np.flatnonzero(along[:-1] < along[1:])
    stop = (sums[gaps] - np.minimum.accumulate(sums[gaps])).argmax()
    ends = gaps[[sums[gaps[: stop + 1]].argmin(), stop]]
    return (along[ends] + along[ends + 1]) / 2


def _banded(task: Task, leader: Candidate, near: Indices) -> Candidate | None:
    data = leader.data
    squares = data.squares(leader.vector) * data.rows.precisions[: data.length]
    places = data.rows.values[slice(*data.facts.place), : data.length]
    quiet = np.quantile(squares[leader.inliers], 0.25)  # Or the logs of a few lucky rows would outweigh the rest.
    if (band := _clearest_band(places[:, near], np.log(squares[near] + quiet + 1e-300))) is None:
        return None
    along = band[:-2] @ places
    within = (along > band[-2]) & (along < band[-1])
    if within[near].all() or not within[near].any():
        return None
    outer, inner = (_sigma(data, squares[side], squares[near[side[near]]]) for side in (~within, within))
    if not MIN_RATIO * min(outer, inner) < max(outer, inner) < THICKEST * data.frame.extent:
        return None
    band[-2:] = _likeliest_edges(along, squares, outer, inner, data.geometry.dim)
    field = banded_field(data, leader.vector, band, inner / outer)
    return polished(task, data, leader.vector, math.sqrt(inner * outer), field=field)


def _near(leader: Candidate) -> Indices:
    return at_most(np.flatnonzero(leader.squares < reach_of_company(leader) ** 2), ROWS)


def with_noisy_band(task: Task, leader: Candidate) -> Candidate | None:
    """The same structure, with the rows of a noisier band."""
    if not has_noisier_part(leader):
        return None
    near = _near(leader)
    rough = at_most(near[~leader.inliers[near]], GLANCE)  # So few show that most near misses are no noise.
    if not (_is_white(leader, rough) and (wide := _banded(task, leader, near))):
        return None
    added = np.flatnonzero(wide.inliers & ~leader.inliers)
    gains = len(added) > LEAST_SHARE / 2 * wide.size
    return wide if gains and clutter_around(wide) < CLUTTERED and _is_white(wide, added) else None


def with_sharper_field(task: Task, leader: Candidate) -> Candidate:
    """For a regression whose smooth field may only be the nearest to a step: under the likelier of the two."""
    if not leader.field or len(leader.field.places.band) or leader.data.spec.response is None or has_few_rows(leader):
        return leader
    if (stepped := _banded(task, leader, _near(leader))) is None:
        return leader
    rows, edges = leader.members, 2 * math.log(leader.size)
    gain = np.maximum(log_densities(stepped, rows) - log_densities(leader, rows), -edges).sum() - edges
    return stepped if gain > SURPRISE * (slopes_in(stepped) - slopes_in(leader)) else leader
