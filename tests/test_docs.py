import re
import runpy
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [page for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))) if "```python" in page.read_text()]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_python_samples_run(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    exec("\n".join(re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL)), {})
    assert "cluster" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("example", "expected"),
    [("genes", "pathway 2       60"), ("ratings", "newcomer     3"), ("cube", "4 regions, 2 periods")],
)
def test_the_examples_find_what_they_plant(example, expected, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.argv", [example])
    runpy.run_path(str(ROOT / f"examples/{example}.py"))
    assert expected in capsys.readouterr().out
