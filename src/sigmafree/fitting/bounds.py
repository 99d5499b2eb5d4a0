"""A parameter that rests on the caller's bound was set by the caller, and not measured."""

from sigmafree.engine.polish import refined
from sigmafree.fitting.constraints import AXIS, COSINE, DIRECTION, LARGEST, RADIUS, SMALLEST
from sigmafree.fitting.judgement import Verdict
from sigmafree.result import Status
from sigmafree.verdict.candidate import Candidate

KNOWN = 1.2  # A range of radii within this ratio says what the radius is. A wider one says where to look for it.


def bounded(candidate: Candidate, verdict: Verdict) -> Verdict:
    """The verdict, amended if the same rows lead beyond a bound once it is lifted."""
    geometry, limits = candidate.data.geometry, candidate.data.geometry.limits
    if verdict.status is not Status.OK or not len(limits):
        return verdict
    free = refined(geometry._replace(admits=0), candidate.rows, candidate.vector, candidate.loss, 20)
    axis, radius, held = int(limits[AXIS]), int(limits[RADIUS]), []
    if axis >= 0 and abs(free[axis : axis + 3] @ limits[DIRECTION : DIRECTION + 3]) < limits[COSINE]:
        held.append("direction")
    if radius >= 0 and not limits[SMALLEST] <= free[radius] <= limits[LARGEST]:
        held.append("radius")
    if not held:
        return verdict
    sought = "radius" in held and limits[LARGEST] > KNOWN * limits[SMALLEST]
    reason = f"The rows lead beyond the given {' and '.join(held)}, so that is the bound's value and no measurement."
    return Verdict(Status.DEGENERATE if sought else Status.OK, reason, loose=True, held=tuple(held))
