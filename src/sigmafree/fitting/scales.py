"""Rows at two scales. No one frame suits both a dense part and the rest, so each is searched in its own."""

import math

import numpy as np

from sigmafree.data.dense import dense_rows
from sigmafree.data.working_set import Data
from sigmafree.fitting.comparison import Finding, assess
from sigmafree.fitting.doubts import NEARLY_ALL
from sigmafree.fitting.search import PROBE_DRAWS, budget_of, candidate_of, is_dear, polished, search
from sigmafree.fitting.selection import select
from sigmafree.fitting.task import Task, centred_on
from sigmafree.jit.arrays import Indices


def _structure_in(task: Task, part: Data) -> Finding | None:
    if part.length <= part.geometry.sample_size:
        return None
    task = task.internal()
    candidate = candidate_of(task, part, search(task, part, min(8 * PROBE_DRAWS, budget_of(task))))
    finding = candidate and select(task, candidate)
    whole = finding and finding.candidate.data.length == part.length  # Not one that was sought beside a flat.
    return finding if whole and finding and finding.significant and not finding.flat else None


def _rows_kept(whole: Finding, rows: Indices, rival: Finding | None) -> int:
    """How many of the `rows` the whole's answer keeps. It loses those that a rival among them clearly fits better."""
    inliers = whole.candidate.inliers[rows]
    if rival is not None and len(taken := np.flatnonzero(inliers & rival.candidate.inliers)):
        mine, theirs = (
            np.median(each.data.squares(each.vector)[where]) * each.data.frame.unit**2
            for each, where in ((whole.candidate, rows[taken]), (rival.candidate, taken))
        )
        if (
            not mine
            < 4 * math.exp(16 / rival.candidate.noise.freedom) * theirs
            + (whole.candidate.data.frame.resolution * whole.candidate.data.frame.unit) ** 2
        ):
            inliers = inliers & ~rival.candidate.inliers
    return int(np.count_nonzero(inliers))


def _is_only_around(whole: Finding, rows: Indices, rival: Finding) -> bool:
    """Whether a rival among the `rows` is a slab around the whole's answer, which has met its surroundings already."""
    own, theirs = whole.candidate.inliers[rows], rival.candidate.inliers
    shared = np.count_nonzero(own & theirs)
    most = 2 * shared > max(whole.candidate.size, rival.candidate.size)
    thin, thick = (each.candidate.noise.sigma * each.candidate.data.frame.unit for each in (whole, rival))
    slab = thick > 3 * thin and shared >= NEARLY_ALL * np.count_nonzero(own)
    return bool(whole.sound and whole.significant and most and slab)


def _without(task: Task, whole: Finding, clump: Indices, rest: Indices, outer: Finding) -> Finding:
    """Refitted without a clump, which would bend it and mislead the later stages. Replicates with noise of their own
    stay, and so does any part of a regression: where its values are small, its noise may be too."""
    best, data = whole.candidate, whole.candidate.data
    noise = outer.candidate.noise.sigma * outer.candidate.data.frame.unit / data.frame.unit
    held, scatter = best.inliers[clump].mean() > 0.5, np.sqrt(np.fmin(best.squares[clump], 1e100)).std()
    if held and (data.spec.response is not None or 5 * scatter > noise):
        return whole
    scale, field = (noise, None) if held else (best.noise.scale, best.field)
    found = assess(task, polished(task, data.subset(rest), best.vector, scale, field=field))
    if held and NEARLY_ALL * outer.candidate.size > found.candidate.size:  # It has lost a noisier part with its field.
        return outer
    return found if found.sound else whole


def across_scales(task: Task, data: Data, whole: Finding | None) -> Finding | None:
    """The largest of the structures in the whole, in its dense part and in the rest."""
    if not task.searches:
        return whole
    dense, clumped = dense_rows(data)
    if not len(dense) or (whole and whole.candidate.data.length < data.length):
        return whole
    if data.spec.nonlinear and not clumped:  # A curve's values are dense wherever it levels off.
        return whole
    if whole and whole.significant and is_dear(data):  # Two more searches are too dear if it holds most of each part.
        inliers = whole.candidate.inliers
        if whole.sound and min(inliers[dense].mean(), np.delete(inliers, dense).mean()) > 0.5:
            return whole
    rest, zoomed = np.delete(np.arange(data.length), dense), centred_on(task, data, dense)
    inner, outer = (
        None if data.spec.nonlinear else _structure_in(task, zoomed.subset(dense)),
        _structure_in(task, centred_on(task, data, rest).subset(rest)),
    )
    beside_clump = outer if clumped and not inner else None
    if whole and outer and _is_only_around(whole, rest, outer):
        outer = None
    size = 0
    # A regression that shows no relation, and has the dense part within its noise, is only the outliers.
    around = whole is not None and inner is not None and not whole.significant and whole.candidate.inliers[dense].all()
    if whole is not None and whole.sound and not around:
        # A clump with no structure of its own is one observation, repeated.
        size = _rows_kept(whole, rest, outer) + (_rows_kept(whole, dense, inner) if inner or not clumped else 1)
    if inner is not None:
        own = inner.candidate
        grown = polished(task, zoomed, own.vector, own.noise.scale, field=own.field)
        # Beyond its part it may have bent through other structures, so there it meets its challengers again.
        inner = select(task.internal(), grown) if NEARLY_ALL * grown.size > max(size, own.size) else assess(task, grown)
    best = max(filter(None, (inner, outer)), key=lambda finding: finding.candidate.size, default=None)
    if best is not None and NEARLY_ALL * best.candidate.size > size:
        return best
    return _without(task, whole, dense, rest, beside_clump) if whole and beside_clump else whole
