"""The public calls explain themselves, and every model is exported whole."""

import doctest
import inspect
import pkgutil
import pydoc
import re
import typing
from importlib import import_module

import numpy as np
import pytest

import sigmafree as sf
from sigmafree import api, models
from sigmafree.cli.models import MODELS
from sigmafree.fitting.options import OPTION_NAMES, Options
from sigmafree.models.base import Model

CALLS = [name for name in api.__all__ if name.islower()]


@pytest.mark.parametrize("name", CALLS)
def test_help_shows_every_option_and_an_example_that_runs(name):
    call = getattr(sf, name)
    assert inspect.signature(call).parameters.keys() >= OPTION_NAMES == {*Options._fields, "threshold"}
    assert all(re.search(rf"^\s*(\w+, )?{option}(, \w+)? :", pydoc.render_doc(call), re.M) for option in OPTION_NAMES)
    example = doctest.DocTestParser().get_doctest(call.__doc__, {"sf": sf, "np": np}, name, None, 0)
    failed, tried = doctest.DocTestRunner().run(example)
    assert tried
    assert not failed


def test_every_model_has_its_export_and_its_call():
    modules = [import_module(f"sigmafree.models.{each.name}") for each in pkgutil.iter_modules(models.__path__)]
    found = {value for module in modules for value in vars(module).values() if inspect.isclass(value)}
    declared = {kind for kind in found if issubclass(kind, Model) and hasattr(kind, "inputs")}
    assert {kind.__name__: kind.__module__.rsplit(".")[-1] for kind in declared} == models.HOMES
    for command, name in MODELS.items():
        call = getattr(sf, "fit_" + command.replace("-", "_"))
        assert typing.get_type_hints(call)["return"] == sf.Fit[getattr(sf, name)]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: sf.fit_plane([], treshold=1), r"fit_plane\(\).*'treshold'"),
        (lambda: sf.find_all(sf.Plane, [], solver="8-point"), r"find_all\(\).*'solver'"),
        (lambda: sf.fit_batch(sf.Plane, [], treshold=1), r"fit_batch\(\).*'treshold'"),
        (lambda: sf.fit(sf.RelativePose, [], []), "RelativePose takes x1, x2, camera1, camera2"),
    ],
)
def test_errors_speak_in_public_names(call, message):
    with pytest.raises(TypeError, match=message):
        call()
