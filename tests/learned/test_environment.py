import itertools

import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from own_models import CompiledCircle, PlainCircle

import sigmafree as sf
from sigmafree.learned import SamplingEnv
from sigmafree.learned.generators import GENERATORS
from sigmafree.samplers.learned.episode import LAST, MEMBER, MEMORY, TIMES

INLIERS = 40


@pytest.fixture
def points():
    random = np.random.default_rng(0)
    x = random.uniform(0, 10, INLIERS)
    return np.r_[np.c_[x, 0.5 * x + random.normal(0, 0.03, INLIERS)], random.uniform(0, 10, (60, 2))]


def distances(points, pair):
    (a, b), offsets = points[pair], points - points[pair[0]]
    return np.abs(offsets @ [a[1] - b[1], b[0] - a[0]]) / np.linalg.norm(b - a)


def opened(points, **options):
    env = SamplingEnv(sf.Line, points, **options)
    return env, env.reset(seed=0)[1]["sample"][0], points[env.rows]


def test_it_is_a_gymnasium_environment(points):
    check_env(SamplingEnv(sf.Line, points, sets=3), skip_render_check=True)


def test_the_papers_reward_and_state(points):
    env, opening, rows = opened(points, threshold=0.1, bonus=0.25)
    pair = np.flatnonzero(env.rows < INLIERS)[:2]
    counts = [np.count_nonzero(distances(rows, sample) < 0.1) for sample in (opening, pair)]
    observation, reward, *_, info = env.step(pair)
    assert counts[1] > counts[0]
    assert (reward, info["inliers"]) == (pytest.approx(counts[1] / 100 + 0.25), counts[1])
    memory = observation["state"][:, -MEMORY:]
    assert memory[:, MEMBER].tolist() == [1 if row in pair else -1 for row in range(100)]
    assert set(np.flatnonzero(memory[:, TIMES])) == {*opening, *pair}
    assert (np.diff(memory[distances(rows, pair).argsort(), LAST]) <= 1e-6).all()


def test_the_default_reward_needs_no_threshold_and_no_units(points):
    rewards = []
    for scale in (1, 4096):
        env, *_ = opened(points * scale, sets=20, bonus=0)
        true, false = np.flatnonzero(env.rows < INLIERS), np.flatnonzero(env.rows >= INLIERS)
        rewards.append(env.step(np.r_[true[:20], false[:20]].reshape(20, 2))[4]["rewards"])
    np.testing.assert_allclose(*rewards, rtol=1e-6)
    assert 0.8 < rewards[0][:10].max() < 1.05
    assert rewards[0][10:].max() < 0.4


def test_a_tried_or_improper_set_earns_nothing(points):
    env, opening, _ = opened(points, sets=4, threshold=0.1)
    assert (env.step([opening[::-1], [5, 5], [5, 6], [6, 5]])[4]["rewards"] > 0).tolist() == [0, 0, 1, 0]
    with pytest.raises(ValueError, match="rows from 0 to 99"):
        env.step([[0, 100]] * 4)


def test_the_three_ends_of_an_episode(points):
    _, opening, rows = opened(points, threshold=0.1)
    by_count = {}
    for pair in itertools.combinations(range(100), 2):
        by_count.setdefault(np.count_nonzero(distances(rows, list(pair)) < 0.1), []).append(pair)
    rising = [count for count in sorted(by_count) if count > np.count_nonzero(distances(rows, opening) < 0.1)]

    def ends(pairs):
        env, *_ = opened(points, threshold=0.1)
        return [env.step(pair)[2:4] for pair in pairs]

    going, stalled, spent = (False, False), (True, False), (False, True)
    assert ends(by_count[rising[0]][:3]) == [going, going, stalled]
    assert ends(by_count[count][0] for count in rising[3::-1]) == [going, going, going, stalled]
    assert ends(by_count[count][0] for count in rising[:15]) == [going] * 14 + [spent]


@pytest.mark.parametrize("model", [*GENERATORS, PlainCircle, CompiledCircle])
def test_inliers_earn_more_than_outliers_for_any_model(model):
    kind = model if model in GENERATORS else sf.Circle
    rewards, random = np.zeros(2), np.random.default_rng(0)
    for seed in range(3, 8):
        _, arrays, options = GENERATORS[kind](kind, np.random.default_rng(seed))
        env = SamplingEnv(model, *arrays, sets=40, bonus=0, **options)
        for k, rows in enumerate((np.flatnonzero(env.consensus), np.flatnonzero(~env.consensus))):
            env.reset(seed=0)
            rewards[k] += env.step([random.choice(rows, env.action_space.shape[1], replace=False) for _ in range(40)])[
                1
            ]
    assert rewards[0] > 2 * rewards[1] >= 0
