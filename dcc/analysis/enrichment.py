"""Gene-set enrichment of clusters and co-clusters."""

import os
import re
import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse
from scipy import stats

from dcc._utils.errors import InputError
from dcc._utils.validation import check_choice, check_integer, check_number
from dcc.analysis.groups import CORRECTIONS, Groups, adjusted, names_by
from dcc.io.text.lines import read_lines
from dcc.io.text.small_tables import read_cells
from dcc.matrix.names import Names, listed, spelled
from dcc.results.accessors import result_of
from dcc.results.result import Result
from dcc.storage.location import Location

# Enrichr writes one after each gene.
_WEIGHT = re.compile(r",-?\d+\.\d+(e-?\d+)?$|,1$")
# So many may match by chance, as numeric identifiers do with positions.
_FEWEST_MATCHES = 5
_HEADINGS = ["group", "gene_set", "overlap", "set_size", "p_value", "adjusted_p_value"]


def enrich(
    model: Any,
    gene_sets: Any,
    *,
    correction: str = "bonferroni",
    level: float = 0.05,
    min_size: int = 5,
    max_size: int = 500,
    names: str | None = None,
    axis: str | None = None,
) -> pd.DataFrame:
    """The gene sets that are over-represented in each cluster or co-cluster, against the matrix's own genes.

    Parameters
    ----------
    model : a fitted model
    gene_sets : path, DataFrame or mapping
        A GMT file, a table of two columns (sets and genes, in either order), or genes by set name.
    correction : "bonferroni" or "fdr"
        For the number of sets tested on each group. The test is hypergeometric, P(X >= overlap).
    level : float
        The largest adjusted p-value to list; 1 lists all.
    min_size, max_size : int
        Only sets with this many of the matrix's genes are tested.
    names : str, optional
        The annotation that holds the genes' names as the sets spell them. By default their own names, or if
        none of those is in a set, the annotation with the most that are.
    axis : "rows" or "columns", optional
        Whose clusters to test; by default the axis that has the sets' genes. Where co-clusters overlap, each one's
        rows of either `sign` are tested apart.

    Returns
    -------
    DataFrame
        A line per group and set, best first. `attrs` has the `axis`, and as `unmapped` the genes that are in no set.
    """
    check_choice("correction", correction, CORRECTIONS)
    check_number("level", level, "(0, 1]", required=True)
    check_integer("min_size", min_size, 1, required=True)
    check_integer("max_size", max_size, min_size, required=True)
    result = result_of(model)
    is_path = isinstance(gene_sets, str | os.PathLike)
    source, descriptions = _read(Location.of(gene_sets)) if is_path else (gene_sets, {})
    pairs = _pairs(source)
    groups = Groups.of(result, axis := axis or _axis_of(result, pairs))
    gene_of_item, genes = pd.factorize(_gene_names(result.names(axis), pairs, names, axis))
    pairs = _memberships(pairs, genes, axis)
    set_of_pair, titles = pd.factorize(pairs.iloc[:, 0])
    sets = scipy.sparse.csr_array(
        (np.ones(len(pairs)), (set_of_pair, genes.get_indexer(pairs.iloc[:, 1]))), (len(titles), len(genes))
    )
    if len(unmapped := genes[sets.sum(axis=0) == 0]):
        warnings.warn(
            f"{len(unmapped):,} of {len(genes):,} {axis} are in no gene set: {listed(unmapped)}.", stacklevel=2
        )
    sizes = sets.sum(axis=1).astype(int)
    if not len(tested := np.flatnonzero((sizes >= min_size) & (sizes <= max_size))):
        raise InputError(f"No gene set has from {min_size} to {max_size} of the matrix's {axis}. Change those limits.")
    sets, titles, sizes, parts = sets[tested], titles[tested], sizes[tested], []
    for number, members in enumerate(groups.members):
        is_member = np.bincount(gene_of_item[members], minlength=len(genes)) > 0
        overlaps = (sets @ is_member).astype(int)
        raw = stats.hypergeom.sf(overlaps - 1, len(genes), sizes, is_member.sum()).clip(0, 1)
        corrected = adjusted(raw, correction)
        table = pd.DataFrame(dict(zip(_HEADINGS, (number, titles, overlaps, sizes, raw, corrected), strict=True)))
        parts.append(table[corrected <= level].sort_values("p_value", kind="stable"))
    table = pd.concat(parts, ignore_index=True) if parts else pd.DataFrame(columns=_HEADINGS)
    if descriptions:
        table.insert(2, "description", table.gene_set.map(descriptions))
    table = groups.keyed(table)
    table.attrs.update(axis=axis, unmapped=unmapped.tolist())
    return table


