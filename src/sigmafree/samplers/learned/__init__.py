"""RLSAC (Nie et al. 2023, arXiv 2308.05318): a trained policy chooses the samples."""

from numbers import Integral
from os import PathLike
from pathlib import Path

import numpy as np

from sigmafree.data.working_set import Data, scattered
from sigmafree.priors.base import Belief, Prior
from sigmafree.samplers.base import Draws, Sampler, SearchView
from sigmafree.samplers.learned.guide import Guide, Reading, first_reading
from sigmafree.samplers.learned.policy import Policy, read_policy, shipped_policy

MIN_PRIOR = 1e-4
MAX_EPISODES = 64


class Learned(Sampler, Prior):
    """Draws by a trained policy. It needs the `learned` extra; see docs/learned-sampler.md.

    Parameters
    ----------
    path
        A policy from `sigmafree train`. By default, the shipped one for the model being fitted.
    episodes
        How many episodes run side by side, as one batch in each network pass.
    per_pass
        How many samples one pass guides in each episode; the paper has 1. By default it grows with the number of rows,
        with `max_iterations` and with the length of the search.
    weigh
        Make the policy's belief the default prior of matches, and of rows with a `quality`.
    """

    policy: Policy | None
    path: str | PathLike[str] | None
    episodes: int
    per_pass: int | None
    weigh: bool

    def __init__(
        self,
        path: str | PathLike[str] | None = None,
        *,
        episodes: int = 1,
        per_pass: int | None = None,
        weigh: bool = True,
    ) -> None:
        if not isinstance(episodes, Integral) or not 1 <= episodes <= MAX_EPISODES:
            raise ValueError(f"episodes must be a whole number from 1 to {MAX_EPISODES}, not {episodes!r}")
        if per_pass is not None and (not isinstance(per_pass, Integral) or per_pass < 1):
            raise ValueError(f"per_pass must be a whole number from 1 up, not {per_pass!r}")
        self.policy = None if path is None else read_policy(Path(path))
        self.path, self.episodes, self.per_pass, self.weigh = path, episodes, per_pass, weigh

    def __repr__(self) -> str:
        return f"Learned({self.path!r}, episodes={self.episodes}, per_pass={self.per_pass}, weigh={self.weigh})"

    @property
    def prior(self) -> Prior | None:
        return self if self.weigh else None

    def _reading(self, data: Data) -> Reading:
        return first_reading(self.policy or shipped_policy(data.spec.noun), data)

    def belief(self, data: Data) -> Belief:
        reading = self._reading(data)
        # A match can be judged by its neighbours before any model is known. A point on a shape cannot.
        if data.spec.second is None and data.quality is None:
            return Belief(np.ones(data.length), reading)
        return Belief(np.exp(reading.log_belief).clip(MIN_PRIOR, None), reading)

    def draws(self, data: Data, search: SearchView) -> Draws:
        reading = data.by_product
        if reading is None:
            # The policy takes its first rows as a fair sample, and these are in order of their priors.
            order = scattered(np.arange(data.length))
            reading = self._reading(data.subset(order)).reordered(np.argsort(order))
        guide = Guide(reading, data, search, self.episodes, self.per_pass)
        return Draws(guide.drawing, guide)
