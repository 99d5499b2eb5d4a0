"""The one network: EdgeConv layers (Wang et al. 2019) under an actor, twin critics and a guess at the consensus."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from sigmafree.data.neighbours import MANY as NEIGHBOURS
from sigmafree.samplers.learned.episode import MEMORY

GRAPH_CHANNELS = 16  # The dynamic graph links rows that are near in this many of their hidden features.
SHARPNESS = 2.0  # The actor corrects a reference: the chance of being in the consensus, to this power.


class Outputs(NamedTuple):
    logits: Tensor  # (episodes, rows)
    belief: Tensor  # The log odds that a row is in the consensus.
    reference: Tensor  # The logits from which the policy's entropy is measured.
    values: Tensor  # (episodes, rows, 2): a set's Q is the mean of its rows'.


def _largest(values: Tensor, edges: Tensor) -> Tensor:
    """Each channel's maximum over the lines of `values` that a row's `edges` name."""
    if not values.requires_grad or torch.compiler.is_exporting():
        return functional.embedding(edges, values).amax(1)
    # Only the winners have a gradient. Finding them first is ten times faster than differentiating the maximum.
    around = functional.embedding(edges, values.detach())[:, :, None].permute(0, 3, 1, 2)
    winners = functional.max_pool2d(around, (edges.shape[1], 1), return_indices=True)[1]
    return values.gather(0, edges.gather(1, winners.flatten(1)))


class EdgeConv(nn.Module):
    """max_j relu(W [h_i, h_j - h_i]), added to h_i.

    W splits into a term in h_i and one in h_j, and the maximum commutes with relu, so a row costs two products
    whatever k is. The bias depends on the mean of all rows, which tells each how well the last model did.
    """

    def __init__(self, width: int) -> None:
        super().__init__()
        self.own, self.other = nn.Linear(width, width, bias=False), nn.Linear(width, width, bias=False)
        self.context, self.mix = nn.Linear(width, width), nn.Linear(width, width)

    def forward(self, hidden: Tensor, edges: Tensor) -> Tensor:
        others = _largest(self.other(hidden).flatten(0, 1), edges).view_as(hidden)
        context = self.context(hidden.mean(1, keepdim=True))
        return hidden + self.mix(torch.relu(self.own(hidden) + others + context))


def _flat(neighbours: Tensor) -> Tensor:
    """Each episode's neighbours, as lines of all episodes' rows together."""
    episodes, rows, _ = neighbours.shape
    return (neighbours + torch.arange(episodes, device=neighbours.device)[:, None, None] * rows).flatten(0, 1)


def _nearest(hidden: Tensor, landmarks: Tensor) -> Tensor:
    """The landmarks nearest to each row, in the space of its features."""
    points = hidden.detach()[..., :GRAPH_CHANNELS]
    marks = points.gather(1, landmarks[..., None].expand(-1, -1, points.shape[2]))
    closeness = points @ marks.transpose(1, 2) - 0.5 * (marks * marks).sum(2)[:, None]
    chosen = closeness.topk(NEIGHBOURS, sorted=False).indices
    return landmarks.gather(1, chosen.flatten(1)).view_as(chosen)


class Network(nn.Module):
    """Two layers on the graph of the coordinates, then one on the graph of what they found."""

    def __init__(self, inputs: int, width: int = 32, memory: bool = True, hindsight: bool = True) -> None:
        super().__init__()
        self.seen, self.hindsight = inputs if memory else inputs - MEMORY, hindsight
        self.embed = nn.Sequential(nn.Linear(self.seen, width), nn.ReLU(), nn.Linear(width, width))
        self.layers = nn.ModuleList(EdgeConv(width) for _ in range(3))
        self.head = nn.Sequential(nn.Linear(width, width), nn.ReLU(), nn.Linear(width, 2))
        self.critics = nn.ModuleList(
            nn.Sequential(nn.Linear(width, width // 2), nn.ReLU(), nn.Linear(width // 2, 2)) for _ in range(2)
        )

    def forward(self, state: Tensor, neighbours: Tensor, landmarks: Tensor) -> Outputs:
        hidden, edges = self.embed(state[..., : self.seen]), _flat(neighbours)
        hidden = self.layers[1](self.layers[0](hidden, edges), edges)
        hidden = self.layers[2](hidden, _flat(_nearest(hidden, landmarks)))
        correction, belief = self.head(hidden).unbind(2)
        belief = belief if self.hindsight else torch.zeros_like(belief)
        reference = -SHARPNESS * functional.softplus(-belief.detach())
        # A row's value is its own part and the state's, so that what all rows share does not drown their differences.
        parts = [critic(hidden) for critic in self.critics]
        values = torch.stack([part[..., 0] + part[..., 1].mean(1, keepdim=True) for part in parts], 2)
        return Outputs(reference + correction, belief, reference, values)
