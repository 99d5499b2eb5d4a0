"""Places at which many rows were measured: the levels of a calibration, or markers seen in frame after frame."""

import numpy as np

from sigmafree.data.working_set import AnyData
from sigmafree.jit.algebra import fill
from sigmafree.jit.arrays import Indices, Mask, Matrix, Vector
from sigmafree.jit.compile import helper, shared_stage, stage

REACH = 0.05  # In radii: the widest site, about 15 pixels in a usual image.
GAP, STEPS = 3.0, 3  # A site is so many times narrower than the space around it. Close ones need a shorter reach.
PROBES = 8  # Rows that show what most rows are like.
MAX_SEEDS = 1024  # Each costs a pass over the rows. With more sites, no few of them can decide a fit.


@helper
def gaps_from(places: Matrix, radii: Vector, row: int, squares: Vector) -> None:
    """Each row's squared distance from one, in radii."""
    fill(squares, 0.0)
    for column in range(len(places)):
        line, factor = places[column], 1.0 / radii[column]
        for i in range(len(squares)):
            squares[i] += ((line[i] - line[row]) * factor) ** 2


@helper
def _site_at(places: Matrix, radii: Vector, seed: int, reach: float, among: Mask, squares: Vector) -> float:
    """The widest square of a distance within which other rows lie, with hardly any just beyond; or 0. `squares` get
    each row's."""
    gaps_from(places, radii, seed, squares)
    limit, around = (GAP * reach) ** 2, 0
    for step in range(STEPS + 1):
        near = 0
        for i in range(len(squares)):
            near += among[i] & (squares[i] < limit)
        if near < 2:
            break
        if step and 4 * (around - near) < near:
            return limit
        limit, around = limit / (GAP * GAP), near
    return 0.0


@stage
def _sites(places: Matrix, radii: Vector, inliers: Mask, reach: float) -> Indices:
    n, members, alone = len(inliers), inliers.nonzero()[0], 0
    labels, squares, free = np.empty(n, np.int64), np.empty(n), np.empty(n, np.bool_)
    if not len(members):
        return labels[:0]
    for k in range(PROBES):
        alone += not _site_at(places, radii, members[k * len(members) // PROBES], reach, inliers, squares)
        if 2 * alone >= PROBES:
            return labels[:0]
    fill(free, True)
    count = 0
    for seed in range(n):
        if free[seed]:
            limit = _site_at(places, radii, seed, reach, free, squares) if count < MAX_SEEDS else 0.0
            for i in range(n if limit else 0):
                if free[i] and squares[i] < limit:
                    labels[i], free[i] = count, False
            labels[seed], free[seed] = count, False
            count += 1
    return labels


@shared_stage
def sites_of(data: AnyData, inliers: Mask, reach: float) -> Indices:
    """A number for each row, shared by those within `reach` radii; or none, unless most inliers share theirs."""
    first, stop = data.facts.place
    return _sites(data.rows.values[first:stop], data.frame.radius[first:stop], inliers, reach)
