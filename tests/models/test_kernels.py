"""Every model's solver and derivatives, against exact data and finite differences."""

import numpy as np
import pytest
from scenes import NAMES, scene
from stages import working_set

import sigmafree as sf
from sigmafree.core.interfaces import Geometry, solve
from sigmafree.core.loss import Loss
from sigmafree.core.rows import squares_of
from sigmafree.jit.arrays import IndexMatrix, Matrix
from sigmafree.jit.compile import stage
from sigmafree.verdict.covariance import linearised, stepped


@stage
def solutions(geometry: Geometry, rows: Matrix, samples: IndexMatrix) -> Matrix:
    m = geometry.sample_size
    models, work = np.empty((8 * geometry.solutions, geometry.size)), np.empty((m, 8 * (m + 1)))
    return models[: solve(geometry.solve, rows, samples, geometry.constants, work, models)]


def share_solved(data, rng):
    geometry = data.geometry
    samples = np.array([rng.choice(data.length, geometry.sample_size, replace=False) for _ in range(40)])
    models = [solutions.run(geometry, data.rows.values, sample[None]) for sample in samples]
    assert np.array_equal(
        np.sort(np.concatenate(models[:8]), 0), np.sort(solutions.run(geometry, data.rows.values, samples[:8]), 0)
    ), "a sample's solutions depend on its lane"
    return np.mean([any(data.squares(model).max() < 1e-12 for model in found) for found in models])


DESCENDING = ["cone", "torus", "curve"]


@pytest.mark.parametrize("name", DESCENDING)
def test_a_batch_of_descents_comes_within_reach_of_exact_models(rng, name):
    for _ in range(20):
        case = scene(name, rng, 64, 0, 0.0)
        data = working_set(type(case.truth), *case.arrays, **case.keywords)
        samples = np.array([rng.choice(64, data.geometry.sample_size, replace=False) for _ in range(32)])
        assert np.median(data.squares(solutions.run(data.geometry, data.rows.values, samples)[0])) < 1e-10


@pytest.mark.parametrize("name", [name for name in NAMES if name not in DESCENDING])
def test_solver_recovers_exact_models(rng, name):
    cases = [scene(name, rng, 32, 0, 0.0) for _ in range(10)]
    shares = [
        share_solved(working_set(type(case.truth), *case.arrays, *case.cameras, **case.keywords), rng) for case in cases
    ]
    assert np.mean(shares) > 0.97


def test_eight_point_solver(rng):
    case = scene("fundamental", rng, 32, 0, 0.0)
    assert share_solved(working_set(sf.Fundamental, *case.arrays, solver="8-point"), rng) == 1


def test_cylinder_solver_with_normals(rng):
    case = scene("cylinder", rng, 32, 0, 0.0)
    spokes = case.arrays[0] - case.truth.point
    normals = (spokes - np.outer(spokes @ case.truth.direction, case.truth.direction)) * rng.uniform(-2, 2, (32, 1))
    assert share_solved(working_set(sf.Cylinder, case.arrays[0], normals), rng) == 1


@pytest.mark.parametrize("name", ["cone", "torus"])
def test_solvers_with_normals_of_any_length_and_sign(rng, name):
    case = scene(name, rng, 32, 0, 0.0)
    (points,), truth = case.arrays, case.truth
    spokes = points - (truth.apex if name == "cone" else truth.center)
    radial = spokes - np.outer(spokes @ truth.direction, truth.direction)
    radial /= np.linalg.norm(radial, axis=1, keepdims=True)
    normals = radial - np.tan(truth.angle) * truth.direction if name == "cone" else spokes - truth.major_radius * radial
    assert share_solved(working_set(type(truth), points, normals * rng.uniform(-2, 2, (32, 1))), rng) == 1


@pytest.mark.parametrize("t", np.eye(3))
def test_epipolar_solvers_on_motion_along_an_axis(rng, t):
    X = rng.uniform([-2, -2, 4], [2, 2, 9], (32, 3))
    x1, x2 = X[:, :2] / X[:, 2:], (X + t)[:, :2] / (X + t)[:, 2:]
    assert share_solved(working_set(sf.RelativePose, x1, x2, np.eye(3), np.eye(3)), rng) > 0.9
    assert share_solved(working_set(sf.Fundamental, x1, x2), rng) > 0.9


LENS = sf.Camera([[0.9, 0.01, 0.5], [0, 0.8, 0.5], [0, 0, 1]], [-0.1, 0.02, 0.003, -0.002])


@pytest.mark.parametrize(
    ("name", "lens"), [(name, False) for name in NAMES] + [("relative_pose", True), ("absolute_pose", True)]
)
def test_jacobian_matches_finite_differences(rng, name, lens):
    case = scene(name, rng, 32, 0, 0.01)
    data = working_set(
        type(case.truth), *case.arrays, *((LENS,) * len(case.cameras) if lens else case.cameras), **case.keywords
    )
    geometry, vector = data.spec.reporting_geometry(data.frame), data.spec.encode(case.truth, data.frame)
    terms = linearised.run(geometry, data.rows, vector, Loss(1.0, 1.0))[0][:, : geometry.dim]

    def moved(delta):
        return squares_of(geometry, stepped.run(geometry, vector, delta), data.rows.values)

    np.testing.assert_allclose(np.square(terms[0]).sum(0), moved(np.zeros(geometry.directions)), rtol=1e-8)
    for direction in geometry.free:
        # Squares do not depend on the axes along which a residual is split.
        delta = 1e-6 * np.eye(geometry.directions)[direction]
        expected = (moved(delta) - moved(-delta)) / 2e-6
        np.testing.assert_allclose(2 * (terms[0] * terms[1 + direction]).sum(0), expected, rtol=1e-4, atol=1e-7)
