"""Gene-set enrichment of co-clusters' rows."""

import os
import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse
from scipy import stats

from dcc._utils.errors import InputError
from dcc._utils.validation import check_choice, check_integer, check_number
from dcc.io.text.lines import read_lines
from dcc.io.text.small_tables import read_cells
from dcc.matrix.names import listed
from dcc.results.accessors import result_of
from dcc.storage.location import Location

_HEADINGS = ["cocluster", "gene_set", "overlap", "set_size", "p_value", "adjusted_p_value"]


def enrich(
    model: Any,
    gene_sets: Any,
    *,
    correction: str = "bonferroni",
    level: float = 0.05,
    min_size: int = 5,
    max_size: int = 500,
) -> pd.DataFrame:
    """The gene sets that are over-represented in each co-cluster, against the matrix's own rows.

    Parameters
    ----------
    model : a fitted model
    gene_sets : path, DataFrame or mapping
        A GMT file, a table of two columns (sets and genes, in either order), or genes by set name.
    correction : {"bonferroni", "fdr"}
        For the number of sets tested on each co-cluster. The test is hypergeometric, P(X >= overlap).
    level : float
        The largest adjusted p-value to list; 1 lists all.
    min_size, max_size : int
        Only sets with this many of the matrix's rows are tested.

    Returns
    -------
    DataFrame
        A line per co-cluster and set, best first. `attrs["unmapped"]` lists the rows that are in no set.
    """
    check_choice("correction", correction, ("bonferroni", "fdr"))
    check_number("level", level, "(0, 1]", required=True)
    check_integer("min_size", min_size, 1, required=True)
    check_integer("max_size", max_size, min_size, required=True)
    result = result_of(model)
    gene_of_row, genes = pd.factorize(result.fit.rows.index.astype(str))
    is_path = isinstance(gene_sets, str | os.PathLike)
    source, descriptions = _read(Location.of(gene_sets)) if is_path else (gene_sets, {})
    pairs = _memberships(source, genes)
    set_of_pair, names = pd.factorize(pairs.iloc[:, 0])
    sets = scipy.sparse.csr_array(
        (np.ones(len(pairs)), (set_of_pair, genes.get_indexer(pairs.iloc[:, 1]))), (len(names), len(genes))
    )
    if len(unmapped := genes[sets.sum(axis=0) == 0]):
        warnings.warn(f"{len(unmapped):,} of {len(genes):,} rows are in no gene set: {listed(unmapped)}.", stacklevel=2)
    sizes = sets.sum(axis=1).astype(int)
    if not len(tested := np.flatnonzero((sizes >= min_size) & (sizes <= max_size))):
        raise InputError(f"No gene set has from {min_size} to {max_size} of the matrix's rows. Change those limits.")
    sets, names, sizes, parts = sets[tested], names[tested], sizes[tested], []
    for number, found in enumerate(result.coclusters):
        is_member = np.bincount(gene_of_row[found.rows], minlength=len(genes)) > 0
        overlaps = (sets @ is_member).astype(int)
        raw = stats.hypergeom.sf(overlaps - 1, len(genes), sizes, is_member.sum()).clip(0, 1)
        adjusted = np.minimum(raw * len(raw), 1) if correction == "bonferroni" else stats.false_discovery_control(raw)
        table = pd.DataFrame(dict(zip(_HEADINGS, (number, names, overlaps, sizes, raw, adjusted), strict=True)))
        parts.append(table[adjusted <= level].sort_values("p_value", kind="stable"))
    table = pd.concat(parts, ignore_index=True) if parts else pd.DataFrame(columns=_HEADINGS)
    if descriptions:
        table.insert(2, "description", table.gene_set.map(descriptions))
    table.attrs["unmapped"] = unmapped.tolist()
    return table


def _memberships(source: Any, genes: pd.Index) -> pd.DataFrame:
    """Distinct (set, gene) pairs, for the matrix's genes."""
    if isinstance(source, Mapping):
        source = pd.DataFrame([(name, gene) for name, members in source.items() for gene in members], columns=range(2))
    if not isinstance(source, pd.DataFrame) or source.shape[1] != 2:
        raise InputError("gene_sets must be a GMT file, a table of two columns, or a mapping of names to genes.")
    pairs = source.dropna().astype(str).drop_duplicates()
    matches = pairs.isin(genes.tolist()).sum().to_numpy()
    if not matches.any():
        raise InputError(
            f"No gene of the sets ({listed(pairs.iloc[:, 1].tolist(), 3)}) is among the matrix's rows "
            f"({listed(genes, 3)}). Use the same kind of identifier, in the same letter case."
        )
    pairs = pairs.iloc[:, ::-1] if matches[0] > matches[1] else pairs
    return pairs[pairs.iloc[:, 1].isin(genes)]


def _read(location: Location) -> tuple[pd.DataFrame, dict[str, str]]:
    """Pairs of a set and a gene, and any descriptions of the sets."""
    if location.suffix == "gmt":
        lines = [[cell.strip() for cell in line.text.split("\t")] for line in read_lines(location, None)]
        table = pd.DataFrame([(line[0], gene) for line in lines for gene in line[2:]], columns=range(2))
        return table, {line[0]: line[1] for line in lines if len(line) > 1}
    if len((lines := read_cells(location, {}))[0]) != 2:
        raise InputError(f"{location} does not have two fields on every line. If it is GMT, end its name in .gmt.")
    return pd.DataFrame(lines, columns=range(2)), {}
