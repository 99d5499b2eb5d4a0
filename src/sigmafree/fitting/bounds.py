"""A parameter that rests on the caller's bound was set by the caller, and not measured."""

from itertools import compress

from sigmafree.engine.polish import refined
from sigmafree.fitting.constraints import AXIS, COSINE, DIRECTION, LARGEST, RADIUS, SMALLEST
from sigmafree.fitting.judgement import Verdict
from sigmafree.models.curve_kernels import HIGH, LOW, TABLE
from sigmafree.result import Status
from sigmafree.verdict.candidate import Candidate

KNOWN = 1.2  # A range of radii within this ratio says what the radius is. A wider one says where to look for it.


def _of_a_curve(candidate: Candidate, verdict: Verdict) -> Verdict:
    """Its descent ends exactly on a bound that it presses on."""
    data, vector = candidate.data, candidate.vector
    table = data.geometry.constants[TABLE:].reshape(-1, len(vector))
    if not (pressed := (vector <= table[LOW]) | (vector >= table[HIGH])).any():
        return verdict
    held = tuple(compress(data.spec.decode(vector, data.frame).names, pressed))
    reason = (
        f"The rows lead beyond the bounds of {' and '.join(held)}, so that is the bound's value and no measurement."
    )
    return Verdict(Status.OK, reason, loose=True, held=held)


def bounded(candidate: Candidate, verdict: Verdict) -> Verdict:
    """The verdict, amended if the same rows lead beyond a bound once it is lifted."""
    geometry, limits = candidate.data.geometry, candidate.data.geometry.limits
    if verdict.status is Status.OK and candidate.data.spec.nonlinear:
        verdict = _of_a_curve(candidate, verdict)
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
