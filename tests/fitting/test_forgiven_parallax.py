import numpy as np
import problems
from problems import SIZE, K, project


def errors(cases):
    return problems.errors_of("relative_pose", [problems.solved("relative_pose", p, seed=0) for p in cases], cases)


def short_step(rng):
    """No parallax is over a few pixels."""
    x1, t = rng.uniform(0, SIZE, (300, 2)), rng.normal(size=3)
    X = np.c_[x1, np.ones(300)] @ np.linalg.inv(K).T / rng.uniform(0.2, 1, (300, 1))
    x2 = project(X + 0.006 * t / np.linalg.norm(t)) + rng.normal(0, 0.1, (300, 2))
    return {"x1": x1, "x2": x2, "K1": K, "K2": K, "R": np.eye(3), "t": t}


def test_a_short_step_gets_its_sign(rng):
    assert errors([short_step(rng) for _ in range(20)]).max() < 10


def drive(rng):
    """Three matches in ten have slid along their epipolar lines, to just behind the cameras."""
    x1, t = rng.uniform((0, 300), (1200, 600), (400, 2)), np.array([0, 0, -1.0])
    X = np.c_[x1, np.ones(400)] @ np.linalg.inv(K).T / rng.uniform(0, 1, (400, 1)) ** 2
    x2, outward = project(X + 0.1 * t), x1 - K[:2, 2]
    x2[:120] = (x1 - outward / np.linalg.norm(outward, axis=1)[:, None] * rng.uniform(3, 25, (400, 1)))[:120]
    return {"x1": x1, "x2": x2 + 2 * rng.standard_t(2, (400, 2)), "K1": K, "K2": K, "R": np.eye(3), "t": t}


def test_matches_just_behind_the_cameras_seldom_give_a_wrong_pose(rng):
    found = errors([drive(rng) for _ in range(60)])
    assert np.mean((found > 5) & (found < np.inf)) < 0.2  # A strict search gives over a third.
    assert np.mean(found < 5) > 0.5
