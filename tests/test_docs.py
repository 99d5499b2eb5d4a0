"""Runs the examples of the README and of each page, in order, in one namespace and one empty folder a page.

Python blocks run unless `<!-- not run -->` stands on the line before. Shell blocks run if `<!-- run -->` does. Python
between `<!-- setup` and `-->` runs unseen.
"""

import re
import shlex
import sys
from pathlib import Path
from types import ModuleType

import matplotlib.pyplot as plt
import pytest
from command_line import run

ROOT = Path(__file__).parents[1]
BLOCK = re.compile(
    r"^<!-- setup\n(?P<setup>.*?)^-->|^(?:<!-- (?P<mark>not run|run) -->\n)?```(?P<language>\w*)\n(?P<code>.*?)^```",
    re.MULTILINE | re.DOTALL,
)


def examples(page):
    text = page.read_text("utf-8")
    for block in BLOCK.finditer(text):
        if block["setup"] or (block["language"] == "python" and block["mark"] != "not run"):
            part = "setup" if block["setup"] else "code"
            yield "python", "\n" * text.count("\n", 0, block.start(part)) + block[part]
        elif block["mark"] == "run":
            yield "shell", block["code"]


PAGES = [page for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))) if any(examples(page))]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(sys.modules, "example", module := ModuleType("example"))
    plt.switch_backend("agg")
    for language, code in examples(page):
        if language == "python":
            exec(compile(code, str(page), "exec"), vars(module))
            continue
        for line in code.replace("\\\n", " ").splitlines():
            if line.startswith("sigmafree "):
                done = run(*shlex.split(line, comments=True)[1:])
                assert done.code == 0, f"{line}\n{done.out}{done.err}"
    plt.close("all")
