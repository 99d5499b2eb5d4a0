"""The training call."""

import json
import time
from collections.abc import Sequence
from dataclasses import asdict
from os import PathLike
from pathlib import Path
from typing import Any

import torch
from tqdm import tqdm

from sigmafree.io.atomic import check_outputs, replacing
from sigmafree.learned.checkpoint import read_checkpoint, write_checkpoint
from sigmafree.learned.export import policy_bytes
from sigmafree.learned.sources import CURVE_SUFFIX, Source
from sigmafree.learned.trainer import Settings, Trainer

CURVE = "step", "reward", "critic_loss", "hindsight_loss", "temperature"


def _device(name: str) -> torch.device:
    try:
        return torch.empty(0, device=name).device
    except (AssertionError, ImportError, RuntimeError) as cause:
        raise ValueError(f"device {name!r} cannot be used: {str(cause).splitlines()[0]}") from cause


def _write_curve(path: Path, curve: list[dict[str, float]]) -> None:
    lines = [",".join(CURVE), *(",".join(f"{point[name]:.7g}" for name in CURVE) for point in curve)]
    with replacing(path) as file:
        file.write("\n".join([*lines, ""]).encode())


def train(
    model: Any,
    output: str | PathLike[str],
    problems: str | PathLike[str] | Sequence[Any] | None = None,
    *,
    steps: int = 3000,
    seed: int = 0,
    threshold: float | None = None,
    bonus: float = 0.5,
    memory: bool = True,
    hindsight: bool = True,
    device: str = "cpu",
    save_every: float = 30.0,
    progress: bool | None = None,
    options: dict[str, Any] | None = None,
) -> list[dict[str, float]]:
    """Train a policy for `sigmafree.samplers.Learned`, and return its learning curve.

    Parameters
    ----------
    model
        A model class, ours or your own; or a tuple of those that take the same kind of rows.
    output
        The policy's file. The curve goes to `<output>.curve.csv`. Until the run ends `<output>.checkpoint` holds it,
        and the same call resumes from there.
    problems
        A folder of .npz or .npy files, or a list, with no labels. A problem is the arrays that `sigmafree.fit` takes,
        in its order: one array, a tuple, or a mapping that may also have `quality` and `features`. By default problems
        are generated.
    steps
        Gradient steps.
    threshold, bonus
        The reward; see `SamplingEnv`.
    memory
        Let the network see the last sample, the residuals and how often each row was sampled.
    hindsight
        Also learn to predict the inliers of the library's own fit, and explore around that prediction.
    device
        Where PyTorch runs the network, such as "cuda".
    save_every
        Seconds between checkpoints.
    progress
        Show a progress bar; by default, on a terminal.
    options
        Keywords for every fit, such as `{"solver": "8-point"}`.
    """
    settings = Settings(steps, seed, threshold, bonus, memory, hindsight)
    policy, checkpoint, curve = (Path(f"{output}{suffix}") for suffix in ("", ".checkpoint", CURVE_SUFFIX))
    source = Source(model, problems, options or {})
    check_outputs([policy, checkpoint, curve], [given for given in source.problems or () if isinstance(given, Path)])
    trainer = Trainer(source, settings, _device(device))
    card = {"models": source.nouns, "inputs": trainer.inputs, "features": source.features, **asdict(settings)}
    card["problems"] = "generated" if source.problems is None else len(source.problems)
    card["options"] = {
        name: value if isinstance(value, str | float | int) else "given" for name, value in source.options.items()
    }
    card = json.loads(json.dumps(card, default=lambda number: number.item()))  # NumPy's numbers become plain.
    if checkpoint.exists():
        trainer.restore(*read_checkpoint(checkpoint, card))

    saved, hidden = time.monotonic(), None if progress is None else not progress
    with tqdm(total=steps, initial=trainer.step, desc="Training", unit="step", disable=hidden) as bar:
        while trainer.step < steps:
            trainer.round()
            bar.set_postfix(reward=f"{trainer.curve[-1]['reward']:.3f}", refresh=False)
            bar.update(trainer.step - bar.n)
            if time.monotonic() - saved >= save_every:
                tensors, notes = trainer.state()
                write_checkpoint(checkpoint, tensors, notes | {"settings": card})
                _write_curve(curve, trainer.curve)
                saved = time.monotonic()
    _write_curve(curve, trainer.curve)
    with replacing(policy) as file:
        file.write(policy_bytes(trainer.agent.network, card))
    checkpoint.unlink(missing_ok=True)
    return trainer.curve
