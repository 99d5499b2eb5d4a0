"""Replicates that share their error are one observation (the lack-of-fit test of Fisher 1922).

Counted singly, any few sites that a model can pass through look like a tight structure, and its intervals are far too
narrow. So the fit is then made to the sites' means.
"""

import math
from typing import NamedTuple

import numpy as np

from sigmafree.data.sites import REACH, sites_of
from sigmafree.data.working_set import Data
from sigmafree.fitting.comparison import Finding
from sigmafree.fitting.search import budget_of, candidate_of, search
from sigmafree.fitting.selection import select
from sigmafree.fitting.task import Task
from sigmafree.jit.arrays import Indices, Mask, Matrix, Vector
from sigmafree.verdict.candidate import CORE_SIGMAS, Candidate
from sigmafree.verdict.lopsided import signed_residuals
from sigmafree.verdict.resolution import EXACT
from sigmafree.verdict.significance import log_choose

BROAD = 10.0  # Sigmas. Rows that spread further are no repeats: they are a small structure, among far outliers.
LUCK = math.log(0.1)  # False alarms. With it, one level that is far off and errors at every level are misread alike.
LACKS_FIT = 1.645  # Standard deviations of log F: the usual 5% level. A needless fit to the means is still a valid one.


class Sites(NamedTuple):
    labels: Indices  # Of each row.
    weights: Vector  # Of each row in its site's mean; 0 if it strays from the others there.
    held: Mask  # Whether a site has any inliers.
    differ: bool  # Whether those differ by more than their replicates explain.
    lucky: bool  # Whether so many of the sites might agree by chance.

    def means(self, lines: Matrix) -> Matrix:
        return _means(self.labels, self.weights, lines)


@np.errstate(all="ignore")
def _means(labels: Indices, weights: Vector, lines: Matrix) -> Matrix:
    sums = [np.bincount(labels, np.where(weights > 0, weights * line, 0.0)) for line in lines]
    return np.array(sums) / np.bincount(labels, weights)


def _labels(best: Candidate) -> Indices:
    """A regression's levels repeat exactly, and can lie at any distance from each other."""
    spec = best.data.spec
    if spec.response is not None and (len(labels := sites_of(best.data, best.inliers, EXACT)) or spec.nonlinear):
        return labels
    return sites_of(best.data, best.inliers, REACH)


def _breadth(best: Candidate, labels: Indices) -> float:
    """The mean square of its inliers' distances from the middles of their sites, on the scale of a residual."""
    data, place = best.data, slice(*best.data.spec.place_columns)
    places = data.rows.values[place, : data.length] * (data.frame.extent / data.frame.radius[place, None])
    middles = _means(labels, 1.0 * best.inliers, places)[:, labels[best.inliers]]
    return float(np.square(places[:, best.inliers] - middles).mean())


@np.errstate(all="ignore")
def _sites(best: Candidate, labels: Indices) -> Sites | None:
    """The analysis of variance of the inliers' residuals."""
    data, dim = best.data, best.data.geometry.dim
    errors = np.nan_to_num(signed_residuals(best, np.arange(data.length)), nan=1e100).clip(-1e100, 1e100)
    counts = data.counts if data.spec.replicated else np.ones(data.length)
    sizes, centres = np.bincount(labels, counts * best.inliers), _means(labels, counts * best.inliers, errors)
    held, order = sizes > 0, np.lexsort((errors[0], labels))
    ends = np.bincount(labels).cumsum()
    centres[:, ~held] = errors[:, order[ends - 1 - np.bincount(labels) // 2][~held]]
    apart = np.square(errors - centres[:, labels]).sum(0)
    spare, repeats = np.count_nonzero(held) * dim - data.geometry.dof, (sizes.sum() - held.sum()) * dim
    if not repeats:
        return None
    within = max((counts * apart)[best.inliers].sum() / repeats, np.square(data.frame.resolution))
    if _breadth(best, labels) > BROAD**2 * within:
        return None
    between = sizes[held] @ np.square(centres[:, held]).sum(0) / max(spare, 1)
    # The shared part of the variance must be clear, and a third of it all. Less leaves every site within the noise.
    least = max(math.exp(LACKS_FIT * math.sqrt(2 / max(spare, 1) + 2 / repeats)), 1 + sizes[held].mean() / 2)
    kept = best.inliers | (apart <= CORE_SIGMAS**2 * dim * within)
    left = np.square(centres[:, ~held]).sum(0)
    odds = (
        4 * dim * max(within, between) / sizes[held].mean() / np.median(left) if len(left) else 0.0
    )  # Squared, for one component.
    lucky = odds > 0 and log_choose(len(held), len(left)) + spare / 2 * math.log(odds) > LUCK
    return Sites(labels, counts * kept, held, bool(spare > 0 and between > least * within), bool(lucky))


def _as_rows(data: Data, sites: Sites) -> Data:
    """A row for each site. A curve's variables stay as they are: one may be the row's number."""
    kept = np.flatnonzero(sites.weights)
    some = data.subset(kept[np.unique(sites.labels[kept], return_index=True)[1]])
    columns = slice(-1 if data.spec.nonlinear else 0, None)
    some.rows.values[columns, : some.length] = sites.means(data.rows.values[columns, : data.length])
    for own, shares in ((some.rows.weights, data.rows.weights), (some.masses, data.masses)):  # They had split one vote.
        own[: some.length] = np.bincount(sites.labels[kept], shares[kept]).clip(max=1.0)
    return some._replace(counts=np.ones(some.length), share=1.0)


def _fitted(task: Task, data: Data, guess: Vector) -> Finding | None:
    if data.length <= data.geometry.sample_size:
        return None
    candidate = candidate_of(task, data, search(task, data, budget_of(task), [guess]))
    return candidate and select(task, candidate)


def _with_scatter(fitted: Candidate, data: Data, sites: Sites, held: Mask) -> Candidate:
    rows = data.rows
    precisions = rows.precisions * (fitted.field.precisions(rows.values) if fitted.field else 1.0)
    squares = data.squares(fitted.vector) * precisions[: data.length]
    squares = sites.means(np.where(squares < math.inf, squares, 0.0)[None])[0]
    variance = np.maximum(squares[held] - fitted.squares[fitted.inliers], 0.0).mean() / data.geometry.dim
    return fitted._replace(data=fitted.data._replace(scatter=math.sqrt(variance)))


def by_sites(task: Task, leader: Finding) -> Finding | None:
    """A fit to one row for each site, unless the leader stands."""
    best = leader.candidate
    if not (task.adapts and len(labels := _labels(best)) and (sites := _sites(best, labels))):
        return None
    replicated = np.bincount(labels) > 1
    if leader.exists and not (sites.differ or sites.lucky):
        return None
    task, means = task.internal(), _as_rows(best.data, sites)
    used = sites.held | (sites.lucky or not leader.exists)
    found = _fitted(task, means.subset(np.flatnonzero(used)), best.vector)
    if not (found and found.significant) and (used & ~replicated).any():  # Lone outliers may drown them.
        used &= replicated
        found = _fitted(task, means.subset(np.flatnonzero(used)), best.vector)
    if found is None or not found.candidate.size or found.candidate.data.length < used.sum():
        return None
    held = used.copy()
    held[used] = found.candidate.inliers
    if leader.exists and not sites.differ and found.sound and (held == sites.held).all():
        return None
    return found._replace(candidate=_with_scatter(found.candidate, best.data, sites, held))
