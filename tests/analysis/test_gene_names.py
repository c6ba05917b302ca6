"""Matching a matrix's rows to the names in gene sets."""

import pytest

import dcc


@pytest.fixture(scope="module")
def model():
    planted = dcc.datasets.make_planted((120, 60), n_coclusters=1, cocluster_shape=(40, 20))
    table = planted.matrix.to_pandas().rename("ENS{}".format)
    return dcc.PONEOCC().fit(table.assign(gene_name=[f"Abc{row}" for row in range(120)]))


@pytest.mark.parametrize("spelling", ["ENS{}", "ENS{},1.0", "Abc{}"])
def test_sets_match_by_name_or_annotation_and_may_carry_weights(model, tmp_path, spelling):
    members = model.coclusters_[0].rows
    (tmp_path / "sets.gmt").write_text("\t".join(["set", "", *map(spelling.format, members)]))
    assert dcc.enrich(model, tmp_path / "sets.gmt").overlap[0] == len(members)


def test_letter_case_is_named_even_if_a_few_names_match(model):
    with pytest.raises(dcc.InputError, match="letter case: 1 rows match, and 30 would"):
        dcc.enrich(model, {"set": ["Abc0", *map("ABC{}".format, range(1, 30))]})
    with pytest.raises(dcc.InputError, match="no annotation 'symbol'"):
        dcc.enrich(model, {"set": ["Abc0"]}, names="symbol")
