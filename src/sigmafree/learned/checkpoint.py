"""A training run on disk: tensors and JSON in one safetensors file, replaced atomically."""

import json
from pathlib import Path
from typing import Any

import safetensors
import safetensors.torch
from torch import Tensor

from sigmafree.io.atomic import replacing

FORMAT = 1


def write_checkpoint(path: Path, tensors: dict[str, Tensor], notes: dict[str, Any]) -> None:
    with replacing(path) as file:
        file.write(safetensors.torch.save(tensors, {"sigmafree": json.dumps({"format": FORMAT} | notes)}))


def read_checkpoint(path: Path, settings: dict[str, Any]) -> tuple[dict[str, Tensor], dict[str, Any]]:
    """The tensors and notes of a run, which must have had these settings."""
    try:
        with safetensors.safe_open(path, "pt") as file:
            notes = json.loads(file.metadata()["sigmafree"])
            version, names = int(notes["format"]), file.keys()
            tensors = {name: file.get_tensor(name).clone() for name in names}
    except (safetensors.SafetensorError, KeyError, TypeError, ValueError) as cause:
        raise ValueError(f"{path} is damaged, or is not a checkpoint ({cause}). Delete it to start again.") from cause
    if version > FORMAT:
        raise ValueError(f"{path} has checkpoint format {version}; this release reads up to {FORMAT}")
    if changed := [f"{name}={value}" for name, value in notes["settings"].items() if settings.get(name) != value]:
        raise ValueError(f"{path} is an unfinished run with {', '.join(changed)}. Repeat those, or delete it.")
    return tensors, notes
