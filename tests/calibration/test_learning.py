import numpy as np
import pytest
from command_line import K, R, T, cameras, scene
from scenes import keywords_of

import sigmafree as sf
from sigmafree.calibration import calibrate
from sigmafree.cli.models import MODELS

H = np.array([[1.1, 0.1, 40], [-0.1, 0.9, 25], [1e-4, 0, 1]])


def matches(seed, sigma=0.5, inliers=150, rows=250):
    rng = np.random.default_rng(seed)
    x1, x2 = rng.uniform(0, 1000, (2, rows, 2))
    x2[:inliers] = sf.Homography(H).apply(x1[:inliers]) + rng.normal(0, sigma, (inliers, 2))
    return x1, x2


@pytest.mark.parametrize(
    "truth",
    [None, sf.Homography(H), -2 * H, H.tolist(), {"matrix": H}, np.arange(250) < 150, [1] * 150 + [0] * 100],
    ids=["none", "model", "matrix", "lists", "dict", "mask", "marks"],
)
def test_each_kind_of_truth_gives_the_noise(truth):
    problems = [matches(0, 0.5), matches(1, 2.0)]
    before = np.array(problems)
    assert calibrate(sf.Homography, problems, [truth] * 2).sigmas == pytest.approx((0.5, 2.0), rel=0.1)
    assert np.array_equal(problems, before)


@pytest.mark.parametrize("name", MODELS)
def test_every_model_learns_a_score_that_fits_a_new_problem(name):
    model, given = getattr(sf, MODELS[name]), keywords_of(name)
    *problems, new = ((*scene(name, seed=seed), *cameras(name)) for seed in range(3))
    fits = [sf.fit(model, *problem, **given) for problem in problems]
    own = calibrate(model, iter(problems), **given)
    for truths in (fits, [fit.model.to_dict() for fit in fits]):
        assert calibrate(model, problems, truths, **given).sigmas == pytest.approx(own.sigmas, rel=0.1)
    inliers = sf.fit(model, *new, score=own, **given).inliers
    assert inliers[:210].mean() > 0.95
    assert inliers[210:].mean() < 0.1


def test_a_users_model():
    class Level:
        sample_size = 1

        def __init__(self, height):
            self.height = height

        @classmethod
        def from_sample(cls, values):
            return cls(values.mean())

        def residuals(self, values):
            return values - self.height

    rng = np.random.default_rng(0)
    problems = [np.r_[rng.normal(5, 0.1, 400), rng.uniform(-50, 50, 400)] for _ in range(2)]
    assert calibrate(Level, problems, [Level(5.0), None]).sigmas == pytest.approx((0.1, 0.1), rel=0.1)


def test_ten_inliers_give_the_variance_of_the_true_matches():
    problems = [matches(seed, inliers=10) for seed in range(12)]
    true = [np.sqrt(np.mean((sf.Homography(H).apply(x1[:10]) - x2[:10]) ** 2)) for x1, x2 in problems]
    assert calibrate(sf.Homography, problems, [H] * 12).sigmas == pytest.approx(true, rel=0.02)


@pytest.mark.parametrize("prior", ["robust", "mle"])
def test_the_score_is_in_the_callers_units(prior):
    problems = np.array([matches(0, 0.5), matches(1, 2.0)])
    small, large = (calibrate(sf.Homography, map(tuple, unit * problems), prior=prior) for unit in (1e-6, 1e3))
    assert large.half_width == pytest.approx(1e9 * small.half_width, rel=1e-3)
    assert large.prior == pytest.approx((small.prior[0], 1e18 * small.prior[1]), rel=1e-3)


def test_a_pose_as_a_tuple_and_options_for_one_problem():
    problems = [(*scene("relative-pose", seed=seed), K, K, {"quality": -np.arange(300)}) for seed in range(2)]
    given = calibrate(sf.RelativePose, problems, [(R, 3 * T[:, None])] * 2)
    assert given.sigmas == pytest.approx(calibrate(sf.RelativePose, problems).sigmas, rel=0.1)


def test_a_useless_problem_is_left_out_with_a_warning():
    with pytest.warns(UserWarning, match=r"1 of 3 problems were left out. problems\[1\]: No homography"):
        score = calibrate(sf.Homography, [matches(0), matches(1, inliers=0), matches(2)])
    assert score.sigmas[1] is None
    assert score.half_width == calibrate(sf.Homography, [matches(0), matches(2)]).half_width


TWO = [matches(0), matches(1)]


@pytest.mark.parametrize(
    ("problems", "truths", "cause"),
    [
        ([], None, "needs 2 usable problems, and has 0"),
        (TWO[:1], None, "has 1 of 1"),
        ([matches(0, 0.0)] * 2, None, "fit exactly"),
        ([matches(0, 0.0)] * 2, [H, H], "fit exactly"),
        ([matches(0, rows=4, inliers=4)] * 2, [[True] * 4] * 2, "fit exactly"),
        ([(np.ones((50, 2)),) * 2] * 2, None, "rows coincide"),
        ([([], [])] * 2, [H, H], "0 finite rows"),
        (TWO, [np.linalg.inv(H)] * 2, "truths are wrong"),
        ([matches(seed, inliers=0) for seed in range(4)], [H] * 4, "4 of the 4 truths are wrong"),
        (TWO, [np.zeros(250, bool)] * 2, "0 finite rows"),
        (TWO, [H], "truths has 1 entries"),
        (TWO, [H] * 3, "truths has 3 entries"),
        (TWO, sf.Homography(H), "truths must be a sequence"),
        (TWO, [H, np.eye(4)], r"problems\[1\]: the truth must be a finite homography"),
        (TWO, [H, {"H": H}], "matrix"),
        (TWO, [H, sf.Fundamental(H)], "not a Fundamental"),
        (TWO, [H, [True, False]], "mask of true inliers has 2 rows"),
        ([TWO[0], (TWO[1][0], TWO[1][1][:9])], None, r"problems\[1\]: x2 has 9 rows"),
    ],
)
def test_too_little_or_wrong_input_names_its_cause(problems, truths, cause):
    with pytest.raises(ValueError, match=cause):
        calibrate(sf.Homography, problems, truths)


def test_a_wrong_regression_is_no_truth():
    with pytest.raises(ValueError, match="truths are wrong"):
        calibrate(sf.Linear, [tuple(scene("linear", seed=seed)) for seed in range(2)], [([-1, 2], 3)] * 2)


def test_bad_keywords():
    with pytest.raises(ValueError, match="'robust' or 'mle'"):
        calibrate(sf.Homography, TWO, prior="jeffreys")
    with pytest.raises(TypeError, match="sead"):
        calibrate(sf.Homography, TWO, sead=1)
