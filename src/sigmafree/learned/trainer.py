"""A training run: rounds of playing and learning, and all the state that they need."""

import math
from collections import defaultdict
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
import torch
from torch import Tensor

from sigmafree.checks import require_count, require_positive
from sigmafree.learned.agent import Agent
from sigmafree.learned.environment import NoConsensusError, SamplingEnv
from sigmafree.learned.network import Network
from sigmafree.learned.replay import Replay
from sigmafree.learned.rollout import play
from sigmafree.learned.sources import Source
from sigmafree.samplers.learned.episode import MEMORY

SIZES = 16, 24, 32, 48, 64, 96, 128, 192, 256, 384, 512, 768, 1024
SETS = 24  # For each step of an episode.
ROUND_ROWS, BATCH_ROWS = 6000, 2048
HIDDEN_QUALITY = 0.6  # The share of episodes that must do without.
RATE, WARM_UP = 4e-3, 50
# In nats. Without hindsight the reference is uniform, and the policy has further to go.
DIVERGENCE, DIVERGENCE_FROM_UNIFORM = 0.4, 1.0
MAX_FAILURES = 200


@dataclass(frozen=True)
class Settings:
    """See `train` for each."""

    steps: int
    seed: int
    threshold: float | None
    bonus: float
    memory: bool
    hindsight: bool

    def __post_init__(self) -> None:
        require_count(self.steps, "steps")
        require_count(self.seed, "seed")
        if self.threshold is not None:
            require_positive(self.threshold, "threshold")
        if not (isinstance(self.bonus, Real) and 0 <= self.bonus < math.inf):
            raise ValueError(f"bonus must be a finite number from 0 up, not {self.bonus!r}")


class Trainer:
    def __init__(self, source: Source, settings: Settings, device: torch.device) -> None:
        self.source, self.settings, self.device = source, settings, device
        self.random, self.replay = np.random.default_rng(settings.seed), Replay()
        self.step = 0
        self.curve: list[dict[str, float]] = []
        self.inputs = self._environment().description.features.shape[1] + MEMORY
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(int(self.random.integers(2**63)))
            network = Network(self.inputs, memory=settings.memory, hindsight=settings.hindsight).to(device)
        self.agent = Agent(network, DIVERGENCE if settings.hindsight else DIVERGENCE_FROM_UNIFORM).to(device)

    def _environment(self) -> SamplingEnv:
        reward: dict[str, Any] = {"threshold": self.settings.threshold, "bonus": self.settings.bonus}
        for _ in range(MAX_FAILURES):
            model, arrays, options = self.source.draw(self.random)
            hide, seed = self.random.random() < HIDDEN_QUALITY, int(self.random.integers(2**63))
            try:
                return SamplingEnv(
                    model, *arrays, sets=SETS, sizes=SIZES, hide_quality=hide, seed=seed, **reward, **options
                )
            except NoConsensusError as failure:
                reason = failure
        raise ValueError(f"no model was found in {MAX_FAILURES} problems running, so there is no reward. {reason}")

    def _rate(self) -> float:
        return RATE * min((self.step + 1) / WARM_UP, 1.0) * (1 - self.step / self.settings.steps)

    def _learn(self, rows: int) -> list[dict[str, float]]:
        """As many steps as this many rows of transitions would fill."""
        figures = []
        for _ in range(min(math.ceil(rows / BATCH_ROWS), self.settings.steps - self.step)):
            batch = self.replay.sample(BATCH_ROWS, self.random)
            tensors = {name: torch.from_numpy(column).to(self.device) for name, column in batch.items()}
            figures.append(self.agent.update(tensors, self._rate()))
            self.step += 1
        return figures

    def round(self) -> None:
        """Play an episode on each of some new problems, then learn."""
        groups: dict[int, list[SamplingEnv]] = defaultdict(list)
        while sum(size * len(envs) for size, envs in groups.items()) < ROUND_ROWS:
            env = self._environment()
            groups[len(env.rows)].append(env)
        rewards, rows = [], 0
        for size, envs in groups.items():
            players = play(self.agent.network, envs, self.random)
            transitions = [transition for player in players for transition in player.transitions]
            self.replay.add(transitions)
            rewards += [np.mean(player.shares) for player in players]
            rows += size * len(transitions)
        figures = self._learn(rows)
        means = {name: float(np.mean([figure[name] for figure in figures])) for name in figures[0]}
        self.curve.append({"step": self.step, "reward": float(np.mean(rewards))} | means)

    def state(self) -> tuple[dict[str, Tensor], dict[str, Any]]:
        tensors = {f"replay.{name}": torch.from_numpy(array) for name, array in self.replay.arrays().items()}
        notes = {"step": self.step, "curve": self.curve, "random": self.random.bit_generator.state}
        return tensors | self.agent.tensors(), notes

    def restore(self, tensors: dict[str, Tensor], notes: dict[str, Any]) -> None:
        self.agent.restore(tensors)
        shelved = {name: tensor for name, tensor in tensors.items() if name.startswith("replay.")}
        self.replay.restore({name.removeprefix("replay."): tensor.numpy() for name, tensor in shelved.items()})
        self.step, self.curve, self.random.bit_generator.state = notes["step"], notes["curve"], notes["random"]
