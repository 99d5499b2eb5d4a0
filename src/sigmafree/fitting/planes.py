"""Dominant planes in two views. Matches on a plane fit every epipole, so only those off it can choose one."""

import math
from typing import NamedTuple

import numpy as np

from sigmafree.camera.charts import unit_rays
from sigmafree.core.interfaces import Drawing, Geometry, Rows, Scoring, solve, squared_residuals
from sigmafree.core.loss import Loss, round_loss
from sigmafree.core.rows import at_most, copied, squares_of, subset, unweighted
from sigmafree.core.spec import SLACK, Submodel
from sigmafree.data.working_set import Data
from sigmafree.engine.by_address import Engine, engine, refine_at, short_search
from sigmafree.engine.driver import SearchResult, run_search
from sigmafree.engine.polish import refined
from sigmafree.engine.search import Budget
from sigmafree.fitting.constraints import allows
from sigmafree.fitting.search import PROBE_CONFIDENCE, msac_scoring, polished, reconsidered
from sigmafree.fitting.task import Task
from sigmafree.jit.arrays import Array, Indices, RandomState, Vector
from sigmafree.jit.compile import stage
from sigmafree.jit.lanes import WIDTH
from sigmafree.jit.pointers import address_of
from sigmafree.models import homography, ray_homography
from sigmafree.models.epipolar import oriented_residuals
from sigmafree.samplers.uniform import uniform_drawing
from sigmafree.solvers.aligned_rays import aligned
from sigmafree.solvers.two_point import epipole_from_parallax
from sigmafree.verdict.candidate import Candidate
from sigmafree.verdict.parallax import LENS_ERROR, Plane, has_parallax, has_points_off, is_curved
from sigmafree.verdict.resolution import EXACT, quantisation_step, rounding_sigma

# Transfer errors carry the noise of both images, so these are in units of sqrt(2) sigma.
ON_PLANE, CLEARLY_OFF = 3.0, 8.0
WITNESSES, PLANE_DRAWS, PARALLAX_DRAWS = 48, 32, 500  # The first two find a plane that holds half the inliers.
MIN_PLANE = 12


class Depth(NamedTuple):
    candidate: Candidate
    lacking: Array | None = None  # The submodel's matrix, if it explains the matches.
    twin: tuple[Vector, float] | None = None  # A plane's second pose, and by how much its log prior is the lower.
    planar: bool = False  # Whether nothing off that plane can choose between the two.


def _homographies(data: Data) -> Geometry:
    return (ray_homography if is_curved(data) else homography).SPEC.geometry(data.frame)


def _plane_of(data: Data, H: Array, noise: float) -> Plane:
    squares = squares_of(_homographies(data), H.ravel(), data.rows.values)
    return Plane(H.reshape(3, 3), squares[: data.length], noise)


def _consensus(
    task: Task, data: Data, geometry: Geometry, rows: Rows, threshold: float, drawing: Drawing, draws: int
) -> SearchResult:
    scoring = msac_scoring(data, geometry.dim, threshold)
    return run_search(
        geometry, rows, scoring, drawing, Budget(draws, PROBE_CONFIDENCE, True, False), task.random, (), task.deadline
    )


@stage
def _plane_through(
    at: Engine,
    geometry: Geometry,
    rows: Rows,
    core: Indices,
    scoring: Scoring,
    drawing: Drawing,
    noise: float,
    random: RandomState,
) -> tuple[Vector, Vector]:
    """A homography and every row's squared error; or no errors, if none holds half of the `core`."""
    witnesses = copied(rows, at_most(core, WITNESSES).copy())
    for i in range(witnesses.length):
        witnesses.weights[i] = witnesses.weights[i] > 0.0
    budget = Budget(PLANE_DRAWS, PROBE_CONFIDENCE, True, False, WIDTH, 1.0, False)
    H, found = short_search(at, geometry, witnesses, scoring, drawing, budget, random)
    if found.value < 0.5 * witnesses.length:
        return H, H[:0]
    members = copied(rows, core)
    for width in (CLEARLY_OFF, ON_PLANE):
        refine_at(at.refine, geometry, members, H, round_loss(width * noise, 4 * width * noise), 5)
    return H, squares_of(geometry, H, rows.values)[: rows.length]


def nearest_plane(task: Task, candidate: Candidate) -> Plane | None:
    """A homography that roughly holds most of the inliers."""
    # Epipolar lines can lie along the rows of pixels, and then show nothing of the noise.
    noise = math.sqrt(2) * max(candidate.noise.sigma, rounding_sigma(candidate))
    data, core = candidate.data, candidate.core
    geometry = _homographies(data)
    if len(core) < geometry.sample_size:
        return None
    scoring = msac_scoring(data, geometry.dim, 2 * CLEARLY_OFF * noise)
    H, squares = _plane_through.run(engine(), geometry, data.rows, core, scoring, uniform_drawing(), noise, task.random)
    return Plane(H.reshape(3, 3), squares, noise) if len(squares) else None


def _on(plane: Plane, least: float = 0.0) -> Indices:
    return (plane.squares < max(ON_PLANE * plane.noise, least) ** 2).nonzero()[0]


def _as_rotation(data: Data, plane: Plane, tolerance: float) -> Plane | None:
    """The rotation that aligns the rays of the plane's matches, if it fits them too."""
    members = _on(plane, tolerance)
    rotation = _plane_of(data, aligned.run(data.rows, members, is_curved(data)), plane.noise)
    return rotation if 2 * len(_on(rotation, tolerance)) >= len(members) > 0 else None