def _axis_of(result: Result, pairs: pd.DataFrame) -> str:
    """The rows, unless hardly any of the genes is a row and more are columns, by name or by an annotation."""
    genes = pd.Index(max((side.unique() for _, side in pairs.items()), key=len)).astype(str).str.upper()

    def n_matched(spellings: Any) -> int:
        return int(genes.isin(spelled(spellings.drop_duplicates()).str.upper()).sum())

    def most_matched(names: Names) -> int:
        return max(map(n_matched, (names.index, *(column for _, column in names.table().items()))))

    # Annotations can be many and long, so they are searched only if the names do not settle it.
    rows = result.names("rows")
    if n_matched(rows.index) >= _FEWEST_MATCHES or (n_rows := most_matched(rows)) >= _FEWEST_MATCHES:
        return "rows"
    return "columns" if most_matched(result.names("columns")) > n_rows else "rows"


def _pairs(source: Any) -> pd.DataFrame:
    """Of a set and a gene, in either order."""
    if isinstance(source, Mapping):
        source = pd.DataFrame([(name, gene) for name, members in source.items() for gene in members], columns=range(2))
    if not isinstance(source, pd.DataFrame) or source.shape[1] != 2:
        raise InputError("gene_sets must be a GMT file, a table of two columns, or a mapping of names to genes.")
    return source.dropna().astype(str).drop_duplicates()


def _gene_names(items: Names, pairs: pd.DataFrame, heading: str | None, axis: str) -> pd.Index:
    """As the sets spell them."""
    own, words = items.index.astype(str), pd.Index(pd.unique(pairs.to_numpy().ravel()))
    described = {title: spelled(column) for title, column in items.table().items()}
    if heading is None and described and not own.isin(words).any():
        best = max(described, key=lambda title: described[title].unique().isin(words).sum())
        if described[best].isin(words).any():
            warnings.warn(
                f"{axis.capitalize()} were matched to the gene sets by their annotation {best!r}.", stacklevel=3
            )
            heading = best
    names = names_by(items, heading, axis).astype(str)
    n_matched, n_in_any_case = names.isin(words).sum(), names.str.upper().isin(words.str.upper()).sum()
    if n_in_any_case > 2 * n_matched:
        raise InputError(
            f"The {axis} and the gene sets differ in letter case: {n_matched:,} {axis} match, and "
            f"{n_in_any_case:,} would in any case. Use sets of the same species (mouse Actb is human ACTB), "
            "or change the case of one side."
        )
    return names


def _memberships(pairs: pd.DataFrame, genes: pd.Index, axis: str) -> pd.DataFrame:
    """(set, gene) pairs, for the matrix's genes."""
    matches = pairs.isin(genes.tolist()).sum().to_numpy()
    if not matches.any():
        raise InputError(
            f"No gene of the sets ({listed(pairs.iloc[:, 1].tolist(), 3)}) is among the matrix's {axis} "
            f"({listed(genes, 3)}). Use the same kind of identifier."
        )
    pairs = pairs.iloc[:, ::-1] if matches[0] > matches[1] else pairs
    return pairs[pairs.iloc[:, 1].isin(genes)]


def _read(location: Location) -> tuple[pd.DataFrame, dict[str, str]]:
    """Pairs of a set and a gene, and any descriptions of the sets."""
    if location.suffix == "gmt":
        lines = [[cell.strip() for cell in line.text.split("\t")] for line in read_lines(location, None)]
        members = [(line[0], _WEIGHT.sub("", gene)) for line in lines for gene in line[2:]]
        table = pd.DataFrame(members, columns=range(2))
        return table, {line[0]: line[1] for line in lines if len(line) > 1}
    if len((lines := read_cells(location, {}))[0]) != 2:
        raise InputError(f"{location} does not have two fields on every line. If it is GMT, end its name in .gmt.")
    return pd.DataFrame(lines, columns=range(2)), {}
