"""The verdict on a chosen model, in words. It changes nothing."""

from typing import Any, NamedTuple

from sigmafree.core.spec import one
from sigmafree.data.working_set import Data
from sigmafree.engine.driver import SearchResult
from sigmafree.engine.least_squares import rough_covariance
from sigmafree.fitting.focals import with_profile
from sigmafree.fitting.planes import exact_submodel
from sigmafree.fitting.task import Task
from sigmafree.jit.arrays import Array, Vector
from sigmafree.result import Status
from sigmafree.verdict.candidate import Candidate
from sigmafree.verdict.evidence import largest_square
from sigmafree.verdict.flats import flat_rows

FEW_TO_TEST = 16
BLURRED = 0.25  # Noise, in radii of the data, at which an inlier could be anywhere in the image.


class Answer(NamedTuple):
    """The model that was chosen, and all that was learnt against it."""

    candidate: Candidate
    significant: bool = True
    flat: str | None = None
    lacking: Array | None = None  # A submodel's matrix, which explains the rows.
    tied: Vector | None = None
    planar: bool = False


class Verdict(NamedTuple):
    status: Status = Status.OK
    reason: str = ""
    simpler: Any = None  # What the data do determine.
    alternative: Any = None  # A second model that fits as well.
    loose: bool = False  # Whether the standard errors show what is wrong.
    held: tuple[str, ...] = ()  # The constraints on whose bounds the model rests.


def _lacks_parallax(data: Data, matrix: Array) -> Verdict:
    assert data.spec.submodel is not None
    return Verdict(Status.DEGENERATE, data.spec.submodel.reason, data.spec.submodel.decode(matrix, data.frame))


def _is_blurred(candidate: Candidate) -> bool:
    """For matches through a camera. A pose that cannot fit them can still beat chance, by calling its misfit noise."""
    spec, extent = candidate.data.spec, candidate.data.frame.extent
    if spec.unit is None or spec.coherent is None:
        return False
    precision = candidate.rows.precisions[: len(candidate.inliers)].min(initial=1.0, where=candidate.inliers)
    return bool(candidate.noise.sigma**2 > precision * (BLURRED * extent) ** 2)


def judge(answer: Answer) -> Verdict:
    """Of a model that beats chance."""
    data = answer.candidate.data
    if answer.flat is not None:
        rival = None if answer.tied is None else data.spec.decode(answer.tied, data.frame)
        return Verdict(Status.DEGENERATE, answer.flat, alternative=rival)
    if _is_blurred(answer.candidate):
        return Verdict(Status.DEGENERATE, f"The best {data.spec.noun} misses some inliers by much of the image.")
    if answer.lacking is not None:
        return _lacks_parallax(data, answer.lacking)
    if answer.tied is not None:
        cause = "The scene is planar, and two poses fit it" if answer.planar else "Two poses fit the matches"
        alternative = data.spec.decode(answer.tied, data.frame)
        return Verdict(Status.DEGENERATE, f"{cause} equally well: `model` and `alternative`.", alternative=alternative)
    if data.spec.unfixed is not None:
        best = answer.candidate
        covariance = rough_covariance.run(data.geometry, best.rows, best.vector, best.loss)
        covariance *= largest_square(best) / best.core_cut**2  # From few rows, the noise may be far larger.
        covariance = with_profile(best, covariance)
        if doubt := data.spec.unfixed(best.vector, covariance, best.rows.values.take(best.members, axis=1)):
            return Verdict(Status.OK if doubt[1] else Status.DEGENERATE, doubt[0], loose=True)
    return Verdict()


def why_no_search(task: Task, data: Data) -> Verdict | None:
    """A reason why no search can succeed."""
    spec, needed, rows = data.spec, data.geometry.sample_size, data.length
    if rows < needed <= data.counts.sum():
        return Verdict(
            Status.DEGENERATE, f"The rows coincide: {rows} are distinct, and {one(spec.noun)} needs {needed}."
        )
    if rows < needed:
        return Verdict(
            Status.NO_MODEL, f"There are {data.counts.sum():.0f} finite rows, and {one(spec.noun)} needs {needed}."
        )
    if task.options.verdict and spec.undetermined and (reason := spec.undetermined(data.rows.values[:, :rows])):
        return Verdict(Status.DEGENERATE, reason)
    return None


def why_nothing(task: Task, data: Data, found: SearchResult) -> Verdict:
    """A reason why the search found no model, or none that beats chance."""
    if task.options.verdict and (reason := flat_rows(data)):
        return Verdict(Status.DEGENERATE, reason)
    if task.options.verdict and (matrix := exact_submodel(task, data)) is not None:
        return _lacks_parallax(data, matrix)
    noun, budget = (
        data.spec.noun,
        {"iterations": " in max_iterations", "time": " in time_limit"}.get(found.stopped_by, ""),
    )
    if found.vector is None:
        return Verdict(
            Status.NO_MODEL,
            f"No sample gave {one(noun)}{' within the constraints' * bool(data.geometry.admits)}{budget}.",
        )
    few = " So few rows can prove little; verdict=False gives the best fit anyway." * (data.length < FEW_TO_TEST)
    return Verdict(Status.NO_MODEL, f"No {noun} found{budget} fits the rows better than chance.{few}")
