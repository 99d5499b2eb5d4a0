import json
import subprocess
import sys
from importlib import metadata
from types import SimpleNamespace

import pytest

from sigmafree.extras import install_command, require


def test_a_missing_module_names_its_extra():
    assert require("json", "plot") is json
    with pytest.raises(ImportError, match=r"no_such_module is not installed.*pip install .*\[plot\]"):
        require("no_such_module.part", "plot")


@pytest.mark.parametrize(
    ("origin", "command"),
    [
        ({"url": "file:///a/b", "vcs_info": {}}, 'pip install "sigmafree[cli] @ git+file:///a/b"'),
        ({"url": "file:///a/b.whl"}, 'pip install "sigmafree[cli] @ file:///a/b.whl"'),
        ({}, 'pip install ".[cli]" (in a clone of sigmafree)'),
    ],
)
def test_the_command_installs_from_where_this_copy_came(monkeypatch, origin, command):
    monkeypatch.setattr(metadata, "distribution", lambda _: SimpleNamespace(read_text=lambda _: json.dumps(origin)))
    assert install_command("cli") == command


def test_the_command_line_without_its_extra_gives_the_command():
    code = "import sys; sys.modules['typer'] = None; from sigmafree.cli import main; main()"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert "[cli]" in done.stderr
