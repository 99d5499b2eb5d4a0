"""Joining the pieces of a surface that something parts, hides or warps."""

import numpy as np

from sigmafree.core.rows import at_most, squares_of, subset
from sigmafree.jit.arrays import Indices, Mask
from sigmafree.scans.growth import FITTED, Band, Cloud, on_surface
from sigmafree.scans.patches import NEIGHBOURS
from sigmafree.scans.segment import Segment, among_seeds

WARP = 3.0  # A warp is largest at a surface's corners: this many times what the band allows for.
RIPPLE = 2.0  # Sigmas of the surfaces about it.


def _continues(piece: Segment, whole: Mask, cloud: Cloud) -> bool:
    """Whether the two touch with no step between them."""
    others, values = cloud.graph[piece.rows], cloud.rows.values
    own, place = np.nonzero(whole[others])
    if len(own) < NEIGHBOURS:
        return False
    own, theirs = piece.rows[own], others[own, place]
    steps = np.square(((values[:3, own] - values[:3, theirs]) * values[3:, theirs]).sum(0))
    return bool(np.median(steps) < 2 * max(np.median(cloud.variances[own]), piece.band.typical))


def _joined(whole: Segment, piece: Segment, continues: bool, cloud: Cloud) -> Segment | None:
    """One surface for both, if it holds them about as closely as their own."""
    share = max(FITTED * len(piece.rows) // len(whole.rows), NEIGHBOURS // 2)
    both = whole._replace(rows=np.concatenate((at_most(whole.rows, FITTED), at_most(piece.rows, share))))
    both, typical = both.grown(cloud, among_seeds(cloud)), max(whole.band.typical, piece.band.typical)
    factor = WARP**2 * whole.band.factor if continues else max(whole.band.factor, piece.band.factor) / 2
    for part in (piece, whole):
        some = np.ascontiguousarray(at_most(part.rows, FITTED // 3))
        held = on_surface.run(whole.geometry, both.vector, cloud, Band(factor, typical), among_seeds(cloud), some)
        if len(held) < 0.75 * len(some):
            return None
    return both._replace(rows=np.concatenate((whole.rows, piece.rows)), band=whole.band)


def labels_of(segments: list[Segment], length: int) -> Indices:
    """Each point's segment, or -1. A later one keeps what it took from an earlier."""
    labels = np.full(length, -1)
    for index, segment in enumerate(segments):
        labels[segment.rows] = index
    return labels


def merged(pieces: list[Segment], cloud: Cloud) -> list[Segment]:
    """The largest takes in all that it can, then the next."""
    pieces, wholes = sorted(pieces, key=lambda piece: -len(piece.rows)), []
    labels, left = labels_of(pieces, cloud.rows.length), np.ones(len(pieces), bool)
    witnesses = np.array(
        [piece.rows[np.arange(NEIGHBOURS) * len(piece.rows) // NEIGHBOURS] for piece in pieces]
    ).ravel()
    for index, whole in enumerate(pieces):
        if not left[index]:
            continue
        left[index], untried = False, left.copy()
        while True:
            loose = whole.band._replace(factor=WARP**2 * whole.band.factor)
            near = on_surface.run(whole.geometry, whole.vector, cloud, loose, among_seeds(cloud), witnesses)
            likely = np.flatnonzero(
                (2 * np.bincount(labels[near], minlength=len(pieces)) > NEIGHBOURS) & left & untried
            )
            if not len(likely):
                break
            untried[likely] = False
            for other in likely:
                if joined := _joined(whole, pieces[other], _continues(pieces[other], labels == index, cloud), cloud):
                    whole, left[other], labels[pieces[other].rows] = joined, False, index
        wholes.append(whole)
    return wholes


def without_redundant(segments: list[Segment], cloud: Cloud) -> list[Segment]:
    """A ripple on a wall, or the rounded edge of a rough box, goes to the larger or simpler surfaces about it."""
    labels, kept = labels_of(segments, cloud.rows.length), dict(enumerate(segments))
    for index in sorted(kept, key=lambda index: (-segments[index].kind, len(segments[index].rows))):
        own = kept[index]
        touching = np.bincount(labels[cloud.graph[own.rows]].ravel() + 1)[1:] >= NEIGHBOURS
        others = [
            k for k in np.flatnonzero(touching).tolist() if kept[k].kind < own.kind or len(kept[k].rows) > len(own.rows)
        ]
        if not others:
            continue
        values = subset(cloud.rows, own.rows).values
        variances = [max(kept[k].noise, own.noise / RIPPLE) ** 2 + 1e-24 for k in others]
        squares = [
            squares_of(kept[k].geometry, kept[k].vector, values) / v for k, v in zip(others, variances, strict=True)
        ]
        if np.mean(np.min(squares, 0)[: len(own.rows)] < RIPPLE**2) > 2 / 3:
            del kept[index]
            labels[own.rows] = np.take(others, np.argmin(squares, 0)[: len(own.rows)])
            for k in others:
                kept[k] = kept[k]._replace(rows=np.flatnonzero(labels == k)).refitted(cloud)
    return list(kept.values())
