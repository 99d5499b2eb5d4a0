"""A fundamental matrix's challenger: the best pose of one usual camera that took both views.

Two of its seven degrees of freedom only say what the cameras are. With them it can gather mismatched windows along a
facade, and then implies cameras that nobody has. The challenger wins only if the rows speak for it or cannot tell.
"""

import numpy as np

from sigmafree.data.dense import dense_rows
from sigmafree.data.working_set import Data
from sigmafree.engine.driver import run_search
from sigmafree.engine.search import Budget
from sigmafree.fitting.constraints import allows
from sigmafree.fitting.doubts import FEW, NEARLY_ALL
from sigmafree.fitting.planes import nearest_plane
from sigmafree.fitting.relief import PLANE_DRAWS
from sigmafree.fitting.search import PROBE_CONFIDENCE, PROBE_DRAWS, budget_of, polished, scoring_for
from sigmafree.fitting.task import Task
from sigmafree.fitting.usual_camera import FOCAL, as_fundamental, imbalance, usual_camera
from sigmafree.jit.arrays import Vector
from sigmafree.models import relative_pose
from sigmafree.models.viewing import FOCAL_SPREAD, PLAIN_CONSTANTS, with_priors
from sigmafree.samplers.guided import guided_drawing
from sigmafree.solvers.rays import FIRST_LEVEL, FIRST_METRIC, FOCALS
from sigmafree.verdict.candidate import Candidate
from sigmafree.verdict.chance import scrambled, significance_among
from sigmafree.verdict.evidence import loss_against
from sigmafree.verdict.parallax import has_parallax

UNEQUAL = 0.005  # Less of an imbalance is only a principal point off the middle. Set by AUC on real pairs.
BUDGET_SHARE = 8  # The search draws at least so many times as often as this challenger.
# Chi-squares: what a parameter must earn (Akaike 1974), and half of what a lost row costs.
AKAIKE, TIE = 2.0, 5.0
FITS, MISSES = 2.0, 4.0  # Sigmas.
OWN_SHARE = 0.03  # Of the rows that it loses. Set by AUC on real pairs, and by false swaps with odd cameras.
KERNELS = with_priors(relative_pose.KERNELS, relative_pose.KERNELS.solver, (FOCAL_SPREAD,))
POSES = relative_pose.SPEC._replace(kernels=KERNELS, slack=relative_pose.SEARCHED_PARALLAX)


def _as_rays(data: Data, camera: Vector) -> Data:
    """For poses, with residuals in the same units."""
    constants = PLAIN_CONSTANTS.copy()
    constants[FIRST_METRIC:FIRST_LEVEL] /= camera[FOCAL]
    constants[FOCALS] = 1
    geometry = POSES._replace(constants=constants).geometry(
        data.frame._replace(extent=data.frame.extent / camera[FOCAL])
    )
    values = (data.rows.values - camera[:FOCAL, None]) / camera[FOCAL]
    return data._replace(geometry=geometry, rows=data.rows._replace(values=values))


def _is_second_reading(task: Task, rival: Candidate, best: Candidate) -> bool:
    """Whether it shares most rows with the best, and has depth and rows of its own. A model that only lacks some of
    the best's rows says nothing against the cameras: they may be as odd as they seem."""
    ours, theirs = (each.squares / best.noise.sigma**2 for each in (best.moved_to(rival.vector), best))
    own, left = ((a < FITS**2) & ~(b < MISSES**2) for a, b in ((ours, theirs), (theirs, ours)))
    gained, lost = best.mass_of(own), best.mass_of(left)
    if rival.size < FEW or not (OWN_SHARE * lost + 0.5 * best.support / best.size < gained and 2 * lost < best.support):
        return False
    # Any two rows give an epipole, and among many outliers some more line up with it.
    unrelated, missed = scrambled(best.data, task.random), np.flatnonzero(~(theirs < MISSES**2))
    if not significance_among(best.data, rival.vector, unrelated, missed, 2).log_nfa < 0:
        return False
    plane = nearest_plane(task, rival)
    return plane is None or has_parallax(rival, plane)


def as_one_camera(task: Task, best: Candidate) -> Candidate:
    data, draws = best.data, min(PROBE_DRAWS, budget_of(task) // BUDGET_SHARE)
    if not (data.spec.uncalibrated and task.adapts and draws >= PLANE_DRAWS):
        return best
    camera = usual_camera.run(data.frame, data.rows)
    # Far outliers leave no image's box to see, and a clump would count as many rows.
    if not (oddness := imbalance.run(camera, best.vector)) > UNEQUAL or len(dense_rows(data)[0]):
        return best
    rays, scoring = _as_rays(data, camera), scoring_for(task, data)
    if best.scored:
        scoring = scoring._replace(width=best.scored[1], least_width=0.0)
    budget = Budget(draws, PROBE_CONFIDENCE, True, True)
    found = run_search(rays.geometry, rays.rows, scoring, guided_drawing(rays), budget, task.random, (), task.deadline)
    if found.vector is None:
        return best
    pose = polished(task, rays, found.vector, found.evaluation.scale)
    if not allows(data, held := as_fundamental.run(camera, pose.vector)):
        return best
    free = polished(task, data, held, pose.noise.scale)
    few = best.size < FEW  # Then one row can fix a direction, and only a clear gain counts.
    if (loss := loss_against.run(best.flat, free.vector)) < (-TIE if few else TIE):
        best = free if loss < -TIE and free.support > NEARLY_ALL * best.support else best.moved_to(free.vector)
    elif imbalance.run(camera, free.vector) < oddness and _is_second_reading(task, free, best):
        best = free
    return best.moved_to(held) if loss_against.run(best.flat, held) < (0.0 if few else AKAIKE) else best
