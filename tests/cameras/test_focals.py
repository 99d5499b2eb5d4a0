"""What two views leave open of their focal lengths, and of the direction of travel."""

import numpy as np
import pytest
from camera_scenes import GUESS, seen, unit
from scipy.spatial.transform import Rotation

import sigmafree as sf


def motion(rng, kind, focal):
    narrow = min(1, 900 / focal)
    if kind == "forward":
        R = Rotation.from_rotvec([0, rng.normal(0, 0.05), 0]).as_matrix()
        return R, -R @ [rng.normal(0, 0.05), 0, 1]
    if kind == "orbit":
        R = Rotation.from_rotvec([0, rng.uniform(0.3, 0.5), 0]).as_matrix()
        return R, [0, 0, 7] - R @ [0, 0, 7]
    R = Rotation.from_rotvec(rng.normal(0, 0.12 * narrow, 3)).as_matrix()
    return R, unit(rng.normal(size=3)) * narrow * (kind != "turn")


def pairs(rng, kind, focals, count):
    """Of 140 true matches and 60 wrong ones, all within both images."""
    first, second = (GUESS.zoomed(focal / GUESS.focal) for focal in focals)
    while count:
        R, t = motion(rng, kind, focals[0])
        X = np.c_[first.normalise(rng.uniform(0, [1000, 800], (1600, 2))), np.ones(1600)]
        X *= rng.uniform(4, 10, (1600, 1))
        X = X[(np.abs(second.project(X @ R.T + t) - [500, 400]) < [500, 400]).all(1)][:200]
        if len(X) == 200:
            count -= 1
            yield seen(rng, first, X, 0.7), seen(rng, second, X @ R.T + t, 0.7, np.arange(200) >= 60), R, t


def fits(rng, kind, focals, count=40):
    """Each with its pose's error in degrees."""
    for x1, x2, R, t in pairs(rng, kind, focals, count):
        fit = sf.fit_relative_pose(x1, x2, GUESS, GUESS, estimate="focal")
        assert fit.status != sf.NO_MODEL
        swing = np.degrees(np.arccos(min(fit.model.t @ unit(t), 1)))
        yield fit, max(sf.metrics.rotation_error(fit.model.R, R), swing)


@pytest.mark.parametrize(
    ("kind", "focals", "least"),
    [
        ("any", (900, 1170), 35),
        ("any", (700, 2000), 30),
        ("any", (350, 455), 24),
        ("forward", (2500, 3250), 20),
        ("forward", (900, 900), 32),
    ],
)
def test_the_step_is_not_reversed(rng, kind, focals, least):
    errors = [error for fit, error in fits(rng, kind, focals) if fit]
    assert len(errors) >= least
    assert max(errors) < 30


def test_a_zoom_that_mimics_the_reverse_step_is_a_tie(rng):
    tied = [fit for fit, _ in fits(rng, "forward", (1300, 900)) if fit.alternative is not None]
    assert len(tied) >= 30
    assert all(fit.status == sf.DEGENERATE and fit.model.t @ fit.alternative.t < -0.8 for fit in tied)


@pytest.mark.parametrize("focal", [4000, 10000])
def test_a_long_lens_is_measured_or_said_to_be_unfixed(rng, focal):
    trusted = [fit for fit, _ in fits(rng, "any", (focal, 1.3 * focal)) if fit and not fit.reason]
    turns = (
        sf.fit_rotation(x1, x2, GUESS, GUESS, estimate="shared_focal")
        for x1, x2, *_ in pairs(rng, "turn", (1.5 * focal,) * 2, 40)
    )
    scores = [(fit.model.focal1 - focal) / fit.standard_errors["focal1"] for fit in trusted]
    scores += [(fit.model.focal - 1.5 * focal) / fit.standard_errors["focal"] for fit in turns if fit]
    assert np.count_nonzero(np.abs(scores) > 4) <= 2


def test_an_orbit_whose_angle_rests_on_the_guess_is_refused(rng):
    assert sum(bool(fit) and error > 10 for fit, error in fits(rng, "orbit", (2500, 3250))) <= 2


def test_a_rotation_does_not_call_its_misfit_noise(rng):
    x1 = rng.uniform(0, [1000, 800], (500, 2))
    x2 = rng.normal(x1 * [0.3, 1] / (1 + x1[:, :1] / 1000) + [400, 0], 0.5)
    fit = sf.fit_rotation(x1, x2, GUESS, GUESS, estimate="shared_focal")
    assert not fit or fit.threshold < 100
