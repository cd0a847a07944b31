"""The examples in the README, the manual and the docstrings run as written."""

import doctest
import importlib
import re
import subprocess
import sys
from pathlib import Path

import pytest

import fastloss as fl

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("README.md"), *ROOT.glob("docs/*.md")])
FENCE = re.compile(r"^```(\w*)\n(.*?)^```", re.MULTILINE | re.DOTALL)
COMMAND = re.compile(r"^\$ (fastloss\b(?:.*\\\n)*.*)", re.MULTILINE)
LINK = re.compile(r"\]\((?!\w+:)([^)#\s]+)")

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def modules_with_examples():
    package = Path(fl.__file__).parent
    for path in sorted(package.rglob("*.py")):
        if ">>>" in path.read_text(encoding="utf-8"):
            yield ".".join(path.relative_to(package.parent).with_suffix("").parts).removesuffix(".__init__")


@each_page
def test_a_pages_examples_run_in_order(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "Agg")
    text, namespace = page.read_text(encoding="utf-8"), {"__name__": "__main__"}
    for fence in FENCE.finditer(text):
        language, code = fence.groups()
        if language == "python":
            # Blank lines in front make a traceback point at the page's own line.
            exec(compile("\n" * text.count("\n", 0, fence.start(2)) + code, page, "exec"), namespace)
        elif language == "console":
            for command in COMMAND.findall(code):
                done = subprocess.run(f'"{sys.executable}" -m {command}', shell=True, capture_output=True, text=True)
                assert done.returncode == 0, f"{command}\n{done.stderr}"


@each_page
def test_a_pages_links_lead_somewhere(page):
    targets = LINK.findall(FENCE.sub("", page.read_text(encoding="utf-8")))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_reference_covers_every_loss():
    reference = (ROOT / "docs/reference.md").read_text(encoding="utf-8")
    assert [name for name in fl.losses() if f"| `{name}` |" not in reference] == []


@pytest.mark.parametrize("name", list(modules_with_examples()))
def test_docstring_examples(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    results = doctest.testmod(
        importlib.import_module(name),
        extraglobs={"fl": fl},
        optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE,
    )
    assert results.attempted > 0
    assert results.failed == 0
