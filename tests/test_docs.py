"""Every example in the docs and the docstrings runs."""

import doctest
import importlib
import inspect
import pkgutil
import re
import runpy
from pathlib import Path

import numpy as np
import pytest
from matplotlib import pyplot

import loeve

pytestmark = pytest.mark.filterwarnings("ignore:.* wild value")  # which the PBC data do have
ROOT = Path(__file__).parent.parent
EXAMPLE = re.compile(r"^```python\n(.*?)^```", re.DOTALL | re.MULTILINE)
PAGES = [
    page
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    if EXAMPLE.search(page.read_text("utf-8")) and page.name != "r.md"  # which tests/r runs
]
MODULES = [m.name for m in pkgutil.walk_packages(loeve.__path__, "loeve.") if "._engine_" not in m.name]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_pages_examples_give_finite_numbers_and_print_what_they_claim(page, tmp_path, monkeypatch):
    """A comment after a call to print is its output."""
    monkeypatch.chdir(tmp_path)
    code, printed = "\n".join(EXAMPLE.findall(page.read_text("utf-8"))), {}

    def record(*values):
        printed[inspect.currentframe().f_back.f_lineno] = " ".join(map(str, values))

    names = {"print": record}
    exec(code, names)
    figures = [pyplot.figure(number) for number in pyplot.get_fignums()]
    assert all(any(ax.has_data() for ax in figure.axes) for figure in figures)
    pyplot.close("all")
    assert printed or figures, "the examples show nothing"

    for number, line in enumerate(code.splitlines(), 1):
        if "print(" in line:
            assert printed[number].strip() and not re.search(r"\b(nan|inf)\b", printed[number], re.IGNORECASE)
            assert "  # " not in line or printed[number] == line.split("  # ")[1]
    results = [each for each in names.values() if isinstance(each, loeve.Prediction | loeve.Band)]
    assert all((each.lower < each.value).all() and (each.value < each.upper).all() for each in results)


def test_docstrings_show_what_their_examples_give():
    results = [
        doctest.testmod(importlib.import_module(name), extraglobs={"loeve": loeve, "np": np}) for name in MODULES
    ]
    assert sum(result.failed for result in results) == 0
    assert sum(result.attempted for result in results) > 0


def test_the_demo_runs(capsys):
    runpy.run_path(str(ROOT / "examples" / "pbc.py"))
    assert "Method: penalised likelihood, converged" in capsys.readouterr().out


def test_the_reference_is_up_to_date(capsysbinary):
    runpy.run_path(str(ROOT / "tools" / "reference.py"))
    assert capsysbinary.readouterr().out == (ROOT / "docs" / "reference.md").read_bytes(), "run make docs"


@pytest.mark.parametrize("page", [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))], ids=lambda page: page.name)
def test_a_pages_links_lead_somewhere(page):
    links = re.findall(r"\]\(([\w/.-]+)[#)]", page.read_text("utf-8"))
    assert [link for link in links if not (page.parent / link).exists()] == []
