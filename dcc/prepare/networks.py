"""Networks: the same nodes on both axes, and each link in both directions."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from dcc._utils.errors import InputError
from dcc.matrix import matrix as lazy
from dcc.matrix.blocks import SparseBlock
from dcc.matrix.names import Names, comparable, listed, without_zero_decimals
from dcc.matrix.stages import sampled_blocks
from dcc.matrix.steps import Log1p
from dcc.matrix.triplets import Batch, sorted_into_rows
from dcc.prepare.matrix import Matrix

# The mean square of the weights over their squared mean. Equal ones have 1, and exponential ones 2.
_UNEVEN = 3


def as_network(matrix: Matrix) -> Matrix:
    """Of a link that is given in both directions, the larger weight is kept."""
    if matrix.is_network:
        return matrix
    nodes, of_rows, of_columns = _nodes_of_edges(matrix) if matrix.is_log else _nodes_of_square(matrix)

    def links() -> Iterator[Batch]:
        for block in matrix.blocks():
            if isinstance(block, SparseBlock):
                rows, columns, weights = block.entry_rows(), block.indices, block.values
            else:
                # An empty cell is no link.
                rows, columns = np.nonzero(np.nan_to_num(block.values))
                weights = block.values[rows, columns]
            ends = of_rows[block.start + rows], of_columns[columns]
            yield ends[0], ends[1], weights
            yield ends[1], ends[0], weights

    source, nodes = (
        sorted_into_rows(links, (nodes.size, nodes.size), matrix.source.dtype, "max"),
        replace(nodes, are_nodes=True),
    )
    if not source.n_stored:
        raise InputError("The network has no links: every cell is zero or empty.")
    kept = {"notes": matrix.notes, "inputs": matrix.inputs, "origin": matrix.origin, "is_log": matrix.is_log}
    return Matrix(source, nodes, nodes, absent_stated=True, **kept)  # type: ignore[arg-type]


def _nodes_of_edges(log: Matrix) -> tuple[Names, np.ndarray, np.ndarray]:
    """The nodes, and which of them each row and each column is."""
    rows, columns = comparable([log.row_names, log.column_names])
    if rows.dtype.kind == "O":
        rows, columns = without_zero_decimals(rows), without_zero_decimals(columns)
    nodes = rows.unique().union(columns.unique())
    if nodes.dtype.kind == "O" and nodes.str.isdecimal().all():
        nodes = nodes[np.argsort(nodes.str.len(), kind="stable")]
    return Names.of(nodes), nodes.get_indexer(rows), nodes.get_indexer(columns)


def _nodes_of_square(matrix: Matrix) -> tuple[Names, np.ndarray, np.ndarray]:
    if matrix.shape[0] != matrix.shape[1]:
        raise InputError(
            f"A network is a table of edges or a square matrix, and this is a matrix of {matrix.shape[0]:,} x "
            f"{matrix.shape[1]:,}. Put edges in a DataFrame or a file. For two kinds of nodes, leave out network=."
        )
    positions = np.arange(matrix.shape[0])
    if matrix.rows.labels is None or matrix.columns.labels is None:
        return (
            replace(matrix.rows, labels=matrix.columns.labels) if matrix.rows.labels is None else matrix.rows,
            positions,
            positions,
        )
    rows, columns = comparable([matrix.row_names, matrix.column_names])
    if rows.has_duplicates or columns.has_duplicates or not columns.isin(rows).all():
        raise InputError(
            f"A network's rows ({listed(rows, 3)}) and columns ({listed(columns, 3)}) must name the same nodes, "
            "each once. For two kinds of nodes, leave out network=."
        )
    return matrix.rows, positions, rows.get_indexer(columns)


def with_even_weights(network: lazy.Matrix) -> lazy.Matrix:
    """On a log scale, as a recorded step, if a few links would outweigh all the others."""
    weights = np.concatenate([block.values.ravel() for block in sampled_blocks(network.source)]).astype(np.float64)
    weights = weights[np.nan_to_num(weights) != 0]
    is_uneven = len(weights) and weights.min() > 0 and np.mean(weights**2) > _UNEVEN * weights.mean() ** 2
    return network.then(Log1p()) if is_uneven and not network.steps else network


def unequal_node_notes(matrix: lazy.Matrix) -> tuple[str, ...]:
    note = (
        "The network's steps left other nodes in its rows than in its columns, so the two are labelled apart. "
        "To keep a network, choose the same nodes on both, as in network.sel(rows=nodes, columns=nodes)."
    )
    return (note,) if matrix.rows.are_nodes and not matrix.is_network else ()
