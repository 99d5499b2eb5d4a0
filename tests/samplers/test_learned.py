import gc
import pickle
import subprocess
import sys
import weakref
from pathlib import Path

import numpy as np
import pytest

import sigmafree as sf
from sigmafree.learned.scenes import two_views
from sigmafree.samplers import Learned, Uniform
from sigmafree.samplers.learned import guide, policy

POLICIES = Path(policy.__file__).parent / "policies"
PLAIN = {"refine": "none", "verdict": False, "confidence": 1}


def line(seed, inliers=30, rows=100, dim=2):
    random = np.random.default_rng(seed)
    on = random.uniform(0, 10, (inliers, 1)) * np.ones(dim) + random.normal(0, 0.02, (inliers, dim))
    return np.r_[on, random.uniform(0, 10, (rows - inliers, dim))]


def pair(rows, share, seed=0):
    """Matches of a wavy surface under a sideways move, so that true ones keep their y."""
    random, true = np.random.default_rng(seed), np.arange(rows) >= rows * (1 - share)
    x1 = random.uniform(0, 1000, (rows, 2))
    x2 = x1 + np.c_[60 + 30 * np.sin(x1 / 150).sum(1), np.zeros(rows)] + random.normal(0, 0.3, (rows, 2))
    return x1, np.where(true[:, None], x2, random.uniform(0, 1000, (rows, 2))), true


@pytest.fixture
def queued(monkeypatch):
    """Every set that is given to the engine."""
    sets, refill = [], guide.Guide.refill

    def watched(self):
        refill(self)
        sets.extend(self.queue[: int(self.settings[guide.END])].reshape(-1, self.tried.sample_size).tolist())

    monkeypatch.setattr(guide.Guide, "refill", watched)
    return sets


def test_the_shipped_line_policy_beats_uniform_samples():
    def accuracy(sampler):
        options = PLAIN | {"sampler": sampler, "threshold": 0.06, "max_iterations": 60}
        directions = [sf.fit_line(line(seed), **options).model.direction for seed in range(100)]
        return sf.metrics.auc([sf.metrics.translation_error(found, [1, 1]) for found in directions], 0.5)

    assert accuracy(Learned()) > accuracy(Uniform()) + 0.12


def test_a_line_in_space():
    direction = sf.fit_line(line(0, dim=3), sampler=Learned()).model.direction
    assert sf.metrics.translation_error(direction, [1, 1, 1]) < 0.5


def test_few_inliers_among_ten_thousand_matches():
    x1, x2, true = pair(10_000, 0.08)
    fit = sf.fit_fundamental(x1, x2, sampler=Learned(), max_iterations=300)
    assert fit.inliers[true].mean() > 0.95
    assert fit.inliers[~true].mean() < 0.02


def test_one_policy_serves_the_two_view_models():
    x1, x2, K1, K2, _ = two_views(np.random.default_rng(2), planar=True)
    for model, cameras in ((sf.Homography, ()), (sf.RelativePose, (K1, K2))):
        learned, default = (sf.fit(model, x1, x2, *cameras, sampler=s).inliers for s in (Learned(), None))
        assert default.sum() > 15
        assert (learned & default).sum() > 0.9 * default.sum()


def test_every_row_can_be_sampled(queued):
    sf.fit_fundamental(*pair(1000, 0.2)[:2], sampler=Learned(), max_iterations=100_000, **PLAIN)
    assert len(np.unique(queued)) == 1000


@pytest.mark.parametrize("options", [{}, {"per_pass": 1}, {"per_pass": 50, "episodes": 3}])
def test_no_set_is_tried_twice(queued, options):
    fit = sf.fit_line(line(0, 15, 30), sampler=Learned(**options), max_iterations=350, **PLAIN)
    assert fit.iterations == 350
    assert len({frozenset(sample) for sample in queued[:350]}) == 350


def test_the_papers_steps_open_uniformly_and_then_take_the_top_rows(queued, monkeypatch):
    outputs, call = [], policy.Policy.__call__
    monkeypatch.setattr(policy.Policy, "__call__", lambda *given: outputs.append(call(*given)) or outputs[-1])
    sf.fit_line(line(0), sampler=Learned(per_pass=1), max_iterations=32, **PLAIN)
    assert len(outputs) == 1 + 2 * 15
    assert set(queued[1]) == set(outputs[1][0][0].argsort()[-2:])


