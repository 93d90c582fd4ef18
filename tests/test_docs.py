"""Runs the examples of the README and the manual, and compares what they print with what the page shows.

The examples of a page run in order and share their names. A comment on the line before a fence sets one apart:
``<!-- needs: gpu -->`` runs only where there is a GPU, and any other need, such as ``<!-- needs: cluster -->``, is only
checked for its syntax.

A ``text`` block straight after an example is its output, where ``...`` stands for anything. A shell example runs only
if it has one.
"""

import doctest
import re
import shlex
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
EXAMPLE = re.compile(
    r"^(?:<!-- needs: (?P<need>[^\n]+?) -->\n+)?```(?P<language>python|sh)\n(?P<source>.*?)^```$"
    r"(?:\n\n```text\n(?P<shown>.*?)^```$)?",
    re.MULTILINE | re.DOTALL,
)


class Example(NamedTuple):
    need: str | None
    language: str
    source: str
    shown: str | None


def examples(page):
    """Each source is padded, so that a traceback names the page's own lines."""
    text = page.read_text(encoding="utf-8")
    for found in EXAMPLE.finditer(text):
        if found["language"] == "python" or found["shown"]:
            padding = "\n" * text.count("\n", 0, found.start("source"))
            yield Example(found["need"], found["language"], padding + found["source"], found["shown"])


def run_in_shell(source):
    command = f'qtensor-compress() {{ {shlex.quote(sys.executable)} -m qtensor_compress "$@"; }}'
    done = subprocess.run(["bash", "-e", "-c", f"{command}\n{source}"], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def runs():
    for page in PAGES:
        needs = {example.need for example in examples(page)}
        if needs:
            yield pytest.param(page, {None}, id=page.name)
        if "gpu" in needs:
            yield pytest.param(page, {None, "gpu"}, id=f"{page.name}-gpu", marks=pytest.mark.gpu)


def anchors(page):
    headings = re.findall(r"^#+ (.+)$", page.read_text(encoding="utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize(("page", "met"), list(runs()))
def test_examples_run(page, met, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    names = {"__name__": "__main__"}
    for need, language, source, shown in examples(page):
        code = compile(source, page, "exec") if language == "python" else None
        if need not in met:
            continue
        if code is None:
            printed = run_in_shell(source)
        else:
            if re.search(r"^(import|from) qtensor\b", source, re.MULTILINE):
                pytest.importorskip("qtensor")
            exec(code, names)
            printed = capsys.readouterr().out
        if shown is not None:
            assert doctest.OutputChecker().check_output(shown, printed, doctest.ELLIPSIS), f"It printed:\n{printed}"


def test_every_recipe_shows_what_it_prints():
    page = ROOT / "docs" / "recipes.md"
    recipes = page.read_text(encoding="utf-8").count("\n## ")
    assert [bool(example.shown) for example in examples(page)] == [True] * recipes


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    broken = []
    for path, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", page.read_text(encoding="utf-8")):
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append((path, anchor))
    assert not broken
