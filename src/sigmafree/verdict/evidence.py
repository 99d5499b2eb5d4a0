"""Comparing two candidates on the same rows."""

import math

import numpy as np

from sigmafree.core.loss import LEAST_SQUARES
from sigmafree.core.rows import subset
from sigmafree.data.working_set import squares_in
from sigmafree.jit.arrays import Indices, Matrix, Vector
from sigmafree.jit.compile import shared_stage, stage
from sigmafree.verdict.candidate import AnyCandidate, Candidate, FlatCandidate, core_cut_of
from sigmafree.verdict.covariance import linearised
from sigmafree.verdict.field import E_FOLDS, SLOPES
from sigmafree.verdict.lopsided import signed_residuals, with_own_axes
from sigmafree.verdict.noise import SURPRISE, log_peak
from sigmafree.verdict.probabilities import log_falloff
from sigmafree.verdict.resolution import EXACT, credited, is_exact

STRAY_SPAN = 2 * E_FOLDS / math.sqrt(2 * math.pi)  # Densities here are over a unit Gaussian's peak.
UNUSUAL = 1.0  # Nats against proportional noise, in place of the price of a fitted slope: even noise is commoner.


def log_densities(candidate: Candidate, rows: Indices, wider: float = 1.0) -> Vector:
    noise, dim = candidate.noise._replace(scale=wider * candidate.noise.scale), candidate.data.geometry.dim
    x = np.fmin(candidate.squares[rows] / noise.scale**2, 1e300)
    heights = 0.5 * dim * np.log(candidate.rows.precisions[rows] / noise.scale**2)
    return heights + log_peak(noise.tails, dim) + log_falloff(x, noise.tails, dim)


@np.errstate(all="ignore")
def _as_a_cluster(tight: Candidate, rows: Indices) -> Vector:
    """Log densities of the rows that it leaves, if the logs of their distances are Gaussian."""
    left, dim = ~tight.inliers[rows], tight.data.geometry.dim
    logs, densities = (
        0.5 * np.log(tight.squares[rows[left]] / tight.rows.precisions[rows[left]]),
        np.full(len(rows), -np.inf),
    )
    if len(logs) > 2 and np.isfinite(logs.sum()):
        spread = math.hypot(logs.std(), tight.noise.sigma / math.exp(logs.mean()))
        shell = math.lgamma(0.5 * dim) + (0.5 * dim - 1) * math.log(2) - dim * logs
        densities[left] = (
            shell - 0.5 * np.square((logs - logs.mean()) / spread) - math.log(spread * math.sqrt(2 * math.pi))
        )
    return densities


@np.errstate(all="ignore")
def _as_another(tight: Candidate, rows: Indices) -> tuple[Vector, float]:
    """Log densities of the rows, if those that it leaves follow a second model of its kind; and the price of that."""
    geometry, left = tight.data.geometry, ~tight.inliers[rows]
    freedom = np.count_nonzero(left) - geometry.dof
    if geometry.dim > 1 or tight.data.facts.paired or freedom < 2 * geometry.dof:
        return np.zeros(len(rows)), math.inf
    part = subset(tight.data.rows, rows)
    terms = linearised.run(geometry, part, tight.vector, LEAST_SQUARES)[0][:, 0, : len(rows)]
    terms = terms * np.sqrt(part.precisions[: len(rows)])
    if not np.isfinite(np.square(terms).sum()):
        return np.zeros(len(rows)), math.inf
    errors, slopes = terms[0], terms[1 + geometry.free]
    moved = errors - np.linalg.lstsq(slopes[:, left].T, errors[left], rcond=None)[0] @ slopes
    variance = max(moved[left] @ moved[left] / freedom, tight.noise.sigma**2)
    densities = 0.5 * (np.log(part.precisions[: len(rows)] / variance) - moved * moved / variance)
    return densities, SURPRISE + 0.5 * geometry.dof * math.log1p(errors[left] @ errors[left] / variance)


def _in_their_shapes(tight: Candidate, wide: Candidate, rows: Indices) -> tuple[Candidate, Candidate]:
    """Noise that is far narrower one way would make any slice across it look like a tight structure."""
    dim = wide.data.geometry.dim
    if dim == 1 or is_exact(tight) or wide.noise.freedom < 2 * dim * dim:
        return tight, wide
    floor = max(EXACT * wide.noise.scale, wide.data.frame.resolution) ** 2
    # The wide model's own error can hide how narrow that is, and the tight one's cannot.
    shaped, least = min(
        (with_own_axes(wide._replace(vector=each.vector), rows, floor) for each in (wide, tight)),
        key=lambda pair: pair[0].noise.scale,
    )
    if not log_densities(shaped, rows).sum() > log_densities(wide, rows).sum() + SURPRISE * dim:
        return tight, wide
    return with_own_axes(tight, rows, min(least, tight.noise.scale**2))[0], shaped


def are_one_sided(candidate: Candidate, rows: Indices, share: float = 0.95) -> bool:
    """Whether over a `share` lie on one side of it. A noisier part of it would lie on both."""
    if candidate.data.geometry.dim > 1 or len(rows) < 3:
        return False
    residuals = signed_residuals(candidate, rows)
    if len(rows) * math.log(2) < SURPRISE:  # So few share a sign by chance, but not a size as well.
        return bool(abs(residuals.mean()) > 5 * residuals.std())
    # Many rows hold some outliers on the other side, and need no such share to show it.
    return bool(abs(np.sign(residuals).mean()) > min(2 * share - 1, 0.4 + 2 / math.sqrt(len(rows))))


