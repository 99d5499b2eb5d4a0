"""Dominant planes in two views. Matches on a plane fit every epipole, so only those off it can choose one."""

import math
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from sigmafree.engine.driver import Search
from sigmafree.engine.interfaces import Drawing, Geometry, Rows
from sigmafree.engine.least_squares import Loss
from sigmafree.engine.polish import refine
from sigmafree.engine.search import Budget
from sigmafree.engine.subsets import subset
from sigmafree.jit.arrays import Array, Vector
from sigmafree.jit.lanes import WIDTH
from sigmafree.models.epipolar import measure_oriented
from sigmafree.models.homography import homography_geometry
from sigmafree.models.problem import measure_all
from sigmafree.samplers.uniform import uniform_drawing
from sigmafree.scores import Msac
from sigmafree.solvers.two_point import epipole_from_parallax
from sigmafree.verdict.scramble import log_false_alarms

if TYPE_CHECKING:
    from sigmafree.fitting.run import Run

# Transfer errors carry the noise of both images, so these are in units of sqrt(2) sigma.
BARELY_OFF, ON_PLANE, CLEARLY_OFF = 2.0, 3.0, 8.0
PARALLAX_LOG_NFA = -0.9  # More lenient than for a model: a scene that is only nearly flat should not be refused.
GOLDEN_ANGLE = math.pi * (3 - math.sqrt(5))  # Its multiples cover the circle evenly.
DOMINANT = 0.5
WITNESSES, PLANE_DRAWS, PARALLAX_DRAWS = 48, 32, 500


class Plane(NamedTuple):
    H: Array
    squares: Vector  # Every working row's squared transfer error.
    noise: float


def plane_of(run: "Run", H: Array, noise: float) -> Plane:
    geometry = homography_geometry()
    squares = measure_all.run(geometry.measure, H.ravel(), geometry.constants, run.rows.values)[: run.rows.length]
    return Plane(H, squares, noise)


def side_search(
    run: "Run", geometry: Geometry, rows: Rows, threshold: float, drawing: Drawing, budget: Budget
) -> Search:
    scoring = Msac(threshold).scoring(1.0, run.extent, geometry.dim, run.problem.widths)
    search = Search(geometry, rows, scoring, drawing, run.random)
    search.run(budget, [], run.deadline)
    return search


def dominant_plane(run: "Run") -> Plane | None:
    """A homography that holds most of the answer's inliers."""
    inliers, noise, geometry = run.inliers(), math.sqrt(2) * run.sigma, homography_geometry()
    if len(inliers) < geometry.sample_size:
        return None
    witnesses = Rows(*subset.run(run.rows, inliers[:: -(-len(inliers) // WITNESSES)].copy(), True))
    search = side_search(
        run, geometry, witnesses, 2 * CLEARLY_OFF * noise, uniform_drawing(), Budget(PLANE_DRAWS, 0.999, True, False)
    )
    H = search.best
    if H is None or search.progress.best.value < DOMINANT * witnesses.length:
        return None
    members = Rows(*subset.run(run.rows, inliers, False))
    for width in (CLEARLY_OFF, ON_PLANE):
        refine.run(geometry, members, H, Loss(width * noise, 4 * width * noise), 5)
    plane = plane_of(run, H.reshape(3, 3), noise)
    return plane if np.mean(plane.squares[inliers] < (ON_PLANE * noise) ** 2) >= DOMINANT else None


def exact_plane(run: "Run") -> Plane | None:
    """A homography that holds most rows exactly. On such rows the solvers have no solution to give."""
    noise = 1e-6 * run.extent
    search = side_search(
        run, homography_geometry(), run.rows, noise, uniform_drawing(), Budget(PLANE_DRAWS, 0.999, True, False)
    )
    if search.best is None:
        return None
    plane = plane_of(run, search.best.reshape(3, 3), noise)
    return plane if np.count_nonzero(plane.squares < noise**2) > max(DOMINANT * run.rows.length, 4) else None


def with_parallax(run: "Run", plane: Plane) -> list[Vector]:
    """The fundamental matrix and epipole that fit the plane and the most rows off it, if there is one."""
    off = (plane.squares > (ON_PLANE * plane.noise) ** 2).nonzero()[0]
    if len(off) < 3:
        return []
    geometry = run.geometry._replace(
        solve=epipole_from_parallax.address,
        measure=measure_oriented.address,
        admits=0,
        sample_size=2,
        dof=2,
        constants=np.concatenate(((0.0,), run.geometry.constants[1:], plane.H.ravel())),
    )
    rows = Rows(*subset.run(run.rows, off, False))
    np.sqrt(rows.weights, out=rows.weights)  # A lone point off the plane disagrees with its neighbours by nature.
    # Rows are in order of their priors, so tickets that thin out along them favour the likely ones.
    tickets = (np.linspace(0, 1, 4 * len(off), endpoint=False) ** 2 * len(off)).astype(np.int64)
    drawing = uniform_drawing()._replace(table=tickets)
    best = side_search(run, geometry, rows, 1.5 * run.cut, drawing, Budget(PARALLAX_DRAWS, 0.999, True, False)).best
    return [] if best is None else [best]


def shows_parallax(run: "Run", plane: Plane, vector: Vector | None = None) -> bool:
    """Whether the rows off the plane leave it along their epipolar lines more often than in any other direction."""
    for margin in (CLEARLY_OFF, BARELY_OFF, 4 * CLEARLY_OFF):
        off = (plane.squares > (margin * plane.noise) ** 2).nonzero()[0]
        if len(off) < 3:
            continue
        count = -(-max(len(off), 256) // WIDTH) * WIDTH
        turned = run.rows.values.take(np.resize(off, count), axis=1)
        with np.errstate(all="ignore"):
            u, v, w = plane.H[:, :2] @ turned[:2] + plane.H[:, 2:]
            foot = (u + 1j * v) / w
            moved = foot + (turned[2] + 1j * turned[3] - foot) * np.exp(1j * GOLDEN_ANGLE * np.arange(1, count + 1))
        turned[2], turned[3] = moved.real, moved.imag
        if log_false_alarms(run, off, 2, turned, vector) < PARALLAX_LOG_NFA:
            return True
    return False


def finds_parallax(run: "Run", plane: Plane, guesses: list[Vector]) -> bool:
    """Whether the answer, or else a guess, shows parallax. The plane's rows drown a few others in the score, so a
    guess that does becomes the answer even if it scores less."""
    run.reconsider(guesses)
    if shows_parallax(run, plane):
        return True
    if run.options.refine == "full":
        for guess in guesses:
            if run.allows(guess) and shows_parallax(run, plane, guess):
                run.adopt(guess)
                return True
    return False
