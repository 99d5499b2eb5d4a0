"""Cutting a cloud into surfaces, each of the simplest kind that explains it (Leonardis, Gupta and Bajcsy 1995)."""

import math
from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from sigmafree.core.interfaces import Geometry
from sigmafree.core.loss import LEAST_SQUARES
from sigmafree.core.rows import at_most, squares_of, subset
from sigmafree.engine.driver import run_search
from sigmafree.engine.polish import refined
from sigmafree.engine.search import Budget
from sigmafree.jit.arrays import Indices, Mask, RandomState, Vector
from sigmafree.samplers.uniform import uniform_drawing
from sigmafree.scans.growth import FITTED, SMOOTH, Cloud, Scope
from sigmafree.scans.merging import labels_of, merged, without_redundant
from sigmafree.scans.patches import BULK, FLAT, NEIGHBOURS, OFFSET, Patches
from sigmafree.scans.segment import MIN_POINTS, PARALLEL, WHITE, Segment, among_seeds
from sigmafree.scores import Msac

# These were set on simulated and real scans of rooms and streets.
BENT = 0.04  # The least bending of a curved surface. A scanner's warp gives a plane less.
SLAB = 0.2  # The most noise for a surface's width.
CLUTTER = 15.0  # Times the usual patch's thickness. A noisier surface must be flat in the small, as rolling ground is.
QUICK, THOROUGH = Budget(32, 0.99, False, False), Budget(128, 1.0, True, True)
CYLINDER = 2  # The last of the kinds that are always sought.
TIGHT, CLOSER = 1.05, 0.88  # What a less simple kind must gain: in worth, and in distance from the same points.
PARTS, COVERED = 16, 0.9  # The most exact parts of a rough surface, and their least share of it.


class Site(NamedTuple):
    """A cloud that is being cut up."""

    geometries: Sequence[Geometry]
    patches: Patches
    cloud: Cloud
    dither: Vector  # How far each point was moved off its layer.
    random: RandomState


def _bending(thickness: float, width: float, noise: float) -> float:
    """How far points bulge beyond their noise, for their width, times the log of how clear that is."""
    clarity = max(thickness / (noise + 1e-12), 1.0)
    return thickness / width * math.sqrt(1 - clarity**-2) * math.log(clarity)


def _worth(segment: Segment, width: float) -> float:
    """About the nats that it saves on its points. None fits them better than their patches do, but by luck."""
    noise = max(segment.noise, 1.1 * math.sqrt(segment.band.typical))
    return len(segment.rows) * math.log1p(width / (noise + 1e-3 * width))


def _bulges(segment: Segment, cloud: Cloud) -> bool:
    """Whether it leaves a plane by well over its noise. The rougher it is, the more of a bulge is only chance."""
    thickness, width = segment.spreads(cloud)
    clear = thickness > min(0.6 + 1.2 * math.sqrt(segment.band.factor), 4.5) * segment.noise
    return clear and _bending(thickness, width, segment.noise) > BENT


def _beats(segment: Segment, simpler: Segment, cloud: Cloud, width: float) -> bool:
    """Each one's noise is from a sample of its own, so with about the same points they are compared on those."""
    gain = _worth(segment, width) / _worth(simpler, width)
    if len(segment.rows) > TIGHT * len(simpler.rows) or gain < 1:
        return gain > TIGHT
    some = subset(cloud.rows, at_most(segment.rows, 4 * FITTED))
    own, theirs = (
        np.sqrt(squares_of(each.geometry, each.vector, some.values)[: some.length]) for each in (segment, simpler)
    )
    return bool(own.mean() < CLOSER * theirs.mean() and (gain > TIGHT or segment.is_exact))


