"""Every example, and the code in the README and the core pages, runs as written."""

import inspect
import pkgutil
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tuners import Study, TunerError, cli
from tuners.core.study_file import parse_study_file

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


@pytest.fixture(autouse=True)
def _in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(), re.M | re.S)


@pytest.mark.parametrize("example", sorted(ROOT.glob("examples/*.py")), ids=lambda path: path.stem)
def test_an_example_runs(example):
    if example.stem == "mlflow_callback":
        pytest.importorskip("mlflow")
    ran = subprocess.run([sys.executable, example], capture_output=True, text=True)
    assert ran.returncode == 0, ran.stderr
    assert ran.stdout


@pytest.mark.parametrize(
    "page", ["../README", "campaign", "study", "methods", "other-methods", "architecture"]
)
def test_the_python_on_a_page_runs(page):
    code = blocks(f"docs/{page}.md", "python")
    assert code
    subprocess.run([sys.executable, "-W", "error", "-c", "\n".join(code)], check=True)


def test_the_training_guide_runs(capsys):
    opening = blocks("docs/training.md", "python")[0]
    subprocess.run([sys.executable, "-c", opening], check=True)
    shutil.copytree(ROOT / "examples", "examples")
    assert cli.run(shlex.split(blocks("docs/training.md", "sh")[0])[1:]) == 0
    assert "stopped" in capsys.readouterr().out


def test_the_commands_in_the_readme_run(capsys):
    shutil.copytree(ROOT / "examples", "examples")
    for line in "".join(blocks("README.md", "sh")).splitlines():
        if line.startswith("tuners "):
            assert cli.run(shlex.split(line)[1:]) == 0
    assert "Verdict: " in capsys.readouterr().out


def test_the_documented_study_file_makes_a_study():
    settings, _ = parse_study_file(blocks("docs/cli.md", "toml")[0])
    assert Study(**settings).ask().params.keys() >= {"w_like", "w_share", "depth", "model", "mix"}


@pytest.mark.parametrize("page", PAGES, ids=lambda path: path.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor and linked.parent.name != "api":  # `make docs` checks the generated anchors
            headings = re.findall(r"^#+ (.*)", linked.read_text().lower(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings]


def test_import_tuners_reaches_every_name_that_the_docs_show():
    text = "".join(path.read_text() for path in [*PAGES, *ROOT.glob("examples/**/*.py")])
    names = set(re.findall(r"`(tuners(?:\.\w+)+)", text))
    for module, members in re.findall(r"^ *from (tuners[\w.]*) import ([\w, ]+)$", text, re.M):
        names |= {f"{module}.{member}" for member in members.split(", ")}
    assert "tuners.advice.allocation.standings" in names
    subprocess.run([sys.executable, "-c", "\n".join(["import tuners", *sorted(names)])], check=True)


def in_the_reference():
    """Each function and class that the API reference shows, and each one's own methods."""
    pages = "".join(path.read_text() for path in ROOT.glob("docs/api/*.md"))
    for path in re.findall(r"^::: (tuners\S*)", pages, re.M):
        found = pkgutil.resolve_name(path)
        for each in [getattr(found, name) for name in getattr(found, "__all__", ())] or [found]:
            if inspect.isfunction(each) or inspect.isclass(each):
                yield each
            # Methods and adapters follow a protocol, which is documented once, by its owner.
            if inspect.isclass(each) and not re.search("methods|integrations", each.__module__):
                members = inspect.getmembers(each, inspect.isfunction)
                yield from (member for name, member in members if not name.startswith("_"))


def test_the_reference_describes_every_name_and_argument():
    undescribed = []
    for each in in_the_reference():
        if not each.__doc__ or each.__doc__.startswith(f"{each.__name__}("):
            undescribed.append(each.__qualname__)
        elif not (getattr(each, "_is_protocol", False) or each is TunerError):
            text = "".join(base.__doc__ or "" for base in getattr(each, "__mro__", [each]))
            names = inspect.signature(each).parameters.keys() - {"self"}
            described = re.findall(r"^ +\**(\w+): ", text, re.M) + re.findall(r"`(\w+)`", text)
            undescribed += [f"{each.__qualname__}: {name}" for name in names - set(described)]
    assert not undescribed
