import inspect
import re
import runpy
from pathlib import Path

import pytest
from click.testing import CliRunner
from matplotlib import pyplot

import dcc
from benchmarks.parts import PARTS
from dcc.cli.main import main

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]


def pages_with(language):
    pages = [page for page in PAGES if f"```{language}" in page.read_text()]
    # These make many default fits.
    is_slow = {page: "tutorials" in page.parts or page.name == "models.md" for page in pages}
    cases = [pytest.param(page, id=page.name, marks=[pytest.mark.slow] * is_slow[page]) for page in pages]
    return pytest.mark.parametrize("page", cases)


def samples(page, language):
    return "\n".join(re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL))


@pages_with("python")
def test_python_samples_run(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    exec(samples(page, "python"), {})
    assert "cluster" in capsys.readouterr().out
    assert set(re.findall(r"images/(\w+\.png)", page.read_text())) == {path.name for path in Path().glob("*.png")}


@pytest.mark.slow
@pages_with("sh")
def test_shell_samples_run(page, tmp_path, monkeypatch):
    """On the files that they name. CI runs the make targets."""
    monkeypatch.chdir(tmp_path)
    genes = dcc.datasets.make_planted().matrix.to_pandas().rename(index="g{}".format, columns="s{}".format)
    genes.to_csv("expression.tsv", sep="\t")
    Path("go.gmt").write_text("\t".join(["set", "a set", *genes.index[:30]]))
    ratings = dcc.datasets.make_ratings((30, 20), density=0.5).matrix.to_pandas().stack().dropna()
    ratings.rename_axis(["user", "item"]).rename("rating").to_csv("ratings.csv")
    Path("users.csv").write_text("user,age\n0,20\n1,35\n2,50\n")
    Path("pairs.csv").write_text("user,item\n0,1\n")
    lines = [words for line in samples(page, "sh").splitlines() if (words := line.partition("#")[0].split())]
    if not any(words[:2] == ["dcc", "fit"] for words in lines):
        lines.insert(0, ["dcc", "fit", "expression.tsv", "-o", "fit.zarr"])
    for command, *arguments in lines:
        if command == "make":
            assert re.search(rf"^make .*\b{arguments[0]}\b", (ROOT / ".ci/run").read_text(), re.MULTILINE)
        elif arguments[:2] == ["-m", "benchmarks"]:
            assert all(name in {*PARTS, *(part.partition(".")[0] for part in PARTS)} for name in arguments[6:])
        else:
            result = CliRunner().invoke({"dcc": main}[command], arguments, catch_exceptions=False)
            assert result.exit_code == 0, result.output


def test_every_public_name_has_a_docstring_and_a_place_in_the_reference():
    listed = set(re.findall(r"`(?:dcc[. ])?(\w+)`", (ROOT / "docs/reference.md").read_text()))
    public = {name: getattr(dcc, name) for name in dcc.__all__} | main.commands
    for owner in list(public.values()):
        if inspect.ismodule(owner):
            public |= {name: getattr(owner, name) for name in owner.__all__}
        elif inspect.isclass(owner):
            ours = {name for base in owner.__mro__ if base.__module__.startswith("dcc") for name in vars(base)}
            ours -= {name for name in ours if name.endswith("_request")}  # scikit-learn adds these.
            # A matrix also serves the engine, so only its listed members are public.
            names = ours & listed if owner is dcc.Matrix else {name for name in ours if name[0] != "_"}
            members = {name: inspect.getattr_static(owner, name) for name in names}
            public |= {f"{owner.__name__}.{name}": own for name, own in members.items() if hasattr(own, "__get__")}
            assert not hasattr(owner, "fit") or owner().get_params().keys() <= listed
    assert [name for name, own in public.items() if not own.__doc__ or name.rpartition(".")[2] not in listed] == []


@pytest.mark.parametrize(
    ("example", "expected"),
    [
        ("genes", "0     1 pathway"),
        ("ratings", "newcomer     3"),
        ("cube", "leaf: 4 regions, 2 periods\nAll variables: 4 regions, 2 periods, 2 groups"),
    ],
)
def test_the_examples_find_what_they_plant(example, expected, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.argv", [example])
    pyplot.close("all")
    runpy.run_path(str(ROOT / f"examples/{example}.py"))
    assert expected in capsys.readouterr().out


def test_every_public_name_has_a_generated_page():
    assert sorted(re.findall(r"^::: dcc\.(\w+)", (ROOT / "docs/api.md").read_text(), re.MULTILINE)) == sorted(
        dcc.__all__
    )
