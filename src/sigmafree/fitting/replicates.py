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
from sigmafree.jit.arrays import Array, Indices, Mask, Matrix, Vector
from sigmafree.verdict.candidate import CORE_SIGMAS, Candidate
from sigmafree.verdict.lopsided import signed_residuals
from sigmafree.verdict.resolution import EXACT
from sigmafree.verdict.significance import log_choose

BROAD = 10.0  # Sigmas. Rows that spread further are no repeats: they are a small structure, among far outliers.
# One wrong site is taken to be about as common as errors at all of them, and each further one five times rarer.
LUCK, FURTHER = math.log(0.5), math.log(5.0)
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
def _means(labels: Indices, weights: Array, lines: Matrix) -> Matrix:
    sums = [np.bincount(labels, np.where(weights > 0, weights * line, 0.0)) for line in lines]
    return np.array(sums) / np.bincount(labels, weights)


def site_labels(best: Candidate) -> Indices:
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


def _may_be_luck(nearness: Vector, count: int, spare: int, wrong: int) -> bool:
    """Of `count` sites, some are left out: `nearness` has the square that would do for each, over its own. `wrong` of
    them are replicated, and it is less likely the more of those are."""
    if not len(nearness):
        return False
    log_nfa = log_choose(count, len(nearness)) + spare / 2 * np.log(np.median(nearness))
    return bool(not log_nfa < LUCK - FURTHER * max(wrong - 1, 0))


@np.errstate(all="ignore")
def _sites(best: Candidate, labels: Indices) -> Sites | None:
    """The analysis of variance of the inliers' residuals."""
    data, dim = best.data, best.data.geometry.dim
    precisions, counts = (
        best.rows.precisions[: data.length],
        data.counts if data.spec.replicated else np.ones(data.length),
    )
    errors = np.nan_to_num(signed_residuals(best, np.arange(data.length)) / np.sqrt(precisions), nan=1e100)
    weights, members = counts * precisions * best.inliers, np.bincount(labels)
    totals, centres = np.bincount(labels, weights), _means(labels, weights, errors)
    held, medians = totals > 0, np.lexsort((errors[0], labels))[members.cumsum() - 1 - members // 2]
    centres[:, ~held] = errors[:, medians[~held]]
    apart, off = np.square(errors - centres[:, labels]).sum(0) * precisions, np.square(centres).sum(0)
    size, spare = counts @ best.inliers / held.sum(), int(held.sum()) * dim - data.geometry.dof
    if not (repeats := (size - 1) * held.sum() * dim) > 0:
        return None
    within = np.maximum((counts * apart)[best.inliers].sum() / repeats, np.square(data.frame.resolution))
    if _breadth(best, labels) > BROAD**2 * within:
        return None
    between = totals[held] @ off[held] / max(spare, 1)
    # The shared part of the variance must be clear, and a third of it all. Less leaves every site within the noise.
    differ = spare > 0 and between > within * max(
        math.exp(LACKS_FIT * math.sqrt(2 / spare + 2 / repeats)), 1 + size / 2
    )
    nearness = 4 * dim * np.maximum(within, between) / (off * np.bincount(labels, counts * precisions))[~held]
    lucky = _may_be_luck(nearness, len(held), spare, int((members[~held] > 1).sum()))
    kept = best.inliers | (apart <= CORE_SIGMAS**2 * dim * within)
    return Sites(labels, counts * precisions * kept, held, bool(differ), lucky)


def _as_rows(data: Data, sites: Sites) -> Data:
    """A row for each site. A curve's variables stay as they are: one may be the row's number."""
    kept = np.flatnonzero(sites.weights)
    some = data.subset(kept[np.unique(sites.labels[kept], return_index=True)[1]])
    columns = slice(-1 if data.spec.nonlinear else 0, None)
    some.rows.values[columns, : some.length] = sites.means(data.rows.values[columns, : data.length])
    for own, shares in ((some.rows.weights, data.rows.weights), (some.masses, data.masses)):  # They had split one vote.
        own[: some.length] = np.bincount(sites.labels[kept], shares[kept]).clip(max=1.0)
    some.rows.precisions[: some.length] = _means(
        sites.labels, sites.weights > 0, data.rows.precisions[None, : data.length]
    )
    return some._replace(counts=np.ones(some.length), share=1.0)


def _fitted(task: Task, data: Data, guess: Vector) -> Finding | None:
    if data.length <= data.geometry.sample_size:
        return None
    candidate = candidate_of(task, data, search(task, data, budget_of(task), [guess]))
    return candidate and select(task, candidate)


def _with_scatter(fitted: Candidate, data: Data, sites: Sites, held: Mask) -> Candidate:
    squares = data.squares(fitted.vector)
    whole = sites.means(np.where(squares < math.inf, squares, 0.0)[None])[0, held]
    excess = whole * fitted.rows.precisions[fitted.members] - fitted.squares[fitted.inliers]
    variance = np.maximum(excess, 0.0).mean() / data.geometry.dim
    return fitted._replace(data=fitted.data._replace(scatter=math.sqrt(variance)))


def by_sites(task: Task, leader: Finding) -> Finding | None:
    """A fit to one row for each site, unless the leader stands."""
    best = leader.candidate
    if not (task.adapts and len(labels := site_labels(best)) and (sites := _sites(best, labels))):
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
