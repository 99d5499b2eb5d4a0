"""Discrete soft actor-critic (Christodoulou 2019), for an action that is a set of rows."""

import copy
import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from sigmafree.learned.network import Network, Outputs

DISCOUNT = 0.5
TARGET_PACE = 0.02
FIRST_TEMPERATURE, TEMPERATURE_PACE = 0.2, 0.02
ACTOR_WEIGHT = 0.3  # The losses share the layers below the heads.


def _soft_value(outputs: Outputs, temperature: Tensor) -> tuple[Tensor, Tensor]:
    """The value of each state under the lower critic, and how far in nats the policy is from its reference."""
    log_policy = outputs.logits.log_softmax(1)
    policy = log_policy.exp()
    divergence = (policy * (log_policy - outputs.reference.log_softmax(1))).sum(1)
    return (policy * outputs.values.detach().amin(2)).sum(1) - temperature * divergence, divergence


class Agent(nn.Module):
    """The temperature is tuned to keep the policy's entropy `divergence` nats under that of its reference."""

    log_temperature: Tensor

    def __init__(self, network: Network, divergence: float) -> None:
        super().__init__()
        self.network, self.target = network, copy.deepcopy(network).requires_grad_(False)
        self.divergence = divergence
        self.register_buffer("log_temperature", torch.tensor(math.log(FIRST_TEMPERATURE)))
        self.optimiser = torch.optim.Adam(network.parameters(), betas=(0.9, 0.99), fused=True)

    def update(self, batch: dict[str, Tensor], rate: float) -> dict[str, float]:
        """One gradient step on a batch of transitions. Returns figures for the learning curve."""
        graph, temperature = (batch["neighbours"].long(), batch["landmarks"].long()), self.log_temperature.exp()
        features, members = batch["features"].float(), batch["members"].float()
        state, following = (torch.cat((features, batch[name].float()), 2) for name in ("memory", "next_memory"))
        with torch.no_grad():
            future = _soft_value(self.target(following, *graph), temperature)[0]
            wanted = batch["rewards"] + (DISCOUNT * batch["continues"] * future)[:, None]
        outputs = self.network(state, *graph)
        values = members @ outputs.values / members.sum(2, keepdim=True)
        critic = (values - wanted[..., None]).square().mean()
        value, divergence = _soft_value(outputs, temperature)
        hindsight = functional.binary_cross_entropy_with_logits(outputs.belief, batch["consensus"].float())

        self.optimiser.zero_grad()
        (critic + hindsight - ACTOR_WEIGHT * value.mean() / temperature).backward()
        nn.utils.clip_grad_norm_(self.network.parameters(), 1.0, foreach=True)
        self.optimiser.param_groups[0]["lr"] = rate
        self.optimiser.step()
        with torch.no_grad():
            excess = (divergence.mean() / self.divergence - 1).clamp(max=2.0)
            self.log_temperature.add_(TEMPERATURE_PACE * excess).clamp_(-7.0, 3.0)
            for slow, fast in zip(self.target.parameters(), self.network.parameters(), strict=True):
                slow.lerp_(fast, TARGET_PACE)
        return {"critic_loss": critic.item(), "hindsight_loss": hindsight.item(), "temperature": temperature.item()}

    def tensors(self) -> dict[str, Tensor]:
        """All that a checkpoint must hold of the agent."""
        moments = self.optimiser.state_dict()["state"]
        named = {f"adam.{number}.{name}": tensor for number in moments for name, tensor in moments[number].items()}
        return self.state_dict() | named

    def restore(self, tensors: dict[str, Tensor]) -> None:
        moments: dict[int, dict[str, Tensor]] = {}
        for key, tensor in tensors.items():
            if key.startswith("adam."):
                _, number, name = key.split(".")
                moments.setdefault(int(number), {})[name] = tensor
        self.load_state_dict({key: tensors[key] for key in self.state_dict()})
        self.optimiser.load_state_dict(self.optimiser.state_dict() | {"state": moments})
