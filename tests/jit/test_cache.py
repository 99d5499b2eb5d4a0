import ast
import os
import shutil
import subprocess
import sys

import pytest

from sigmafree.jit import cache

# A kernel in one file, whose helper is in another.
PROBE = """
from sigmafree.jit.compile import kernel
from sigmafree.probe_helper import answer

@kernel
def probe() -> int:
    return answer()
"""
HELPER = "from sigmafree.jit.compile import helper\n\n@helper\ndef answer():\n    return {}\n"
SCRIPT = "from sigmafree.probe import probe; print(probe.run(), len(probe.run.stats.cache_hits))"


@pytest.fixture
def install(tmp_path):
    shutil.copytree(cache.PACKAGE, tmp_path / "sigmafree", ignore=shutil.ignore_patterns("__pycache__"))
    (tmp_path / "sigmafree/probe.py").write_text(PROBE)
    (tmp_path / "sigmafree/probe_helper.py").write_text(HELPER.format(1))
    return tmp_path


def start(install, script=SCRIPT, **changes):
    environment = {name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"}
    environment |= {"PYTHONPATH": str(install), "PYTHONDONTWRITEBYTECODE": "1"} | changes
    return subprocess.Popen([sys.executable, "-c", script], env=environment, stdout=subprocess.PIPE, text=True)


def output(process):
    return process.communicate(timeout=120)[0].strip()


def test_an_edit_to_another_file_is_never_stale(install):
    assert [output(start(install)) for _ in range(2)] == ["1 0", "1 1"]
    (install / "sigmafree/probe_helper.py").write_text(HELPER.format(2))
    assert output(start(install)) == "2 0"


def test_a_process_that_outlives_an_upgrade_does_not_poison_the_cache(install):
    upgrade = f"open({str(install / 'sigmafree/probe_helper.py')!r}, 'w').write({HELPER.format(2)!r})"
    assert output(start(install, f"import sigmafree.probe; {upgrade}; {SCRIPT}")) == "1 0"
    assert output(start(install)) == "2 0"


def test_several_processes_can_fill_the_cache_at_once(install):
    assert {output(process)[0] for process in [start(install) for _ in range(3)]} == {"1"}
    assert output(start(install)) == "1 1"


@pytest.mark.skipif(sys.platform != "linux", reason="sets Linux's cache folder")
def test_an_install_that_cannot_be_written(install):
    # A file where the folder should be stops root too, as permissions would not.
    blocked = install / "sigmafree/__pycache__"
    blocked.touch()
    assert [output(start(install, XDG_CACHE_HOME=str(install / "home"))) for _ in range(2)] == ["1 0", "1 1"]
    assert output(start(install, XDG_CACHE_HOME=str(blocked))) == "1 0"


def test_the_pattern_sees_every_import_that_python_does():
    for path in cache.PACKAGE.rglob("*.py"):
        module = ".".join(path.relative_to(cache.PACKAGE.parent).with_suffix("").parts).removesuffix(".__init__")
        for node in ast.parse(path.read_text("utf-8")).body:
            if isinstance(node, ast.ImportFrom) and node.module.startswith("sigmafree"):
                assert node.module in cache.imported_by(module)
            if isinstance(node, ast.Import):
                assert not any(alias.name.startswith("sigmafree.") for alias in node.names)
