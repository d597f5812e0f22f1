"""Every example, and the code in the README and the core pages, runs as written."""

import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tuners import Study, cli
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
    arguments = ["log"] if example.stem == "pretend_platform" else []
    ran = subprocess.run([sys.executable, example, *arguments], capture_output=True, text=True)
    assert ran.returncode == 0, ran.stderr
    assert ran.stdout


@pytest.mark.parametrize(
    "page", ["README.md", "docs/study.md", "docs/methods.md", "docs/architecture.md"]
)
def test_the_python_on_a_page_runs(page):
    code = blocks(page, "python")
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
    assert list(Study(**settings).ask().params) == ["w_like", "w_share", "depth", "model", "mix"]


@pytest.mark.parametrize("page", PAGES, ids=lambda path: path.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text().lower(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings]
