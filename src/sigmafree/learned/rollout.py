"""Playing training episodes, a batch to each network pass."""

import numpy as np
import torch

from sigmafree.learned.environment import SamplingEnv
from sigmafree.learned.network import Network
from sigmafree.learned.replay import Transition
from sigmafree.samplers.learned.episode import MAX_STEPS, MEMORY
from sigmafree.samplers.learned.proposals import Tried, chances_of

# A fit asks the policy about its rows before any sample, so some episodes hide their opening from it.
BLANK_SHARE = 0.7


class Player:
    """One environment, and its episode so far."""

    def __init__(self, env: SamplingEnv, random: np.random.Generator) -> None:
        observation, info = env.reset(seed=int(random.integers(2**63)))
        self.env, self.state, self.ended = env, observation["state"], False
        self.random = random.integers(2**64, size=1, dtype=np.uint64)
        self.tried = Tried(len(env.rows), info["sample"].shape[1], env.sets * MAX_STEPS + 1)
        self.tried.claim(info["sample"])
        if random.random() < BLANK_SHARE:
            self.state[:, -MEMORY:] = 0.0
        self.transitions: list[Transition] = []
        self.shares: list[float] = []
        features, neighbours, landmarks = env.description
        self.fixed = {
            "features": features.astype(np.float16),
            "neighbours": neighbours.astype(np.int16),
            "landmarks": landmarks.astype(np.int16),
            "consensus": env.consensus,
        }

    def act(self, logits: np.ndarray) -> None:
        sets = self.tried.propose(chances_of(logits), self.env.sets, self.random)
        observation, _, stalled, spent, info = self.env.step(sets)
        members = np.zeros((len(sets), len(logits)), bool)
        np.put_along_axis(members, sets, True, 1)
        step = {
            "memory": self.state[:, -MEMORY:].astype(np.float16),
            "members": members,
            "rewards": info["rewards"].astype(np.float32),
            "next_memory": observation["state"][:, -MEMORY:].astype(np.float16),
            "continues": np.array(not stalled),
        }
        self.transitions.append(self.fixed | step)
        self.shares.append(float(info["shares"].mean()))
        self.state, self.ended = observation["state"], stalled or spent


@torch.no_grad()
def play(network: Network, envs: list[SamplingEnv], random: np.random.Generator) -> list[Player]:
    """One episode in each environment. They must have equally many rows."""
    device = next(network.parameters()).device
    players = [Player(env, random) for env in envs]
    while playing := [player for player in players if not player.ended]:
        inputs = zip(*((player.state, *player.env.description[1:]) for player in playing), strict=True)
        logits = network(*(torch.from_numpy(np.stack(column)).to(device) for column in inputs)).logits
        for player, own in zip(playing, logits.cpu().numpy(), strict=True):
            player.act(own)
    return players
