"""Telling the user what was understood of their input."""

from dcc.matrix.matrix import Matrix
from dcc.matrix.names import listed


def described(matrix: Matrix) -> str:
    layout = f"sparse, {matrix.source.n_stored:,} entries, absent cells are {matrix.absent}"
    lines = [
        ("shape", f"{matrix.shape[0]:,} rows x {matrix.shape[1]:,} columns"),
        ("layout", f"{layout if matrix.absent else 'dense'}, {matrix.source.dtype}"),
    ]
    # Counting in a large store would be a pass over all of it.
    if matrix.counted_missing is not None or matrix.n_blocks <= 16 or not matrix.location:
        share = matrix.n_missing / (matrix.shape[0] * matrix.shape[1])
        lines.append(("missing", f"{matrix.n_missing:,} cell{'s' * (matrix.n_missing != 1)} ({share:.1%})"))
    for title, names in {"rows": matrix.rows, "columns": matrix.columns}.items():
        unnamed = f"points of {listed(names.stacked_index.dims)}" if names.stacked_index else "named by position"
        lines.append((title, unnamed if names.labels is None else listed(names.first(3), 3, names.size)))
    return "\n".join(f"{title + ':':9}{text}" for title, text in [*lines, *(("note", note) for note in matrix.notes)])


def repeat_notes(matrix: Matrix) -> tuple[str, ...]:
    repeats = {"row": matrix.rows.repeated(), "column": matrix.columns.repeated()}
    return tuple(
        f"Duplicate {noun} names were kept: {listed(some, 5, count)}."
        for noun, (count, some) in repeats.items()
        if count
    )
