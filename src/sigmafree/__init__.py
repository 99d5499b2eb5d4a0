"""Robust model fitting with no threshold."""

from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from sigmafree.public import *  # noqa: F403

__version__ = "0.1.0"


def __getattr__(name: str) -> Any:
    # Numba loads on first use, so that the command line's help is instant.
    if name.isidentifier() and not name.startswith("_") and find_spec(f"sigmafree.{name}"):
        return import_module(f"sigmafree.{name}")
    if name == "__all__" or not name.startswith("_"):
        public = import_module("sigmafree.public")
        globals().update({exported: getattr(public, exported) for exported in ("__all__", *public.__all__)})
        if name in globals():
            return globals()[name]
    raise AttributeError(f"module 'sigmafree' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__getattr__("__all__"), "__version__"]