def _lie_to_one_side(tight: Candidate, wide: Candidate, left: Indices) -> bool:
    """A model of one stretch passes to one side of the rest by its own error. That is no sign against them, if the
    wide one goes through them and fits that stretch as well."""
    if not are_one_sided(tight, left):
        return False
    own = tight.members
    return are_one_sided(wide, left) or (log_densities(tight, own) - log_densities(wide, own)).sum() > SURPRISE


def slopes_in(candidate: Candidate) -> int:
    return 0 if candidate.field is None else int(np.count_nonzero(candidate.field.vector[SLOPES:]))


def evidence_for_core(tight: Candidate, wide: Candidate) -> float:
    """The log Bayes factor of a tight structure among the rows of a wide one, against the wide one alone.

    The tight one pays for its share, for which rows it takes and for placing its parameters so finely, and so a lucky
    subset gains nothing.
    """
    rows = wide.members
    second = _as_another(tight, rows)
    tight, wide = map(credited, _in_their_shapes(tight, wide, rows))
    usual, weights = log_densities(wide, rows), wide.data.rows.weights[rows]
    share = min(max(float(np.mean(tight.inliers[rows])), 1e-9), 1 - 1e-9) if len(rows) else 0.5
    own = math.log(share) + log_densities(tight, rows) - usual
    # The rows that it leaves are as the wide one has them, or further out, or at one distance, or a second model.
    others = (usual, 0.0), (log_densities(wide, rows, 2.0), 0.0), (_as_a_cluster(tight, rows), SURPRISE), second
    gain = max(np.logaddexp(own, math.log1p(-share) + other - usual) @ weights - cost for other, cost in others)
    if wide.field is not None and are_one_sided(tight, left := rows[~tight.inliers[rows]]):
        gain += (1 - share) * weights.sum() * math.log(2) - SURPRISE
        # If the field's noisiest part is too, they are a run, and their place says which rows they are.
        if are_one_sided(wide, rows[wide.rows.precisions[rows].argsort()[: len(left)]]):
            gain -= weights.sum() * (share * math.log(share) + (1 - share) * math.log1p(-share))
    return float(
        gain
        + tight.data.geometry.dof * math.log(tight.noise.scale / wide.noise.scale)
        + SURPRISE * (slopes_in(wide) - slopes_in(tight))
    )


def _on_its_own(candidate: Candidate, rows: Indices, slopes: Matrix) -> float:
    """The log probability of a regression's rows, with its parameters and its share of outliers integrated out.

    Outliers are a second model or a cluster; or as likely in any e-fold of distance, which favours no law of noise.
    """
    own, precisions = candidate.inliers[rows], candidate.rows.precisions[rows]
    kept, left = np.count_nonzero(own), rows[~own]
    distances = 0.5 * np.log(np.fmin(candidate.squares[left] / precisions[~own], 1e300))
    second, price = _as_another(candidate, left)
    anywhere = -distances.sum() - len(left) * math.log(STRAY_SPAN)
    strays = max(anywhere, second.sum() - price, _as_a_cluster(candidate, left).sum() - SURPRISE)
    fit = log_densities(candidate, rows[own]).sum() + strays
    which = math.lgamma(kept + 1) + math.lgamma(len(left) + 1)
    information = (slopes * (own * precisions / candidate.noise.scale**2)) @ slopes.T
    placing = -0.5 * np.linalg.slogdet(information + np.eye(len(slopes)))[1]  # A step of 1 is a parameter's own size.
    return float(fit + which + placing - SURPRISE * (slopes_in(candidate) + bool(candidate.noise.tails)))


def evidence_for_proportion(relative: Candidate, other: Candidate) -> float:
    """The log Bayes factor of noise in proportion to the value, against another law.

    Each is the tighter somewhere, so neither is a core of the other. NaN where the other leaves a run of outliers,
    which `evidence_for_core` knows better.
    """
    rows, geometry = np.flatnonzero(relative.inliers | other.inliers), relative.data.geometry
    left = rows[~other.inliers[rows]]
    one_sided = _lie_to_one_side(other, relative, left)
    if one_sided and are_one_sided(relative, left):
        return math.nan
    terms = linearised.run(geometry, relative.rows, relative.vector, relative.loss)[0]
    slopes = terms[1 + geometry.free, 0][:, rows]
    with np.errstate(all="ignore"):
        gain = _on_its_own(credited(relative), rows, slopes) - _on_its_own(credited(other), rows, slopes)
    gain -= one_sided * len(left) * math.log(2)
    return gain + SURPRISE - UNUSUAL if math.isfinite(gain) else math.nan


@shared_stage
def largest_square(candidate: AnyCandidate) -> float:
    """Of a residual that noise could give. From few rows, sigma may be far too small."""
    return core_cut_of(candidate.noise) ** 2 * math.exp(8 / candidate.noise.freedom)


@stage
def loss_against(candidate: FlatCandidate, vector: Vector) -> float:
    """How much worse another model fits, as a chi-square. Noise has Student's tails, and ends at five sigmas."""
    squares, variance, loss = squares_in(candidate.data, vector), candidate.noise.sigma**2, 0.0
    for i in range(len(squares)):
        theirs, own = squares[i] * candidate.rows.precisions[i] / variance, candidate.squares[i] / variance
        if theirs < 25 or own < 25:
            loss += 5 * math.log((4 + (theirs if theirs < 25 else 25.0)) / (4 + (own if own < 25 else 25.0)))
    return loss
