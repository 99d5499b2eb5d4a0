"""The simplest kind of model that explains two views. One kind is searched in full, and the others start from it."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from sigmafree.data.working_set import Data
from sigmafree.fitting.doubts import NEARLY_ALL
from sigmafree.fitting.first_pass import Searched
from sigmafree.fitting.judgement import Verdict
from sigmafree.fitting.largest import fit_one
from sigmafree.fitting.pipeline import Outcome, conclude, result_of, solve
from sigmafree.fitting.planes import nearest_plane
from sigmafree.fitting.relief import PLANE_DRAWS, WITNESSES
from sigmafree.fitting.search import budget_of, probe, search
from sigmafree.fitting.task import Task, centred_on
from sigmafree.jit.arrays import Vector
from sigmafree.models.fundamental import Fundamental
from sigmafree.models.rotation import Rotation
from sigmafree.result import Fit, Status
from sigmafree.scores import Msac
from sigmafree.verdict.candidate import Candidate
from sigmafree.verdict.evidence import largest_square
from sigmafree.verdict.parallax import CLEAR, LENS_ERROR, has_depth, share_left_out

# If parallax is not plain: the share of the inliers that must leave a plane, and by how many radii. A fundamental
# matrix needs more, as it bends to mismatches and to lenses that nobody has calibrated. Set on real pairs.
OFF_PLANE = {"RelativePose": (0.02, 0.01), "Fundamental": (0.05, 0.03)}
# The cameras are wrong if their pose misses this share of a fundamental matrix's inliers, or is this much noisier.
MISSED, NOISIER = 0.5, 3.0
NOTHING = Outcome(None, Verdict(Status.NO_MODEL))


def _starts(task: Task, data: Data, leader: Candidate) -> tuple[list[Vector], bool]:
    """From the leader's own matrix, or else from a few of its inliers; and whether they could lead to the answer."""
    spec, frame, theirs = data.spec, data.frame, leader.data
    if spec.submodel and (matrix := theirs.spec.decode(leader.vector, theirs.frame).pixel_fundamental()) is not None:
        return spec.variants(spec.encode(Fundamental(matrix), frame)), True
    if leader.size <= data.geometry.sample_size:
        return [], True
    witnesses, rough = data.thinned(leader.members, WITNESSES), Msac(4 * leader.core_cut * theirs.frame.unit)
    found = probe(task, witnesses, rough.scoring(frame.unit, frame.extent, data.geometry.dim, spec.widths), PLANE_DRAWS)
    if found.vector is None:
        return [], True
    return [found.vector], found.evaluation.value > 0.5 * witnesses.rows.weights.sum()


def _following(task: Task, first: Outcome) -> Outcome:
    """On the rows and the priors of the first."""
    if first.data is None or first.data.length <= task.problem.spec.kernels.solver.sample_size:
        return solve(task)
    task = task._replace(options=task.internal().options._replace(initial=task.options.initial))
    data = centred_on(
        task, first.data._replace(spec=task.problem.spec, facts=task.problem.spec.facts), np.arange(first.data.length)
    )
    if (leader := first.candidate) is None or leader.data.source is not data.source:
        return conclude(task, Searched(data, search(task, data, budget_of(task))))
    starts, contends = _starts(task, data, leader)
    if not contends:  # It is only refined, for its support.
        task = task._replace(options=task.options._replace(max_iterations=0))
    found = search(task, data, 0 if starts else min(PLANE_DRAWS, budget_of(task)), starts)
    effort = first.found or found
    found = found._replace(iterations=effort.iterations + found.iterations, stopped_by=effort.stopped_by)
    return conclude(task, Searched(data, found))


def _outgrows(general: Candidate, calibrated: Outcome) -> bool:
    """Whether a fundamental matrix explains matches that the cameras as given cannot."""
    if (pose := calibrated.candidate) is None:
        return True
    if pose.data.source is not general.data.source:
        return pose.size * 2 < general.size
    scale = pose.data.frame.unit / general.data.frame.unit
    # From few rows the noise may be far larger; and no calibration is perfect.
    noise = general.noise.sigma * math.sqrt(largest_square(general)) / general.core_cut
    if pose.noise.sigma * scale > max(NOISIER * noise, LENS_ERROR / CLEAR * general.data.frame.extent):
        return True
    return share_left_out(general, pose.data.squares(pose.vector) * scale**2, LENS_ERROR) > MISSED


def _preferred(tasks: Mapping[str, Task], outcomes: Mapping[str, Outcome], general: str) -> list[str]:
    """The kinds that explain the matches, simplest first."""
    free = outcomes.get("Fundamental", NOTHING)
    if free.candidate and free.verdict.status is Status.OK and _outgrows(free.candidate, outcomes[general]):
        general = "Fundamental"
    candidate, verdict = outcomes[general][:2]
    if isinstance(verdict.simpler, Rotation):
        return ["Rotation", general]
    if candidate is None:  # Too few matches to show an epipole can still show a plane.
        turned, mapped = (
            getattr(outcomes.get(kind, NOTHING).candidate, "size", 0) for kind in ("Rotation", "Homography")
        )
        return ["Rotation"] * (turned >= NEARLY_ALL * mapped) + ["Homography", general]
    plane = None if verdict.simpler else nearest_plane(tasks[general], candidate)
    if verdict.simpler or (plane and not has_depth(candidate, plane, *OFF_PLANE[general])):
        return ["Homography", general]
    return [general]


def _beside(fit: Fit[Any], winner: Fit[Any], rejected: bool) -> Fit[Any]:
    """With its inliers counted at the winner's cut. At its own noise, a kind that fits badly would hold more rows."""
    if fit is winner or fit.model is None or winner.model is None:
        return fit
    # A transfer error has two components and the noise of both images. Sampson's distance has one, and shares it.
    cut = winner.threshold * fit._law.dim / winner._law.dim
    fit = replace(fit, inliers=fit.residuals <= cut, threshold=cut, _exclusive=True)
    if not rejected:
        return fit
    reason = f"A {type(fit.model).__name__} leaves out matches that a {type(winner.model).__name__} explains."
    return replace(fit, status=Status.NO_MODEL, reason=reason, simpler=None, alternative=None, _uncertainty=None)


def fit_simplest(tasks: Mapping[str, Task]) -> Fit[Any]:
    """From a task for each kind, by its name, simplest first."""
    general = "RelativePose" if "RelativePose" in tasks else "Fundamental"
    # Each verdict takes part in the choice, whether or not the caller wants to hear it.
    judged = {kind: task._replace(options=task.options._replace(verdict=True)) for kind, task in tasks.items()}
    first = solve(judged[general])
    outcomes = {kind: first if kind == general else _following(task, first) for kind, task in judged.items()}
    fits = {kind: result_of(tasks[kind], outcome) for kind, outcome in outcomes.items()}
    kinds = [kind for kind in _preferred(tasks, outcomes, general) if kind in fits]
    chosen = next((kind for kind in kinds if fits[kind]), kinds[-1])
    if not tasks[chosen].options.verdict:
        fits = {kind: fit or fit_one(tasks[kind]) for kind, fit in fits.items()}
    winner, simpler = fits[chosen], list(fits)[: list(fits).index(chosen)] if tasks[chosen].options.verdict else []
    return replace(winner, candidates={kind: _beside(fit, winner, kind in simpler) for kind, fit in fits.items()})
