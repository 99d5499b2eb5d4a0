"""The models by name. Each is loaded from the file that the package's list gives."""

from importlib import import_module

from sigmafree.models import HOMES
from sigmafree.models.base import Model


def model_class(name: str | None) -> type[Model] | None:
    return (
        getattr(import_module(f"sigmafree.models.{HOMES[name]}"), name) if name is not None and name in HOMES else None
    )
