"""Cutting a cloud into surfaces, each of the simplest kind that explains it (Leonardis, Gupta and Bajcsy 1995)."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from sigmafree.core.interfaces import Geometry
from sigmafree.core.rows import at_most, subset
from sigmafree.engine.driver import run_search
from sigmafree.engine.search import Budget
from sigmafree.jit.arrays import Mask, RandomState, Vector
from sigmafree.samplers.uniform import uniform_drawing
from sigmafree.scans.growth import FITTED, Cloud, Scope
from sigmafree.scans.merging import labels_of, merged, without_redundant
from sigmafree.scans.patches import BULK, FLAT, NEIGHBOURS, OFFSET, Patches
from sigmafree.scans.segment import MIN_POINTS, PARALLEL, Segment, among_seeds
from sigmafree.scores import Msac

# These were set on simulated and real scans of rooms and streets.
BENT = 0.04  # The least bending of a curved surface. A scanner's warp gives a plane less.
SLAB = 0.2  # The most noise for a surface's width.
CLUTTER = 15.0  # Times the usual patch's thickness. A noisier surface must be flat in the small, as rolling ground is.
DRAWS = Budget(32, 0.99, False, False)
TIGHT = 1.05  # What a less simple kind must gain.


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
    """About the nats that it saves on its points."""
    return len(segment.rows) * math.log1p(width / (segment.noise + 1e-3 * width))


def _best_kind(site: Site, facet: Segment, scope: Scope) -> Segment:
    """The facet, or the curved surface that it is a part of."""
    best, (thickness, width), roughness = facet, facet.spreads(site.cloud), math.sqrt(facet.band.typical)
    if _bending(thickness, width, roughness / 2) < BENT / 4:
        return facet
    for kind, geometry in enumerate(site.geometries[1:], 1):
        scoring = Msac(best.noise + roughness).scoring(1.0, 1.0, 1, (1.0, 1.0))
        rows = subset(site.cloud.rows, at_most(best.rows, FITTED // 3))
        if (vector := run_search(geometry, rows, scoring, uniform_drawing(), DRAWS, site.random).vector) is not None:
            curved = Segment(kind, geometry, vector, best.rows).grown(site.cloud, scope)
            better = len(curved.rows) >= MIN_POINTS and _worth(curved, width) > TIGHT * _worth(best, width)
            if better and _bending(*curved.spreads(site.cloud), curved.noise) > BENT:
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


def _is_surface(site: Site, segment: Segment, usual: float) -> bool:
    rough, usual = site.patches.rough[segment.rows].mean() > 0.5, max(usual, site.dither[segment.rows].mean())
    return segment.noise < min(SLAB * segment.spreads(site.cloud)[1], CLUTTER * usual if rough else math.inf)


def cores_of(site: Site) -> list[Segment]:
    """The middles of the surfaces. Points at their edges, whose patches are not flat, are on none yet."""
    n = site.cloud.rows.length
    pieces = list(_without_losses(list(_grown(site, site.patches.table[BULK, :n] < FLAT)), site.cloud))
    usual = math.sqrt(np.median(site.cloud.variances[:n]))
    surfaces = [each for each in merged(pieces, site.cloud) if _is_surface(site, each, usual)]
    return without_redundant(surfaces, site.cloud)
