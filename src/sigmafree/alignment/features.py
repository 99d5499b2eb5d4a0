"""Matching places on two surfaces by histograms of the angles between their normals (after Rusu and others 2009)."""

import math

import numpy as np

from sigmafree.alignment.clouds import Surface, thinned
from sigmafree.data.tree import MAX_NEIGHBOURS
from sigmafree.jit.algebra import dot, minus, triple_at
from sigmafree.jit.arrays import Array, IndexMatrix, Indices, Mask, Matrix, Vector
from sigmafree.jit.compile import inlined, stage

BINS, ANGLES = 5, 4
SCALES = 1.0, 2.0, 3.0  # In voxels, of the clouds whose nearest points a place is described by.
CHUNK = 256  # Places compared at a time, so that their similarities stay in the cache.


@inlined
def _vote(histogram: Vector, angle: int, share: float) -> None:
    place = min(max(share, 0.0), 0.999) * (BINS - 1)
    histogram[angle * BINS + int(place)] += 1.0 - place % 1.0
    histogram[angle * BINS + int(place) + 1] += place % 1.0


@stage
def _histograms(own: Matrix, others: Matrix, near: IndexMatrix, graph: IndexMatrix) -> Matrix:
    """Rows hold a point and its normal. Scans do not say which side is out, so no angle depends on a normal's sign."""
    plain, blended = np.zeros((len(own), ANGLES * BINS)), np.zeros((len(own), ANGLES * BINS))
    for i in range(len(own)):
        point, normal, side = triple_at(own[i], 0), triple_at(own[i], 3), 0.0
        for j in near[i]:
            side += dot(normal, minus(triple_at(others[j], 0), point)) if j >= 0 else 0.0
        for j in near[i]:
            gap, theirs = minus(triple_at(others[j], 0), point), triple_at(others[j], 3)
            length, cosine = math.sqrt(dot(gap, gap)), dot(normal, theirs)
            if j >= 0 and length > 0.0:
                rise, fall = dot(normal, gap) / length, dot(theirs, gap) / length
                _vote(plain[i], 0, 0.33 + 0.67 * (rise if side > 0.0 else -rise))
                _vote(plain[i], 1, abs(fall))
                _vote(plain[i], 2, math.sqrt(max(1.0 - cosine * cosine, 0.0)))
                _vote(plain[i], 3, 0.5 * abs(rise + (fall if cosine > 0.0 else -fall)))
    for i in range(len(own)):
        for j in graph[i]:
            for k in range(ANGLES * BINS):
                blended[i, k] += plain[j, k] + 0.5 * plain[i, k]
    return blended


def _rows(surface: Surface) -> Matrix:
    return np.c_[surface.points.T, surface.normals.T].copy()


def described(surface: Surface, size: float) -> Array:
    """A unit vector for each point. Their products are Bhattacharyya's coefficients."""
    parts = []
    for scale in SCALES:
        others = surface if scale == 1 else thinned(surface.points, scale * size)
        near = others.nearest_to(surface.points, 3.2 * scale * size, MAX_NEIGHBOURS)
        parts.append(_histograms.run(_rows(surface), _rows(others), near, surface.graph))
    whole = np.hstack(parts)
    return np.sqrt(whole / (whole.sum(1, keepdims=True) + 1e-9)).astype(np.float32)


def _decorrelated(first: Array, second: Array) -> list[Array]:
    """Unit vectors that are halfway whitened. Otherwise how flat a place is would outweigh all else about it."""
    both = np.r_[first, second]
    variances, axes = np.linalg.eigh(np.cov(both.T))
    gaps = (both - both.mean(0)) @ (axes / (variances + 1e-3 * variances[-1] + 1e-30) ** 0.25).astype(np.float32)
    return np.split(gaps / (np.linalg.norm(gaps, axis=1, keepdims=True) + 1e-30), [len(first)])


def _most_similar(queries: Array, others: Array) -> Indices:
    return np.concatenate([(queries[k : k + CHUNK] @ others.T).argmax(1) for k in range(0, len(queries), CHUNK)])


def matched(first: Array, second: Array) -> tuple[Indices, Mask]:
    """For each place of the first, the most similar of the second; and whether that is mutual."""
    first, second = _decorrelated(first, second)
    forth, back = _most_similar(first, second), _most_similar(second, first)
    return forth, back[forth] == np.arange(len(first))
