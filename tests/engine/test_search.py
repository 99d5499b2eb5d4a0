import math
import multiprocessing
import signal
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np
import pytest
from scenes import scene

import sigmafree as sf
from sigmafree.core.stopping import clean_chance

# Figure 1 of Fischler and Bolles 1981: the last point is a gross error.
SEVEN_POINTS = np.array([[0, 0], [1, 1], [2, 2], [3, 2], [3, 3], [4, 4], [10, 2]])


def test_the_chance_of_a_clean_sample_is_hypergeometric():
    assert clean_chance(5, 10, 2) == pytest.approx(2 / 9)
    assert clean_chance(30, 200, 7) == pytest.approx(math.comb(30, 7) / math.comb(200, 7))
    assert clean_chance(3, 10, 4) == 0


def test_a_uniform_search_stops_by_the_exact_rule(rng):
    fit = scene("plane", rng, 20, 60, 0.0).fit(sampler=sf.samplers.Uniform(), confidence=0.999, threshold=1e-9)
    needed = math.log(0.001) / math.log(1 - math.comb(20, 3) / math.comb(80, 3))
    assert fit.stopped_by == "confidence"
    assert needed <= fit.iterations < needed + 8


@pytest.mark.parametrize("sampler", [sf.samplers.Uniform(), sf.samplers.Guided()])
@pytest.mark.parametrize("name", ["line", "affine"])
def test_misses_are_as_rare_as_the_confidence_says(rng, name, sampler):
    missed = 0
    for seed in range(300):
        case = scene(name, rng, 50, 150)
        fit = case.fit(sampler=sampler, confidence=0.99, seed=seed, quality=rng.normal(-1.0 * case.labels))
        missed += fit.inliers[case.labels].mean() < 0.8
    assert missed <= 8


@pytest.mark.parametrize("budget", [0, 1, 13, 100])
def test_max_iterations_is_exact(rng, budget):
    fit = scene("homography", rng, 0, 5000).fit(max_iterations=budget)
    assert (fit.iterations, fit.stopped_by) == (budget, "iterations")


def test_a_time_limit_ends_an_endless_search(rng):
    case = scene("relative_pose", rng, 0, 500)
    assert case.fit(max_iterations=10**15, confidence=1, time_limit=0.05).stopped_by == "time"


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs interval timers")
def test_an_interrupt_ends_an_endless_search(rng):
    case = scene("fundamental", rng, 0, 500)
    case.fit()
    before = signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        signal.setitimer(signal.ITIMER_REAL, 0.05)
        with pytest.raises(KeyboardInterrupt):
            case.fit(max_iterations=10**15, confidence=1)
    finally:
        signal.signal(signal.SIGALRM, before)


def test_an_interrupt_at_any_moment_is_an_interrupt(rng):
    cases = [scene(name, rng, 70, 30) for name in ("affine", "relative_pose", "linear")]
    assert all(case.fit() for case in cases * 3)
    before = signal.signal(signal.SIGALRM, signal.default_int_handler)

    def fit_on(case, delay):
        signal.setitimer(signal.ITIMER_REAL, delay)
        while True:
            case.fit()

    try:
        for case in cases * 50:
            with pytest.raises(KeyboardInterrupt):
                fit_on(case, rng.uniform(1e-4, 1e-3))
    finally:
        signal.signal(signal.SIGALRM, before)


def test_other_threads_run_during_a_search(rng):
    case = scene("relative_pose", rng, 0, 2000)
    case.fit()
    with ThreadPoolExecutor(1) as pool:
        search, turns = pool.submit(case.fit, max_iterations=50_000, confidence=1), 0
        while not search.done():
            time.sleep(0)
            turns += 1
    assert turns > 100


def test_seeds(rng):
    case = scene("fundamental", rng)
    first, again, other = (case.fit(seed=seed, refine="none").model.matrix for seed in (5, 5, 6))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)
    generator = np.random.default_rng(1)
    assert len({case.fit(seed=seed, refine="none").score for seed in (generator, generator, None)}) == 3


def residuals_of(case):
    return case.fit().residuals


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
@pytest.mark.parametrize("kind", ["threads", "fork"])
def test_concurrent_fits_equal_serial_ones(rng, kind):
    if kind == "fork" and kind not in multiprocessing.get_all_start_methods():
        pytest.skip("no fork here")
    cases = [scene(name, rng) for name in ("homography", "relative_pose", "plane", "linear") * 10]
    serial = list(map(residuals_of, cases))
    with (
        ThreadPoolExecutor(4)
        if kind == "threads"
        else ProcessPoolExecutor(2, multiprocessing.get_context(kind)) as pool
    ):
        assert np.array_equal(list(pool.map(residuals_of, cases)), serial)


def test_ransac_of_1981_refits_its_consensus_once():
    fit = sf.fit_line(SEVEN_POINTS, **sf.ransac_1981(0.8, 5))
    assert fit.inliers.tolist() == [True] * 6 + [False]
    assert fit.score == 6
    direction = np.linalg.svd(SEVEN_POINTS[:6] - SEVEN_POINTS[:6].mean(0))[2][0]
    assert abs(fit.model.direction @ direction) == pytest.approx(1, abs=1e-4)
    assert "min_inliers is 7" in sf.fit_line(SEVEN_POINTS, **sf.ransac_1981(0.8, 7)).reason


def test_with_no_refinement_the_model_passes_through_its_sample(rng):
    assert np.sort(scene("circle", rng).fit(refine="none").residuals)[2] < 1e-12