def _with_parallax(task: Task, candidate: Candidate, plane: Plane) -> list[Vector]:
    """The fundamental matrix and epipole that fit the plane and the most rows off it, if there is one."""
    data, off = candidate.data, (plane.squares > (ON_PLANE * plane.noise) ** 2).nonzero()[0]
    if len(off) < 3:
        return []
    constants = np.concatenate((data.geometry.constants, plane.H.ravel()))
    constants[SLACK] = 0.0
    addresses = {
        "solve": address_of(epipole_from_parallax, solve),
        "squared_residuals": address_of(oriented_residuals, squared_residuals),
    }
    geometry = data.geometry._replace(**addresses, admits=0, sample_size=2, size=12, dof=2, constants=constants)  # type: ignore[arg-type]
    rows = subset(data.rows, off)
    rows = rows._replace(weights=np.sqrt(rows.weights))  # A lone point off the plane disagrees with its neighbours.
    # Rows are in order of their priors, so a sampling table that thins out along them favours the likely ones.
    table = (np.linspace(0, 1, 4 * len(off), endpoint=False) ** 2 * len(off)).astype(np.int64)
    best = _consensus(
        task, data, geometry, rows, 1.5 * candidate.core_cut, uniform_drawing()._replace(table=table), PARALLAX_DRAWS
    ).vector
    return [] if best is None else [best]


def _beyond(task: Task, candidate: Candidate, submodel: Submodel, plane: Plane, dominant: bool) -> Depth:
    """The plane's rows drown a few others in the score, so a guess that has parallax wins even if it scores less."""
    epipoles = _with_parallax(task, candidate, plane) if dominant else []
    guesses = [guess for vector in epipoles for guess in submodel.with_epipole(plane.H, vector)]
    candidate = reconsidered(task, candidate, guesses)
    if step := quantisation_step(candidate):  # An epipole along the rows of whole pixels fits one layer exactly.
        candidate = polished(task, candidate.data, candidate.vector, candidate.noise.scale, step=step)
        plane = plane._replace(noise=max(plane.noise, math.sqrt(2) * candidate.noise.sigma))
    if has_parallax(candidate, plane):
        return Depth(candidate)
    for guess in guesses if task.refines else ():
        # It came from two matches, and must be sharp for the others to count.
        data, sigma = candidate.data, candidate.noise.sigma
        sharper = refined(data.geometry, unweighted(data.rows), guess, Loss(2 * sigma, 2 * candidate.core_cut), 5)
        if allows(data, sharper) and has_points_off(candidate, plane, sharper):
            deep = polished(task, data, sharper, candidate.noise.scale)
            if np.count_nonzero(plane.squares[deep.inliers] > (CLEARLY_OFF * plane.noise) ** 2) > 2:
                return Depth(deep)
    return Depth(candidate, plane.H)


def _middle_ray(data: Data, members: Indices) -> Array:
    chart = data.rows.values[:2, members]
    return unit_rays(chart.T, True).mean(0) if is_curved(data) else np.array((*chart.mean(1), 1.0))


def depth_of(task: Task, candidate: Candidate) -> Depth:
    """The best epipolar geometry that a dominant plane allows, and what that plane leaves open."""
    data, submodel = candidate.data, candidate.data.spec.submodel
    if submodel is None or (plane := nearest_plane(task, candidate)) is None:
        return Depth(candidate)
    squares = plane.squares[candidate.core]
    typical = math.sqrt(np.partition(squares, len(squares) // 2)[len(squares) // 2])
    dominant = typical < ON_PLANE * plane.noise
    if submodel.poses is None:
        return _beyond(task, candidate, submodel, plane, dominant)
    tolerance = max(
        ON_PLANE * plane.noise, 2 * typical, min(LENS_ERROR * data.frame.extent, 2 * CLEARLY_OFF * plane.noise)
    )
    if rotation := _as_rotation(data, plane, tolerance):
        if (depth := _beyond(task, candidate, submodel, rotation, dominant)).lacking is not None:
            return depth
        candidate = depth.candidate
    # A homography through four of a handful of matches is no sign of a plane.
    if (
        not dominant
        or len(on := _on(plane)) < MIN_PLANE
        or not (poses := submodel.poses(plane.H, _middle_ray(data, on)))
    ):
        return Depth(candidate)
    candidate = reconsidered(task, candidate, [pose for pose, _ in poses])
    (_, own), (twin, other) = sorted(poses, key=lambda pose: math.dist(pose[0], candidate.vector))
    core = candidate.core
    flat = (
        len(core) > 0
        and np.average(plane.squares[core] < (ON_PLANE * plane.noise) ** 2, weights=data.rows.weights[core]) > 0.9
    )
    return Depth(candidate, None, (twin, own - other), bool(flat) and not has_parallax(candidate, plane))


def exact_submodel(task: Task, data: Data) -> Array | None:
    """The submodel's matrix, if it holds most rows exactly. On such rows the solvers have no solution to give."""
    if data.spec.submodel is None:
        return None
    noise, geometry = EXACT * data.frame.extent, _homographies(data)
    H = _consensus(task, data, geometry, data.rows, noise, uniform_drawing(), PLANE_DRAWS).vector
    if H is None:
        return None
    plane = _plane_of(data, H, noise)
    if len(_on(plane)) <= max(0.5 * data.length, geometry.sample_size):
        return None
    simplest = plane if data.spec.submodel.poses is None else _as_rotation(data, plane, ON_PLANE * noise)
    return None if simplest is None else simplest.H
