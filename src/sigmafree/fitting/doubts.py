"""Signs that a candidate may not be the answer. Each is cheap, and calls for a dearer challenger."""

import math

import numpy as np

from sigmafree.core.spec import MIN_WIDTH
from sigmafree.data.sites import PROBES, gaps_from
from sigmafree.data.working_set import squares_in
from sigmafree.engine.polish import CROWDED
from sigmafree.jit.arrays import Mask, Matrix, Vector
from sigmafree.jit.compile import helper, shared_stage, stage
from sigmafree.scores.scale_free import ROUNDING
from sigmafree.verdict.candidate import AnyCandidate

NEARLY_ALL = 0.9
CLOSE = 0.2  # In radii of the data. In a plot of them all, rows so near a model seem to follow it.
WAVY = 0.2  # The correlation of neighbours' signs: over three standard deviations of that of 500 rows of noise.
ASIDE = 0.7  # Radii between the middles of two parts. The halves of an image lie 1 or more apart.
FEW = 40  # Degrees of freedom. With more, no subset is much tighter than the rest by luck.


@stage
def _split(masses: Vector, inliers: Mask) -> tuple[float, float]:
    inside = outside = 0.0
    for i in range(len(inliers)):
        inside, outside = inside + masses[i] * inliers[i], outside + masses[i] * (not inliers[i])
    return inside, outside


@stage
def _within(squares: Vector, reach: float) -> int:
    """A kernel that used `np.count_nonzero` would import SciPy's linear algebra as it loads."""
    count = 0
    for square in squares:
        count += square < reach * reach
    return count


@shared_stage
def has_few_rows(best: AnyCandidate) -> bool:
    return min(best.noise.freedom, best.size * best.data.geometry.dim) < FEW


@shared_stage
def has_company(best: AnyCandidate) -> bool:
    """Whether many other rows lie just beyond its own."""
    return best.noise.odds > CROWDED / 5


@helper
def _middle_and_spread(line: Vector, squares: Vector, low: float, high: float) -> tuple[float, float]:
    count = first = second = 0.0
    for i in range(len(squares)):
        value = line[i] if low <= squares[i] < high else 0.0
        count, first, second = count + (low <= squares[i] < high), first + value, second + value * value
    return first / count, math.sqrt(abs(second / count - (first / count) ** 2))


@stage
def _apart(places: Matrix, squares: Vector, cut: float, reach: float) -> float:
    """How differently the rows from the cut to `reach` lie from those within it: by their middles, or, as a band across
    the middle does, by their spreads."""
    apart = 0.0
    for line in places:
        inner, broad = _middle_and_spread(line, squares, 0.0, cut * cut)
        outer, narrow = _middle_and_spread(line, squares, cut * cut, reach * reach)
        apart += (inner - outer) ** 2 + (2 * (broad - narrow)) ** 2
    return math.sqrt(apart)


@shared_stage
def reach_of_company(best: AnyCandidate) -> float:
    """Noise 30 times its own shows within it. With more components, little of that lies near, and few outliers do."""
    return 8 * best.data.geometry.dim * best.noise.cut


@shared_stage
def has_noisier_part(best: AnyCandidate) -> bool:
    """Whether many rows lie around it, beyond what the clutter further out would explain."""
    data, reach = best.data, reach_of_company(best)
    near, (first, stop) = _within(best.squares, reach), data.facts.place
    around, clutter = near - best.size, (_within(best.squares, 2 * reach) - near) / (2**data.geometry.dim - 1)
    if best.size <= 2 * data.geometry.dof or 6 * (around - clutter / 2) <= best.size:
        return False
    # Matches always have near misses, and clutter goes on. But both lie all over, and a noisier part does not.
    apart = _apart(data.rows.values[first:stop], best.squares, best.noise.cut, reach) / data.frame.radius[first]
    if data.facts.paired:  # The fewer they are, the likelier they are one object.
        return apart * around > ASIDE * max(around, best.size / 2)
    return 4 * clutter < around or apart * around > ASIDE * (around - clutter)


