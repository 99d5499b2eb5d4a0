"""The constants that the models of cameras share, and how their solvers read rays.

A pose's vector is R, t and two numbers for its lenses, which are zero for the cameras as given.
"""

import math
from typing import Any

from sigmafree.jit.algebra import Triple, cross, put, times, unit
from sigmafree.jit.arrays import IndexMatrix, Matrix, Vector
from sigmafree.jit.compile import helper, inlined
from sigmafree.jit.lanes import Lanes, splat, with_lane
from sigmafree.solvers.batch import pick, pick_point

# Places in the constants, after the slack.
CURVED = 1  # Whether rays are on the curved chart.
FOCALS = 2  # How many focal lengths are unknown.
TURNING = 3  # Whether a pose's points are rays through the same lens.
EITHER_WAY = 4  # Whether the first vertical may be upside down.
FIRST_METRIC, SECOND_METRIC = 5, 8
FIRST_LEVEL, SECOND_LEVEL = 11, 20  # The rotations that turn each side's vertical onto z.
CONSTANTS = 29
# Columns of a table of sight lines, after the chart's two and the point's three.
ACROSS, DOWN, AHEAD, ORIGIN = 5, 8, 11, 14

MAX_LOG_ZOOM = 1.0  # Samples are solved at focal lengths up to e times off the guess. Refinement goes on from there.


@inlined
def ray_at(x: Lanes, y: Lanes, curved: float) -> Triple:
    """From either chart. On the curved one, it has unit length."""
    if not curved:
        return x, y, splat(1.0)
    bend = (x * x + y * y) * 0.25
    return times((x, y, 1.0 - bend), 1.0 / (1.0 + bend))


@inlined
def zoom_of(log_zoom: float) -> float:
    return math.exp(log_zoom) if log_zoom else 1.0


@helper
def tried_zoom(samples: IndexMatrix, constants: Vector, side: int) -> tuple[Lanes, Lanes]:
    """For each sample a focal length over the guess, and its log. It follows from the rows, and is most often near 1.

    A calibrated solver then needs no more rows, and never gives the absurd focal lengths of a minimal one.
    """
    zooms, logs = splat(1.0), splat(0.0)
    for i in range(len(samples) if constants[FOCALS] else 0):
        first = (samples[i, 0] * 0.6180339887 + samples[i, -1] * 0.4142135624) % 1.0
        second = (samples[i, 1] * 0.7548776662 + samples[i, 0] * 0.5698402910) % 1.0
        log_zoom = MAX_LOG_ZOOM * (first - second)
        if constants[FOCALS] > 1 and samples[i, 2] & 1:  # Two cameras are often alike, so half the samples say so.
            log_zoom += MAX_LOG_ZOOM * (side - 0.5) * (2.0 * (samples[i, 2] * 0.3819660113 % 1.0) - 1.0)
        zooms, logs = with_lane(zooms, i, math.exp(log_zoom)), with_lane(logs, i, log_zoom)
    return zooms, logs


@helper
def pick_seen(rows: Matrix, first: int, samples: IndexMatrix, member: int, curved: float) -> Triple:
    return ray_at(pick(rows, first, samples, member), pick(rows, first + 1, samples, member), curved)


@helper
def pick_matches(rows: Matrix, samples: IndexMatrix, constants: Vector, rays: Any) -> tuple[Lanes, Lanes]:
    """Write both rays of each member. Returns the logs of the focal lengths that they were given, over the guesses."""
    tried = tried_zoom(samples, constants, 0), tried_zoom(samples, constants, 1)
    for i in range(samples.shape[1]):
        for side in range(2):
            x, y, z = pick_seen(rows, 2 * side, samples, i, constants[CURVED])
            put(rays[i], 3 * side, (x, y, z * tried[side][0]))
    return tried[0][1], tried[1][1]


@helper
def pick_direction(rows: Matrix, samples: IndexMatrix, member: int, zoom: Lanes) -> Triple:
    """The unit ray of a pixel that shows a point."""
    if len(rows) > AHEAD:
        return unit(cross(pick_point(rows, ACROSS, samples, member), pick_point(rows, DOWN, samples, member)))
    return unit((pick(rows, 0, samples, member), pick(rows, 1, samples, member), zoom))


@helper
def pick_origin(rows: Matrix, samples: IndexMatrix, member: int) -> Triple:
    """Where that ray starts."""
    if len(rows) > ORIGIN:
        return pick_point(rows, ORIGIN, samples, member)
    return splat(0.0), splat(0.0), splat(0.0)
