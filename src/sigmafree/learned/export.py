"""From a trained network to a stored policy."""

import copy
import json
import logging
import warnings
from typing import Any

import onnx
import onnxscript  # noqa: F401  (The exporter needs it. Better to learn that before training than after.)
import torch
from torch import Tensor, nn

from sigmafree.data.neighbours import MANY as NEIGHBOURS
from sigmafree.learned.network import Network
from sigmafree.samplers.learned.policy import CARD, CHECKSUM, DIGITS, FORMAT, checksum


class _Actor(nn.Module):
    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = copy.deepcopy(network).cpu().requires_grad_(False)

    def forward(self, state: Tensor, neighbours: Tensor, landmarks: Tensor) -> tuple[Tensor, Tensor]:
        outputs = self.network(state, neighbours, landmarks)
        return outputs.logits, outputs.belief


def _traced(network: Network, inputs: int) -> onnx.ModelProto:
    example = torch.zeros(2, 50, inputs), torch.zeros(2, 50, NEIGHBOURS).long(), torch.zeros(2, 40).long()
    free = {0: torch.export.Dim.DYNAMIC, 1: torch.export.Dim.DYNAMIC}
    log = logging.getLogger("torch.onnx")
    level = log.level
    log.setLevel(logging.ERROR)  # It lists the optional packages that it did not find.
    try:
        with warnings.catch_warnings(action="ignore", category=FutureWarning):
            program = torch.onnx.export(
                _Actor(network).eval(),
                example,
                output_names=["logits", "belief"],
                dynamic_shapes=[free] * 3,
                opset_version=18,
                verbose=False,
            )
    finally:
        log.setLevel(level)
    assert program is not None
    return program.model_proto


def policy_bytes(network: Network, card: dict[str, Any]) -> bytes:
    """`card` must give the `models`, the network's `inputs` and how many of them are the caller's `features`."""
    model = _traced(network, card["inputs"])
    graph = model.graph
    # The exporter's notes hold paths on this machine.
    parts: list[Any] = [model, graph, *graph.node, *graph.input, *graph.output, *graph.value_info, *graph.initializer]
    for part in parts:
        part.ClearField("metadata_props")
    model.metadata_props.add(key=CARD, value=json.dumps({"format": FORMAT} | card))
    # Protocol buffers that are joined are merged, so this is one more property of the model.
    tail = onnx.ModelProto(metadata_props=[onnx.StringStringEntryProto(key=CHECKSUM, value="0" * DIGITS)])
    body = model.SerializeToString() + tail.SerializeToString()[:-DIGITS]
    return body + checksum(body)