@shared_stage
def fills_the_space(best: AnyCandidate) -> bool:
    """Whether nearly all rows lie about it. The box that a shape's outliers fill passes for a thick shape."""
    return _within(best.squares, 8 * best.noise.cut) >= NEARLY_ALL * best.data.rows.length


@shared_stage
def may_hide_others(best: AnyCandidate) -> bool:
    """Whether it could be a compromise between structures, or no more than the space that the rows fill."""
    if best.data.facts.paired:
        return best.data.facts.is_map and 2 * best.size > best.data.rows.length
    too_thin_to_see = best.noise.sigma < ROUNDING * MIN_WIDTH * best.data.frame.extent and has_company(best)
    return too_thin_to_see or fills_the_space(best)


@shared_stage
def may_be_outnumbered(best: AnyCandidate) -> bool:
    data = best.data
    inside, outside = _split(data.masses, best.inliers)
    if not (outside > inside if data.geometry.high_leverage else 2 * best.size < data.rows.length):
        return False
    # The matches of a larger structure would agree with their neighbours, and hold a fair share of the prior.
    return len(data.facts.coherent) == 0 or 2 * outside > inside


@shared_stage
def may_touch_walls(best: AnyCandidate) -> bool:
    """For a round shape. Walls would leave many rows beside it, or be far thinner than it is."""
    data = best.data
    if data.facts.area_factor == 1 or data.geometry.dim > 1:
        return False
    thick = best.noise.sigma > MIN_WIDTH * data.frame.extent
    return thick or 2 * best.size < data.rows.length or has_company(best) or best.noise.tails > 0


@shared_stage
def may_be_lopsided(best: AnyCandidate) -> bool:
    """It looks like long tails. Real matches nearly always have those, so there it must also seem to lose rows.
    Among few matches, too few are lost to show it."""
    if best.data.geometry.dim == 1:
        return False
    if best.data.facts.paired and best.noise.odds > CROWDED / 20:
        return True
    return best.noise.tails > 0 and (not best.data.facts.paired or best.size < FEW)


@stage
def _go_on_smoothly(places: Matrix, radii: Vector, squares: Vector, inliers: Mask, reach: float) -> bool:
    """Whether, of a few rows within reach that are no inliers, most have a nearest neighbour that is as far out."""
    n, left, count, rough = len(inliers), np.empty(len(inliers), np.int64), 0, 0
    for i in range(n):
        left[count] = i
        count += squares[i] < reach * reach and not inliers[i]
    gaps = np.empty(n)
    for k in range(PROBES):
        row, nearest = left[k * count // PROBES], 0
        gaps_from(places, radii, row, gaps)
        gaps[row] = math.inf
        for i in range(n):
            nearest = i if gaps[i] < gaps[nearest] else nearest
        rough += not squares[row] / 16 < squares[nearest] < 16 * squares[row]
        if 4 * rough > PROBES:
            return False
    return True


@shared_stage
def reach_of_misfit(best: AnyCandidate) -> float:
    """A regression's own error can carry it any distance from the rows that it leaves."""
    return CLOSE * best.data.frame.extent if best.data.facts.paired or len(best.data.facts.sides) == 1 else math.inf


@shared_stage
def may_miss_smoothly(best: AnyCandidate) -> bool:
    """Whether it leaves many rows that are close to it, and few just beyond those. Clutter would go on."""
    data, reach = best.data, reach_of_misfit(best)
    first, stop = data.facts.place
    if stop - first > 3 or data.geometry.high_leverage:
        return False
    squares = squares_in(data, best.vector)
    close, size = _within(squares, reach), best.size
    if not (0 < size < NEARLY_ALL * close and 2 * (_within(squares, 3 * reach) - close) < close - size):
        return False
    return _go_on_smoothly(data.rows.values[first:stop], data.frame.radius[first:stop], squares, best.inliers, reach)
