import itertools
import os
import pickle
import signal
import subprocess
import sys
import threading
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from multiprocessing import get_context
from multiprocessing.pool import ThreadPool

import numpy as np
import pytest
from command_line import K, scene

import sigmafree as sf
from sigmafree import batch
from sigmafree.batch import fit_batch

PROBLEMS = [tuple(scene("homography", 60 + seed, seed)) for seed in range(60)]
CLUSTER = {
    "host": "127.0.0.1",
    "scheduler_port": 0,
    "dashboard_address": "127.0.0.1:0",
    "threads_per_worker": 1,
    "silence_logs": 50,
}


def texts(fits):
    return [fit.to_json() for fit in fits]


@pytest.fixture(scope="module")
def serial():
    return texts(sf.fit_homography(*problem) for problem in PROBLEMS)


@pytest.fixture(params=[1, 2])
def workers(request, monkeypatch):
    monkeypatch.setattr(batch, "WORTH_A_POOL", 0)
    return request.param


def test_results_equal_serial_calls_also_when_stored(serial, workers):
    fits = list(fit_batch(sf.Homography, PROBLEMS, workers=workers))
    assert texts(fits[:30]) + texts(pickle.loads(stored := pickle.dumps(fits[30:]))) == serial
    assert b"sigmafree.batch" not in stored


def test_a_bad_problem_is_reported_in_its_place(serial, workers):
    x1, x2 = PROBLEMS[0]
    bad = [(x1, x2[1:]), (x1,), None, (), (x1, x2, {"seed": "a"}), (threading.Lock(), x2)]
    fits = list(fit_batch(sf.Homography, [*PROBLEMS[:40], *bad, *PROBLEMS[40:]], workers=workers))
    assert texts(fits[:40] + fits[46:]) == serial
    assert {fit.status for fit in fits[40:46]} == {sf.INVALID}
    assert fits[40].reason == "x2 has 59 rows, but x1 has 60"


def test_a_generator_as_the_seed_and_options_for_each_problem(workers):
    quality = [-np.arange(len(x1)) for x1, _ in PROBLEMS]
    rng = np.random.default_rng(1)
    expected = [sf.fit_homography(*each, quality=q, seed=rng) for each, q in zip(PROBLEMS, quality, strict=True)]
    problems = [(*each, {"quality": q}) for each, q in zip(PROBLEMS, quality, strict=True)]
    assert texts(fit_batch(sf.Homography, problems, workers=workers, seed=np.random.default_rng(1))) == texts(expected)


def test_a_camera_may_be_a_dict():
    (fit,) = fit_batch(sf.AbsolutePose, [(*scene("absolute-pose"), {"K": K})])
    assert fit.n_inliers > 195


def test_an_endless_stream_with_one_buffer_is_read_only_a_little_ahead(workers):
    buffer, counter, (points,) = np.empty((50, 2)), itertools.count(), scene("line", 50)
    stream = (np.add(points, (0, k), out=buffer) for k in counter)
    for k, fit in zip(range(300), fit_batch(sf.Line, stream, workers=workers), strict=False):
        assert fit.model.residuals([[0, 1 + k]])[0] < 0.01
    assert next(counter) < 300 + 2 * batch.CHUNKS_PER_WORKER * batch.CHUNK_PROBLEMS


def test_a_stream_that_breaks_gives_what_came_before(serial, workers):
    def stream():
        yield from PROBLEMS
        raise OSError("disk")

    fits = fit_batch(sf.Homography, stream(), workers=workers)
    assert texts(itertools.islice(fits, 60)) == serial
    with pytest.raises(OSError, match="disk"):
        next(fits)


def test_a_mistake_in_the_options_is_raised_at_once():
    with pytest.raises(TypeError, match="treshold"):
        fit_batch(sf.Line, [], treshold=1)
    with pytest.raises(ValueError, match="confidence"):
        fit_batch(sf.Line, [], confidence=2)


def test_what_is_no_executor_is_refused_at_once():
    with ThreadPool(1) as pool:
        for wrong in (pool, ThreadPoolExecutor, 4):
            with pytest.raises(TypeError, match="executor must be"):
                fit_batch(sf.Homography, PROBLEMS, wrong)


def test_a_worker_can_import_this_module_first():
    assert subprocess.run([sys.executable, "-c", "import sigmafree.batch"]).returncode == 0


@pytest.fixture
def deadline():
    """A cluster whose workers cannot load a task waits for ever."""
    before = signal.signal(signal.SIGALRM, lambda *_: pytest.fail("the cluster hangs"))
    signal.alarm(180)
    yield
    signal.alarm(0)
    signal.signal(signal.SIGALRM, before)


@pytest.mark.parametrize("make", [ThreadPoolExecutor, lambda count: ProcessPoolExecutor(count, get_context("spawn"))])
def test_standard_executors(serial, make):
    with make(1) as executor:
        assert texts(fit_batch(sf.Homography, PROBLEMS, executor)) == serial


def test_a_dask_cluster_survives_a_killed_worker(serial, deadline):
    from distributed import Client, LocalCluster

    with (
        LocalCluster(n_workers=2, **CLUSTER) as cluster,
        Client(cluster) as client,
    ):
        problems = [*PROBLEMS * 4, (threading.Lock(),)]
        victim, fits = (
            min(client.run(os.getpid).values()),
            fit_batch(sf.Homography, problems, client.get_executor(), workers=2),
        )
        before = list(itertools.islice(fits, 20))
        os.kill(victim, signal.SIGKILL)
        *rest, last = fits
        assert victim not in client.run(os.getpid, on_error="ignore").values()
    assert texts(before + rest) == serial * 4
    assert last.status is sf.INVALID


def test_a_batch_left_early_on_dask_does_not_cancel_the_next(serial, deadline):
    from distributed import Client

    with Client(n_workers=1, **CLUSTER) as client:
        for _ in range(6):
            left = fit_batch(sf.Homography, PROBLEMS * 4, client.get_executor(), workers=2)
            next(left)
            left.close()
            assert texts(fit_batch(sf.Homography, PROBLEMS * 4, client.get_executor(), workers=2)) == serial * 4
