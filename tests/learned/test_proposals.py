import itertools

import numpy as np
import pytest

from sigmafree.samplers.learned.proposals import Tried, chances_of


def state():
    return np.array([1], np.uint64)


def test_the_top_set_comes_first_and_then_the_next_best():
    tried, chances = Tried(6, 3, 100), chances_of(np.array([0.0, 5, 1, 4, 3, 2]))
    found = [set(tried.propose(chances, 1, state(), "top")[0]) for _ in range(5)]
    assert found == [{1, 3, 4}, {1, 3, 5}, {1, 4, 5}, {3, 4, 5}, {1, 3, 2}]


@pytest.mark.parametrize("lead", ["uniform", "top", "drawn"])
@pytest.mark.parametrize("sharpness", [0, 1000])
def test_every_set_comes_once_before_any_comes_again(lead, sharpness):
    tried, random, chances = Tried(18, 6, 10**6), state(), chances_of(sharpness * np.arange(18.0))
    every = set(itertools.combinations(range(18), 6))
    sets = np.concatenate([tried.propose(chances, len(every) // 4, random, lead) for _ in range(4)])
    assert set(map(tuple, np.sort(sets).tolist())) == every
    assert len(set(tried.propose(chances, 1, random, lead)[0])) == 6


def test_rows_are_drawn_by_their_chances_however_small():
    chances, random = chances_of(np.r_[np.zeros(10), np.full(10, -2.0), np.full(980, -50.0)]), state()
    drawn = np.concatenate([Tried(1000, 1, 1).propose(chances, 100, random) for _ in range(2000)]).ravel()
    shares = np.bincount(np.digitize(drawn, [10, 20])) / len(drawn)
    np.testing.assert_allclose(shares, np.add.reduceat(chances, [0, 10, 20]), rtol=0.05)
    assert len(set(drawn)) > 950


def test_a_set_is_the_same_in_any_order():
    assert Tried(9, 3, 9).claim(np.array([[1, 2, 3], [3, 1, 2], [0, 2, 4]])).tolist() == [True, False, True]