def test_episodes_share_a_pass(monkeypatch):
    batches, call = [], policy.Policy.__call__
    monkeypatch.setattr(policy.Policy, "__call__", lambda *given: batches.append(len(given[2])) or call(*given))
    sf.fit_line(line(0), sampler=Learned(episodes=4, per_pass=10), max_iterations=120, **PLAIN)
    assert batches == [1, 4, 4]


def test_no_pass_starts_after_the_time_limit(monkeypatch):
    monkeypatch.setattr(guide.Guide, "_pass", lambda *_: pytest.fail("a pass was started"))
    fit = sf.fit_line(line(0), sampler=Learned(per_pass=1), time_limit=1e-6, max_iterations=10**9, **PLAIN)
    assert fit.stopped_by == "time"


@pytest.mark.parametrize("rows", [2, 3, 16])
def test_more_iterations_than_sets(rows):
    assert sf.fit_line(line(0, rows, rows), sampler=Learned(), max_iterations=500, **PLAIN).iterations == 500


def test_the_search_stops_by_confidence():
    fit = sf.fit_fundamental(*pair(500, 0.5)[:2], sampler=Learned())
    assert (fit.stopped_by, fit.iterations < 500) == ("confidence", True)


def test_a_seed_repeats_a_fit_even_through_a_pickle():
    sampler = Learned(POLICIES / "line.onnx")
    fits = [sf.fit_line(line(1), sampler=s) for s in (sampler, sampler, pickle.loads(pickle.dumps(sampler)), Learned())]
    assert len({(fit.iterations, *fit.model.direction) for fit in fits}) == 1


def test_a_fit_leaves_nothing_for_the_garbage_collector(monkeypatch):
    guides, draws = weakref.WeakSet(), Learned.draws
    monkeypatch.setattr(Learned, "draws", lambda *given: guides.add((made := draws(*given)).owner) or made)
    gc.disable()
    try:
        assert sf.fit_line(line(0), sampler=Learned())
        assert not guides
    finally:
        gc.enable()


def test_using_a_policy_needs_no_pytorch_and_not_using_one_no_runtime():
    script = """import sys, numpy, sigmafree as sf
sampler = sf.samplers.Learned()
assert "onnxruntime" not in sys.modules
assert sf.fit_line(numpy.arange(40.0).reshape(20, 2), sampler=sampler)
assert not {"torch", "gymnasium", "onnx"} & set(sys.modules)"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_a_missing_runtime_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    with pytest.raises(ImportError, match=r"\[learned\]"):
        Learned(POLICIES / "line.onnx")


def test_shipped_policies_are_small_and_trained_on_generated_problems():
    for noun in policy.SHIPPED:
        shipped = policy.shipped_policy(noun)
        assert (len(shipped.data) < 1e6, shipped.card["problems"]) == (True, "generated")
        assert noun in shipped.card["models"]


def test_a_policy_for_another_model_is_refused():
    with pytest.raises(ValueError, match="trained for: line; not for a circle"):
        sf.fit_circle(line(0), sampler=Learned(POLICIES / "line.onnx"))
    with pytest.raises(ValueError, match="no policy is shipped for a circle"):
        sf.fit_circle(line(0), sampler=Learned())
    with pytest.raises(ValueError, match="takes 0 columns of features, but 2"):
        sf.fit_line(line(0), features=line(1), sampler=Learned())


def signed(body):
    return body + policy.checksum(body)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda data: b"", "is damaged"),
        (lambda data: data[:-100], "is damaged"),
        (lambda data: data[:30_000] + bytes([data[30_000] ^ 1]) + data[30_001:], "is damaged"),
        (lambda data: signed(b"not a network"), "not a policy"),
        (lambda data: signed(data[:-64].replace(b'"format": 1', b'"format": 7')), "format 7"),
        (lambda data: bytes(policy.LARGEST_FILE + 1), "larger than 64 MB"),
    ],
)
def test_a_damaged_file_is_refused(tmp_path, damage, message):
    (tmp_path / "policy.onnx").write_bytes(damage((POLICIES / "line.onnx").read_bytes()))
    with pytest.raises(ValueError, match=message):
        Learned(tmp_path / "policy.onnx")


@pytest.mark.parametrize("options", [{"episodes": 0}, {"episodes": 1.5}, {"per_pass": 0}])
def test_bad_options_are_named(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        Learned(**options)
