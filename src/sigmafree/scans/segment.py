"""One piece of a surface, and what its points say of its shape."""

import math
from typing import NamedTuple

import numpy as np

from sigmafree.core.interfaces import Geometry
from sigmafree.core.rows import at_most
from sigmafree.jit.arrays import Indices, Vector
from sigmafree.scans.growth import FITTED, SMOOTH, Band, Cloud, Scope, grow
from sigmafree.scans.patches import NEIGHBOURS

MIN_POINTS = 2 * NEIGHBOURS  # Fewer share most of their neighbours, so their normals agree whatever they are.
PARALLEL = math.cos(math.radians(30)) ** 2  # Three times the error of a barely flat patch's normal, with some warp.
WHITE = 0.7  # A band's factor is a half for noise alone, to within this.


class Segment(NamedTuple):
    kind: int  # Its place among the kinds that are sought. The first is the plane.
    geometry: Geometry
    vector: Vector
    rows: Indices
    band: Band = Band(0.0, 0.0)
    noise: float = 0.0

    @property
    def is_smooth(self) -> bool:
        """Whether its points lie about as near as its patches are thick."""
        return self.band.factor < 2 * SMOOTH

    @property
    def is_exact(self) -> bool:
        """Whether noise alone parts them from it."""
        return self.band.factor < WHITE

    def grown(self, cloud: Cloud, scope: Scope) -> "Segment":
        vector = self.vector.copy()
        rows, factor, typical, noise = grow.run(self.geometry, vector, cloud, scope, self.rows)
        return Segment(self.kind, self.geometry, vector, rows, Band(factor, typical), noise)

    def refitted(self, cloud: Cloud) -> "Segment":
        """To the same points, whatever their normals."""
        return self.grown(cloud, among_seeds(cloud)._replace(parallel=-1.0))._replace(rows=self.rows)

    def spreads(self, cloud: Cloud) -> tuple[float, float]:
        """How thick and how wide its points lie, as deviations."""
        some = cloud.rows.values[:3].take(at_most(self.rows, FITTED), 1)
        some -= some.mean(1, keepdims=True)
        thick, wide, _ = np.linalg.eigvalsh(some @ some.T / some.shape[1]).tolist()
        return math.sqrt(max(thick, 0.0)), math.sqrt(max(wide, 1e-24))


def among_seeds(cloud: Cloud) -> Scope:
    return Scope(cloud.variances, 0.0, PARALLEL, False)
