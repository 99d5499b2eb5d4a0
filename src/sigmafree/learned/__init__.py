"""RLSAC, a sampler that learns without labels. `train` and `SamplingEnv` need the `train` extra."""

from typing import TYPE_CHECKING, Any

from sigmafree.extras import require

if TYPE_CHECKING:
    from sigmafree.learned.environment import SamplingEnv
    from sigmafree.learned.training import train

__all__ = ["SamplingEnv", "train"]
_HOMES = {"SamplingEnv": "environment", "train": "training"}


def __getattr__(name: str) -> Any:
    # Using a policy must not import PyTorch.
    if name in _HOMES:
        return getattr(require(f"sigmafree.learned.{_HOMES[name]}", "train"), name)
    raise AttributeError(f"module 'sigmafree.learned' has no attribute {name!r}")
