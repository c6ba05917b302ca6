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
    assert "cocluster" in capsys.readouterr().out


def test_the_example_recovers_what_it_plants(capsys):
    runpy.run_path(str(ROOT / "examples/planted.py"))
    assert float(capsys.readouterr().out.split("recovery:")[1]) > 0.95
