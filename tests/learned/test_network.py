import pytest
import torch

from sigmafree.learned.network import EdgeConv, Network, _flat, _nearest
from sigmafree.samplers.learned.episode import MEMORY

INPUTS = 12


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


def example(rows, landmarks):
    return (
        torch.randn(1, rows, INPUTS).double(),
        torch.randint(rows, (1, rows, 15)),
        torch.randperm(rows)[None, :landmarks],
    )


@pytest.mark.parametrize(("rows", "landmarks"), [(60, 60), (300, 48)])
def test_permuting_the_rows_permutes_the_outputs(rows, landmarks):
    network, (state, neighbours, marks) = Network(INPUTS).double(), example(rows, landmarks)
    order = torch.randperm(rows)
    position = order.argsort()
    # With every row a landmark, their list needs no renaming.
    permuted = network(state[:, order], position[neighbours[:, order]], marks if rows == landmarks else position[marks])
    for before, after in zip(network(state, neighbours, marks), permuted, strict=True):
        torch.testing.assert_close(before[:, order], after)


def test_episodes_in_a_batch_do_not_mix():
    network, examples = Network(INPUTS).double(), [example(40, 20) for _ in range(3)]
    together = network(*map(torch.cat, zip(*examples, strict=True))).logits
    torch.testing.assert_close(together, torch.cat([network(*single).logits for single in examples]))


def test_edge_conv_and_its_gradient_are_those_of_the_definition():
    layer, hidden = EdgeConv(8).double(), torch.randn(1, 30, 8).double().requires_grad_()
    neighbours = torch.rand(1, 30, 30).argsort(2)[..., :15]
    own = hidden[0, :, None].expand(-1, 15, -1)
    weights = torch.cat((layer.own.weight + layer.other.weight, layer.other.weight), 1)
    edges = torch.cat((own, hidden[0, neighbours[0]] - own), 2) @ weights.T + layer.context(hidden.mean(1))
    expected, found = hidden + layer.mix(edges.relu().amax(1)), layer(hidden, _flat(neighbours))
    torch.testing.assert_close(found, expected)
    torch.testing.assert_close(*(torch.autograd.grad(out.square().sum(), hidden) for out in (found, expected)))


def test_the_dynamic_graph_links_rows_with_near_features():
    hidden = torch.randn(1, 50, 16).double()
    expected = torch.cdist(hidden, hidden).argsort(2)[..., :15]
    torch.testing.assert_close(_nearest(hidden, torch.randperm(50)[None]).sort(2)[0], expected.sort(2)[0])


@pytest.mark.parametrize("memory", [True, False])
def test_memory_can_be_removed(memory):
    network, (state, *graph) = Network(INPUTS, memory=memory).double(), example(30, 30)
    other = torch.cat((state[..., :-MEMORY], -state[..., -MEMORY:]), 2)
    assert torch.equal(network(state, *graph).logits, network(other, *graph).logits) != memory
