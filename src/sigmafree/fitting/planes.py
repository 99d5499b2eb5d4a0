"""Dominant planes in two views. Matches on a plane fit every epipole, so only those off it can choose one."""

import math
from typing import NamedTuple

import numpy as np

from sigmafree.core.interfaces import Drawing, Geometry, Rows, solve, squared_residuals
from sigmafree.core.loss import Loss
from sigmafree.core.rows import squares_of, subset, typical_error, unweighted
from sigmafree.core.spec import NO_VALUES, SLACK, Submodel
from sigmafree.data.working_set import Data
from sigmafree.engine.by_address import engine
from sigmafree.engine.driver import SearchResult, run_search
from sigmafree.engine.polish import refined
from sigmafree.engine.search import Budget
from sigmafree.fitting.constraints import allows
from sigmafree.fitting.relief import (
    CLEARLY_OFF,
    ON_PLANE,
    PLANE_DRAWS,
    as_rotation,
    plane_search,
    plane_through,
    readings_of,
    twin_of,
    within,
)
from sigmafree.fitting.search import PROBE_CONFIDENCE, msac_scoring, polished, reconsidered
from sigmafree.fitting.task import Task
from sigmafree.jit.arrays import Array, Vector
from sigmafree.jit.pointers import address_of
from sigmafree.models.epipolar import oriented_residuals
from sigmafree.samplers.uniform import uniform_drawing
from sigmafree.solvers.two_point import epipole_from_parallax
from sigmafree.verdict.candidate import Candidate
from sigmafree.verdict.parallax import Plane, has_parallax, has_points_off, is_curved
from sigmafree.verdict.resolution import EXACT, quantisation_step, rounding_sigma

PARALLAX_DRAWS = 500


class Depth(NamedTuple):
    candidate: Candidate
    lacking: Array | None = None  # The submodel's matrix, if it explains the matches.
    plane: Plane | None = None  # If it dominates, and has a second pose.
    twin: Vector = NO_VALUES  # As `twin_of` gives it.


def _consensus(
    task: Task, data: Data, geometry: Geometry, rows: Rows, threshold: float, drawing: Drawing, draws: int
) -> SearchResult:
    scoring = msac_scoring(data, geometry.dim, threshold)
    return run_search(
        geometry, rows, scoring, drawing, Budget(draws, PROBE_CONFIDENCE, True, False), task.random, (), task.deadline
    )


def nearest_plane(task: Task, candidate: Candidate) -> Plane | None:
    """A homography that roughly holds most of the inliers."""
    # Epipolar lines can lie along the rows of pixels, and then show nothing of the noise.
    noise, data = math.sqrt(2) * max(candidate.noise.sigma, rounding_sigma(candidate)), candidate.data
    planes = plane_search(is_curved(data))
    H, squares = plane_through.run(engine(), planes, data.rows, candidate.core, noise, data.frame.extent, task.random)
    return Plane(H.reshape(3, 3), squares, noise) if len(squares) else None


def _with_parallax(task: Task, candidate: Candidate, submodel: Submodel, plane: Plane, margin: float) -> list[Vector]:
    """The models that fit the plane and the most rows that are off it by a `margin` of its noise."""
    data, off = candidate.data, (plane.squares > (margin * plane.noise) ** 2).nonzero()[0]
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
    return [] if best is None else submodel.with_epipole(plane.H, best)


def _beyond(task: Task, candidate: Candidate, submodel: Submodel, plane: Plane, dominant: bool) -> Depth:
    """The plane's rows drown a few others in the score, so a guess that has parallax wins even if it scores less."""
    guesses = _with_parallax(task, candidate, submodel, plane, ON_PLANE) if dominant else []
    candidate = reconsidered(task, candidate, guesses)
    if step := quantisation_step(candidate):  # An epipole along the rows of whole pixels fits one layer exactly.
        candidate = polished(task, candidate.data, candidate.vector, candidate.noise.scale, step=step)
        plane = plane._replace(noise=max(plane.noise, math.sqrt(2) * candidate.noise.sigma))
    if has_parallax(candidate, plane):
        # A wall's own relief fits many epipoles, and outnumbers the rows that would choose among them.
        further = _with_parallax(task, candidate, submodel, plane, CLEARLY_OFF) if dominant else []
        other = reconsidered(task, candidate, further)
        return Depth(other if other is candidate or has_parallax(other, plane) else candidate)
    for guess in guesses if task.refines else ():
        # It came from two matches, and must be sharp for the others to count.
        data, sigma = candidate.data, candidate.noise.sigma
        sharper = refined(data.geometry, unweighted(data.rows), guess, Loss(2 * sigma, 2 * candidate.core_cut), 5)
        if allows(data, sharper) and has_points_off(candidate, plane, sharper):
            deep = polished(task, data, sharper, candidate.noise.scale)
            if np.count_nonzero(plane.squares[deep.inliers] > (CLEARLY_OFF * plane.noise) ** 2) > 2:
                return Depth(deep)
    return Depth(candidate, plane.H)


def depth_of(task: Task, candidate: Candidate) -> Depth:
    """The best epipolar geometry that a dominant plane allows, and what that plane leaves open."""
    data, submodel = candidate.data, candidate.data.spec.submodel
    if submodel is None or (plane := nearest_plane(task, candidate)) is None:
        return Depth(candidate)
    (H, squares, noise), planes = plane, plane_search(is_curved(data)).geometry
    dominant = (typical := typical_error.run(squares, candidate.core)) < ON_PLANE * noise
    if not submodel.calibrated:
        return _beyond(task, candidate, submodel, plane, dominant)
    R, turned, poses = readings_of.run(
        planes, data.rows, data.geometry.constants, H.ravel(), squares, typical, noise, data.frame.extent
    )
    if len(turned):
        depth = _beyond(task, candidate, submodel, Plane(R.reshape(3, 3), turned, noise), dominant)
        if depth.lacking is not None:
            return depth
        candidate = depth.candidate
    if not len(poses):
        return Depth(candidate)
    candidate = reconsidered(task, candidate, list(poses[:, :-1]))
    return Depth(candidate, None, plane, twin_of(poses, candidate.vector))


def is_planar(depth: Depth) -> bool:
    """Whether nothing off the plane can choose between its two poses."""
    candidate, plane, core = depth.candidate, depth.plane, depth.candidate.core
    if plane is None or not len(core):
        return False
    on = plane.squares[core] < (ON_PLANE * plane.noise) ** 2
    return bool(np.average(on, weights=candidate.data.rows.weights[core]) > 0.9) and not has_parallax(candidate, plane)


def exact_submodel(task: Task, data: Data) -> Array | None:
    """The submodel's matrix, if it holds most rows exactly. On such rows the solvers have no solution to give."""
    if data.spec.submodel is None:
        return None
    noise, (geometry, _, drawing) = EXACT * data.frame.extent, plane_search(is_curved(data))
    if (H := _consensus(task, data, geometry, data.rows, noise, drawing, PLANE_DRAWS).vector) is None:
        return None
    squares = squares_of(geometry, H, data.rows.values)[: data.length]
    if len(within(squares, ON_PLANE * noise)) <= max(0.5 * data.length, geometry.sample_size):
        return None
    if data.spec.submodel.calibrated:
        H, squares = as_rotation.run(geometry, data.rows, squares, ON_PLANE * noise)
    return H.reshape(3, 3) if len(squares) else None
