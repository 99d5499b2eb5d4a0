"""Optional dependencies."""

import json
from importlib import import_module
from types import ModuleType


class MissingExtra(ImportError):
    """A feature needs a package that one of the extras installs."""


def install_command(extra: str) -> str:
    """The command that adds an extra, from wherever this copy was installed."""
    from importlib import metadata  # Slow, and needed only after a failure.

    try:
        origin = json.loads(metadata.distribution("sigmafree").read_text("direct_url.json") or "{}")
    except metadata.PackageNotFoundError:
        origin = {}
    if "url" not in origin:
        return f'pip install ".[{extra}]" (in a clone of sigmafree)'
    editable = "-e " if origin.get("dir_info", {}).get("editable") else ""
    return f'pip install {editable}"sigmafree[{extra}] @ {"git+" * ("vcs_info" in origin)}{origin["url"]}"'


def require(module: str, extra: str) -> ModuleType:
    """Import an optional module, or raise an ImportError that gives the command to install its extra."""
    try:
        return import_module(module)
    except ModuleNotFoundError as cause:
        missing = (cause.name or module).partition(".")[0]
        raise MissingExtra(f"{missing} is not installed. Add it with: {install_command(extra)}") from cause
