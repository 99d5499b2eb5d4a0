"""RLSAC (Nie et al. 2023, arXiv 2308.05318): a trained policy chooses the samples."""

from numbers import Integral
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from sigmafree.engine.interfaces import Drawing
from sigmafree.jit.arrays import Indices, Vector
from sigmafree.models.problem import Problem, WorkingSet
from sigmafree.samplers.base import Sampler

if TYPE_CHECKING:
    from sigmafree.fitting.run import Run
    from sigmafree.learned.policy import Policy

MOST_EPISODES = 64


class Learned(Sampler):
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
        Let the score weigh matches, and rows with a `quality`, by the policy's belief in them.
    """

    policy: "Policy | None"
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
        from sigmafree.learned.policy import read_policy

        if not isinstance(episodes, Integral) or not 1 <= episodes <= MOST_EPISODES:
            raise ValueError(f"episodes must be a whole number from 1 to {MOST_EPISODES}, not {episodes!r}")
        if per_pass is not None and (not isinstance(per_pass, Integral) or per_pass < 1):
            raise ValueError(f"per_pass must be a whole number from 1 up, not {per_pass!r}")
        self.policy = None if path is None else read_policy(Path(path))
        self.path, self.episodes, self.per_pass, self.weigh = path, episodes, per_pass, weigh

    def __repr__(self) -> str:
        return f"Learned({self.path!r}, episodes={self.episodes}, per_pass={self.per_pass}, weigh={self.weigh})"

    def for_run(self, run: "Run") -> Sampler:
        from sigmafree.learned.guide import Guide
        from sigmafree.learned.policy import shipped_policy

        return Guide(self.policy or shipped_policy(run.problem.noun), run, self.episodes, self.per_pass, self.weigh)

    def drawing(self, problem: Problem, working: WorkingSet, order: Indices, masses: Vector) -> Drawing:
        raise TypeError("Learned draws through the sampler that for_run returns")