def _sampled(
    site: Site, kind: int, rows: Indices, tolerance: float, budget: Budget, guesses: Sequence[Vector] = ()
) -> Vector | None:
    scoring = Msac(tolerance).scoring(1.0, 1.0, 1, (1.0, 1.0))
    some = subset(site.cloud.rows, at_most(rows, FITTED if budget.optimise else FITTED // 3))
    return run_search(site.geometries[kind], some, scoring, uniform_drawing(), budget, site.random, guesses).vector


def _best_kind(site: Site, facet: Segment, scope: Scope) -> Segment:
    """The facet, or the curved surface that it is a part of. A kind that fits it badly can still lead to another."""
    (thickness, width), roughness = facet.spreads(site.cloud), math.sqrt(facet.band.typical)
    if _bending(thickness, width, roughness / 2) < BENT / 4:
        return facet
    worth, lead, found = partial(_worth, width=width), facet, [facet]
    untried = list(range(1, len(site.geometries)))
    while untried:
        kind = untried.pop(0)
        if (
            vector := _sampled(site, kind, lead.rows, lead.noise + roughness, THOROUGH if kind > CYLINDER else QUICK)
        ) is None:
            continue
        found.append(curved := Segment(kind, site.geometries[kind], vector, lead.rows).grown(site.cloud, scope))
        if len(curved.rows) >= MIN_POINTS and worth(curved) > TIGHT * worth(lead):
            if kind > CYLINDER:  # The simpler ones may have seen too little of it.
                untried += range(1, kind)
            lead = curved
    best = facet
    for curved in sorted(found, key=lambda each: (each.kind, -worth(each))):
        if len(curved.rows) >= MIN_POINTS and _beats(curved, best, site.cloud, width) and _bulges(curved, site.cloud):
            best = curved
    return best


def _grown(site: Site, untried: Mask) -> Iterator[Segment]:
    """From the flattest places first. A point's price is the noise of the piece that has it."""
    graph, table, order = site.patches.graph, site.patches.table, np.flatnonzero(untried)
    order, prices = order[np.fmin(table[BULK], 1.0)[graph[order, ::3]].sum(1).argsort()], np.where(untried, math.inf, 0)
    free, enough = Scope(prices, np.finfo(float).max, PARALLEL, True), NEIGHBOURS * 3 // 4
    for batch in np.array_split(order, len(order) // 256 + 1):
        for seed in batch[untried[graph[batch]].sum(1) > enough].tolist():
            if not untried[seed] or len(seeds := graph[seed, untried[graph[seed]]]) <= enough:
                continue
            piece = Segment(0, site.geometries[0], table[: OFFSET + 1, seed], seeds).grown(site.cloud, free)
            untried[seeds] = untried[piece.rows] = False
            if len(piece.rows) > NEIGHBOURS:
                # A plane that touches a pillar has taken a strip of it.
                piece = _best_kind(site, piece, free._replace(least=piece.noise / 2))
            if len(piece.rows) >= MIN_POINTS:
                untried[piece.rows], prices[piece.rows] = False, piece.noise
                yield piece


def _without_losses(pieces: list[Segment], cloud: Cloud) -> Iterator[Segment]:
    labels = labels_of(pieces, cloud.rows.length)
    for index, piece in enumerate(pieces):
        if MIN_POINTS <= len(rows := piece.rows[labels[piece.rows] == index]) < len(piece.rows):
            piece = piece._replace(rows=rows).grown(cloud, among_seeds(cloud))
        if min(len(rows), len(piece.rows)) >= MIN_POINTS:
            yield piece


def _exact_part(site: Site, whole: Segment, kind: int, rows: Indices) -> Segment | None:
    # Samples may lead back to the compromise. In the tree's order, a stretch of rows may lie on one part.
    stretches = np.array_split(at_most(np.sort(rows), 4 * FITTED), 8) if kind == whole.kind else []
    guesses = [
        refined(whole.geometry, subset(site.cloud.rows, some), whole.vector, LEAST_SQUARES, 5) for some in stretches
    ]
    tolerance = 2 * math.sqrt(whole.band.typical)
    if (vector := _sampled(site, kind, rows, tolerance, THOROUGH, guesses)) is None:
        return None
    squares = squares_of(site.geometries[kind], vector, subset(site.cloud.rows, rows).values)[: len(rows)]
    if len(near := rows[squares < (1.5 * tolerance) ** 2]) < MIN_POINTS:
        return None
    prices = np.zeros(len(site.cloud.variances))
    prices[rows] = 1.0
    part = Segment(kind, site.geometries[kind], vector, near).grown(
        site.cloud, Scope(prices, 0.0, PARALLEL, True, WHITE)
    )
    return part if part.is_exact and len(part.rows) >= MIN_POINTS else None


def _parts(site: Site, whole: Segment) -> list[Segment]:
    """A band that widens can take in several exact surfaces, as at a ramp or a shaft's shoulder. On one that is itself
    rough or warped, no large part is exact."""
    if whole.band.factor < SMOOTH:
        return [whole]
    left, kinds = whole.rows, [0] + [whole.kind] * (2 if whole.kind else 0)  # A curved search can miss.
    parts: list[Segment] = []
    while len(left) > (1 - COVERED) * len(whole.rows):
        exact = (_exact_part(site, whole, kind, left) for kind in kinds)
        if (part := next(filter(None, exact), None)) is None or PARTS * len(part.rows) < len(whole.rows):
            return [whole]
        parts.append(part)
        left = np.setdiff1d(left, part.rows, assume_unique=True)
    return parts


def _simplified(site: Site, segment: Segment) -> Segment:
    """A plane, if its pieces together no longer bulge."""
    if not segment.kind or _bulges(segment, site.cloud):
        return segment
    some = site.cloud.rows.values[:3].take(at_most(segment.rows, FITTED), 1)
    normal = np.linalg.eigh(np.cov(some))[1][:, 0]
    plane = Segment(0, site.geometries[0], np.r_[normal, -normal @ some.mean(1)], segment.rows)
    return plane.refitted(site.cloud)


def _is_surface(site: Site, segment: Segment, usual: float) -> bool:
    rough, usual = site.patches.rough[segment.rows].mean() > 0.5, max(usual, site.dither[segment.rows].mean())
    return segment.noise < min(SLAB * segment.spreads(site.cloud)[1], CLUTTER * usual if rough else math.inf)


def cores_of(site: Site) -> list[Segment]:
    """The middles of the surfaces. Points at their edges, whose patches are not flat, are on none yet."""
    n = site.cloud.rows.length
    pieces = list(_without_losses(list(_grown(site, site.patches.table[BULK, :n] < FLAT)), site.cloud))
    usual = math.sqrt(np.median(site.cloud.variances[:n]))
    parts = [_simplified(site, part) for whole in merged(pieces, site.cloud) for part in _parts(site, whole)]
    surfaces = [each for each in parts if len(each.rows) >= MIN_POINTS and _is_surface(site, each, usual)]
    return without_redundant(surfaces, site.cloud)
