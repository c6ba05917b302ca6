import csv
from math import comb

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from click.testing import CliRunner

import dcc
from dcc.analysis.passes import answers
from dcc.analysis.plots.thumbnail import thumbnail
from dcc.cli.main import main

HOSTILE = "<script>document.title='ran'</script>"
PLANTED = dcc.datasets.make_planted((120, 60), noise=0.05, mirrored=0.3)
MEMBERS = PLANTED.coclusters[0].rows
FRAME = (
    PLANTED.matrix.to_pandas()
    .rename(index={MEMBERS[0]: HOSTILE, MEMBERS[1]: "=1+1"})
    .rename(index=str, columns="c{}".format)
)
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@pytest.fixture(scope="module")
def fitted():
    return dcc.PONEOCC().fit(FRAME)


def test_enrichment_is_the_corrected_upper_tail(fitted, tmp_path):
    found = fitted.coclusters_[0]
    raised, others = found.row_names[found.signs > 0], FRAME.index.difference(found.row_names)
    sets = {
        "inside": [*raised[:6], "stranger"],
        "half": [*raised[:4], *others[:4]],
        "tiny": others[:2],
    }
    with pytest.warns(UserWarning, match="110 of 120 rows"):
        table = dcc.enrich(fitted, sets, level=1)
    n, own = len(raised), table.query("cocluster == 0 and sign == 1")
    tails = [
        sum(comb(size, i) * comb(120 - size, n - i) for i in range(k, size + 1)) / comb(120, n)
        for k, size in ((6, 6), (4, 8))
    ]
    assert own.p_value.tolist() == pytest.approx(tails)
    assert own.adjusted_p_value.tolist() == pytest.approx(2 * np.array(tails))
    (tmp_path / "s.gmt").write_text("".join("\t".join([name, "na", *genes]) + "\n" for name, genes in sets.items()))
    (tmp_path / "s.csv").write_text("gene;set\n" + "".join(f"{gene};{name}\n" for name in sets for gene in sets[name]))
    for name in ("s.gmt", "s.csv"):
        pd.testing.assert_frame_equal(dcc.enrich(fitted, tmp_path / name, level=1)[table.columns], table)
    with pytest.raises(dcc.InputError, match="same kind of identifier"):
        dcc.enrich(fitted, {"set": ["YAL001C"]})


def test_export_keeps_names_as_text_and_submatrix_matches(fitted, tmp_path):
    fitted.save(tmp_path / "fit")
    for name in ("m.csv", "m.gmt"):
        assert CliRunner().invoke(main, ["export", f"{tmp_path}/fit", "-o", f"{tmp_path}/{name}"]).exit_code == 0
    table, best = pd.read_csv(tmp_path / "m.csv"), fitted.coclusters_[0]
    assert table.query("cocluster == 0").sort_values("position").sign.tolist() == best.signs.tolist()
    assert "'=1+1" in table.name.tolist()
    assert "\t=1+1" in (tmp_path / "m.gmt").read_text()
    pd.testing.assert_frame_equal(best.submatrix(dcc.open(FRAME, block_rows=7)), FRAME.iloc[best.rows, best.columns])


def test_the_picture_is_the_mean_of_its_cells(cluster, monkeypatch):
    monkeypatch.setattr("dcc.analysis.plots.thumbnail._MOST_PIXELS", 4)
    rng = np.random.default_rng(0)
    values, orders = rng.choice([0, 0, 1, 5, np.nan], (20, 12)), [rng.permutation(20), rng.permutation(12)]
    expected = np.nanmean(values[np.ix_(*orders)].reshape(4, 5, 4, 3), axis=(1, 3))
    result = dcc.NBCC(max_iter=2).fit(values).result_
    for source, client in ((values, cluster), (scipy.sparse.csr_array(values), None)):
        found = answers(dcc.open(source, block_rows=6), {0: thumbnail(result, orders, False, False)}, client)
        np.testing.assert_allclose(found[0], expected)


def test_a_carriage_return_in_a_name_starts_no_new_line(tmp_path):
    names = ["a\r=1+1", 'b"\r\n=2', "\r=3", "d"]
    model = dcc.NBCC(max_iter=2).fit(pd.DataFrame(np.eye(4), names, list("wxyz")))
    dcc.export(model, tmp_path / "m.csv")
    with open(tmp_path / "m.csv", newline="") as file:
        lines = list(csv.DictReader(file))
    assert {line["name"] for line in lines} == {"a\r=1+1", 'b"\r\n=2', "'\r=3", "d"}
    assert (tmp_path / "m.csv").read_bytes().startswith(b"cluster,position,name\n")
