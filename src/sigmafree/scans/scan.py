"""A cloud's surfaces, and the points on each."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from sigmafree.core.interfaces import Geometry
from sigmafree.core.rows import at_most, squares_of, subset
from sigmafree.data.tree import Tree, components, nearest, proxies, tree_of
from sigmafree.data.working_set import Data
from sigmafree.jit.arrays import Array, Indices, Matrix, RandomState, Vector
from sigmafree.jit.lanes import WIDTH
from sigmafree.scans.growth import BAND, Cloud, cloud_of, on_surface
from sigmafree.scans.merging import labels_of
from sigmafree.scans.patches import BULK, FLAT, NEIGHBOURS, THICKNESS, WIDE, Patches, dithered, fit_patches, patches_of
from sigmafree.scans.segment import MIN_POINTS, Segment, among_seeds
from sigmafree.scans.segments import Site, cores_of
from sigmafree.verdict.assignment import Outlook, Structures, assign, settled, structures_of
from sigmafree.verdict.resolution import EXACT

SCANNED = 0.5  # The least share of flat patches in a scan. Scatter has under a hundredth.
# Neighbours by which a surface reaches past its flat patches. A rough one's wide band would climb what stands on it.
SMOOTH_REACH, ROUGH_REACH = 6, 2
SHEER = FLAT / 4
SPARSE = 10.0  # A patch's width, in sigmas.
BESIDE, SCATTERED = -1, -2  # Rows on no segment: near one or on a flat patch, and the others.
CHUNK = 2**15
GLANCE, PROBED = 1024, 16  # Points, and packs of them whose patches are fitted.


def lie_on_surfaces(data: Data, rows: Indices) -> bool:
    """A quick look at some rows."""
    if len(rows) < 2 * MIN_POINTS:
        return False
    some = subset(data.rows, at_most(rows, GLANCE))
    tree = tree_of(some.values[:3], some.length)
    packs = at_most(np.arange(some.length // WIDTH), PROBED)
    probes = tree.points.reshape(3, -1, WIDTH).take(packs, 1).reshape(3, -1)
    bulks = fit_patches.run(tree.points, nearest(tree, probes, probes.shape[1], NEIGHBOURS).clip(0))[BULK]
    return bool(np.mean(bulks < FLAT) > SCANNED / 12)


class Scan(NamedTuple):
    tree: Tree
    segments: list[Segment]
    structures: Structures
    outlook: Outlook
    patches: Patches

    def labels(self, table: Matrix, length: int) -> Array:
        """Each row's segment; or BESIDE or SCATTERED."""
        labels = np.empty(length, np.int16)
        unowned = np.where(self.patches.rough & (self.outlook.choices[:, 0] < 0), SCATTERED, BESIDE)
        for first in range(0, length, CHUNK):
            part = np.ascontiguousarray(table[:3, first : first + CHUNK])
            places = proxies.run(self.tree, part, min(CHUNK, length - first))
            found = assign.run(self.structures, self.outlook, part, places)[0]
            labels[first : first + CHUNK] = np.where(found < 0, unowned[places], found)
        return labels

    def widths(self, points: Matrix) -> Vector:
        """Of the patches at which the points lie."""
        return self.patches.table[WIDE, proxies.run(self.tree, np.ascontiguousarray(points), points.shape[1])]


def _pieces(segments: list[Segment], labels: Indices, patches: Patches) -> list[Segment]:
    linked = np.where(labels[patches.graph] == labels[:, None], patches.graph, np.arange(len(labels))[:, None])
    groups = components.run(linked, labels >= 0)
    large = np.flatnonzero(np.bincount(groups + 1)[1:] >= MIN_POINTS)
    return [segments[labels[first]]._replace(rows=np.flatnonzero(groups == first)) for first in large]


def _with_sparse(segments: list[Segment], patches: Patches, cloud: Cloud, oriented: bool) -> Iterator[Segment]:
    """Where points lie far apart beside a surface's noise, as on a distant ceiling, their distance alone is telling.
    Their normals are not, unless they were given."""
    left = np.flatnonzero(labels_of(segments, cloud.rows.length) < 0)
    for segment in segments:
        sparse = subset(cloud.rows, rows := left[patches.table[WIDE, left] > SPARSE * segment.noise])
        squares = squares_of(segment.geometry, segment.vector, sparse.values)[: len(rows)]
        near = rows[squares < (BAND * segment.noise) ** 2]
        if oriented:
            near = on_surface.run(segment.geometry, segment.vector, cloud, segment.band, among_seeds(cloud), near)
        few = segment.is_smooth and len(near) < len(segment.rows) / 4
        yield segment._replace(rows=np.r_[segment.rows, near]) if few else segment


def _settled(segments: list[Segment], patches: Patches, reach: bool) -> tuple[Structures, Indices, Outlook]:
    sigmas = [max(each.noise, EXACT) for each in segments]
    structures = structures_of([each.geometry for each in segments], [each.vector for each in segments], sigmas)
    rounds = reach * np.array([SMOOTH_REACH if each.is_smooth else ROUGH_REACH for each in segments])
    start = labels_of(segments, len(patches.graph))
    return structures, *settled(structures, patches.tree.points, patches.graph, start, rounds)


def scan_of(data: Data, geometries: Sequence[Geometry], random: RandomState, connected: bool = False) -> Scan | None:
    """None if the points are too sparse or too scattered to show surfaces. The first geometry is the plane's."""
    n, points = data.length, data.rows.values[:3, : data.length]
    patches = patches_of(moved := dithered(points, np.random.default_rng(random)), n)
    if np.mean(patches.table[BULK, :n] < FLAT) < SCANNED:
        return None
    normals = patches.table[:3]
    if oriented := len(data.rows.values) > 3:
        given, normals = data.rows.values[3:6].take(patches.tree.order, 1), normals.copy()
        lengths = np.linalg.norm(given, axis=0)
        np.divide(given, lengths, out=normals[:, :n], where=lengths > 0)
    cloud = cloud_of(
        np.r_[patches.tree.points, normals],
        patches.graph,
        patches.table[THICKNESS] ** 2 + EXACT**2,
        patches.table[BULK] < SHEER,
    )
    dither = np.abs(moved - points).sum(0)[patches.tree.order]
    if not (segments := cores_of(Site(geometries, patches, cloud, dither, random))):
        return None
    segments = list(_with_sparse(segments, patches, cloud, oriented))
    structures, labels, outlook = _settled(segments, patches, True)
    if connected and (pieces := _pieces(segments, labels, patches)):
        segments, (structures, _, outlook) = pieces, _settled(pieces, patches, False)
    return Scan(patches.tree, segments, structures, outlook, patches)
