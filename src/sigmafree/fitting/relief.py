"""The plane that is nearest to a pair's matches, and what it says of calibrated cameras. All of it is compiled."""

from functools import cache
from typing import NamedTuple

import numpy as np

from sigmafree.core.interfaces import Drawing, Geometry, Rows, Scoring
from sigmafree.core.loss import round_loss
from sigmafree.core.rows import at_most, copied, squares_of
from sigmafree.data.working_set import NO_FRAME
from sigmafree.engine.by_address import Engine, refine_at, short_search
from sigmafree.engine.search import Budget
from sigmafree.fitting.search import PROBE_CONFIDENCE
from sigmafree.jit.algebra import along
from sigmafree.jit.arrays import Indices, Matrix, RandomState, Vector
from sigmafree.jit.compile import shared_stage, stage
from sigmafree.jit.lanes import WIDTH, lane, splat
from sigmafree.models import homography, ray_homography
from sigmafree.samplers.uniform import uniform_drawing
from sigmafree.scores import Msac
from sigmafree.solvers.aligned_rays import aligned
from sigmafree.solvers.plane_poses import POSE_AND_PRIOR, plane_poses
from sigmafree.solvers.rays import CURVED, ray_at
from sigmafree.verdict.parallax import LENS_ERROR

# Transfer errors carry the noise of both images, so these are in units of sqrt(2) sigma.
ON_PLANE, CLEARLY_OFF = 3.0, 8.0
WITNESSES, PLANE_DRAWS = 48, 32  # They find a plane that holds half the inliers.
MIN_PLANE = 12  # A homography through four of a handful of matches is no sign of a plane.


class PlaneSearch(NamedTuple):
    geometry: Geometry
    scoring: Scoring  # For noise of 1.
    drawing: Drawing


@cache
def plane_search(curved: bool) -> PlaneSearch:
    spec = (ray_homography if curved else homography).SPEC
    return PlaneSearch(
        spec.geometry(NO_FRAME), Msac(2 * CLEARLY_OFF).scoring(1.0, 1.0, 2, spec.widths), uniform_drawing()
    )


@stage
def plane_through(
    at: Engine, planes: PlaneSearch, rows: Rows, core: Indices, noise: float, extent: float, random: RandomState
) -> tuple[Vector, Vector]:
    """A homography and every row's squared error; or no errors, if none holds half of the `core`."""
    geometry, usual, drawing = planes
    if len(core) < geometry.sample_size:
        return np.empty(0), np.empty(0)
    witnesses = copied(rows, at_most(core, WITNESSES).copy())
    for i in range(witnesses.length):
        witnesses.weights[i] = witnesses.weights[i] > 0.0
    scoring = Scoring(usual.evaluate, usual.settings, usual.width * noise, 0.0, usual.reach, extent)
    budget = Budget(PLANE_DRAWS, PROBE_CONFIDENCE, True, False, WIDTH, 1.0, False)
    H, found = short_search(at, geometry, witnesses, scoring, drawing, budget, random)
    if found.value < 0.5 * witnesses.length:
        return H, H[:0]
    members = copied(rows, core)
    for width in (CLEARLY_OFF, ON_PLANE):
        refine_at(at.refine, geometry, members, H, round_loss(width * noise, 4 * width * noise), 5)
    return H, squares_of(geometry, H, rows.values)[: rows.length]


@shared_stage
def within(squares: Vector, reach: float) -> Indices:
    return (squares < reach * reach).nonzero()[0]


@stage
def as_rotation(planes: Geometry, rows: Rows, squares: Vector, tolerance: float) -> tuple[Vector, Vector]:
    """The rotation that aligns the rays of a plane's matches, and its squared errors; none, unless it fits them too."""
    members = within(squares, tolerance)
    R = aligned(rows, members, bool(planes.constants[CURVED]))
    turned = squares_of(planes, R, rows.values)[: rows.length]
    return R, turned if 2 * len(within(turned, tolerance)) >= len(members) > 0 else turned[:0]


@stage
def readings_of(
    planes: Geometry,
    rows: Rows,
    constants: Vector,
    H: Vector,
    squares: Vector,
    typical: float,
    noise: float,
    extent: float,
) -> tuple[Vector, Vector, Matrix]:
    """What a plane may be to calibrated cameras: a rotation and its errors, and if it dominates, two poses."""
    tolerance = max(ON_PLANE * noise, 2 * typical, min(LENS_ERROR * extent, 2 * CLEARLY_OFF * noise))
    (R, turned), on = as_rotation(planes, rows, squares, tolerance), within(squares, ON_PLANE * noise)
    if not typical < ON_PLANE * noise or len(on) < MIN_PLANE:
        return R, turned, np.empty((0, POSE_AND_PRIOR))
    middle = splat(0.0), splat(0.0), splat(0.0)
    for i in on:
        middle = along(
            middle, ray_at(splat(rows.values[0, i]), splat(rows.values[1, i]), constants[CURVED]), 1 / len(on)
        )
    return R, turned, plane_poses(H, (lane(middle[0], 0), lane(middle[1], 0), lane(middle[2], 0)), constants)


@shared_stage
def twin_of(poses: Matrix, vector: Vector) -> Vector:
    """The plane's pose that is further from this one, and by how much its log prior is the lower; if it has any."""
    if not len(poses):
        return np.empty(0)
    lean = 0.0
    for k in range(12):  # Both are of unit length.
        lean += (poses[0, k] - poses[1, k]) * vector[k]
    twin = poses[int(lean >= 0.0)].copy()
    twin[-1] = poses[int(lean < 0.0), -1] - twin[-1]
    return twin
