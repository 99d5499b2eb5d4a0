"""The benchmark that tunes constants on half the scenes."""

import math
from pathlib import Path

import pytest
import tuning

import sigmafree as sf


@pytest.mark.parametrize("name", tuning.HOMES)
def test_it_scales_one_constant_and_no_other(name):
    source = (Path(sf.__file__).parent / tuning.HOMES[name]).read_text("utf-8")
    lines = zip(source.splitlines(), tuning.scaled(source, name, 2).splitlines(), strict=True)
    ((old, new),) = [pair for pair in lines if pair[0] != pair[1]]
    before, after = {}, {}
    exec(old, {}, before)
    exec(new, {}, after)
    assert after == before | {name: 2 * before[name]}


def test_it_climbs_only_while_the_gain_is_clear():
    def score(factors):
        return -abs(math.log(factors.get("steep", 1) / 0.4)) + 0.01 * factors.get("flat", 1)

    assert tuning.tuned(["flat", "steep"], score) == {"steep": pytest.approx(1.5**-2)}
