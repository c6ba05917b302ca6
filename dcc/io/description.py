"""Telling the user what was understood of their input."""

from dcc.matrix.derived import is_counted
from dcc.matrix.folding import Folding, has_layers
from dcc.matrix.matrix import Matrix
from dcc.matrix.names import counted, listed

_MOST_BLOCKS_COUNTED = 16


def described(matrix: Matrix, may_count: bool = True) -> str:
    """Without `may_count`, missing cells are given only where that takes no pass over the matrix."""
    entries = f"{matrix.source.n_stored:,} entries, " if is_counted(matrix.source) else ""
    layout = f"sparse, {entries}absent cells are {matrix.absent}"
    axes = {"rows": matrix.rows, "columns": matrix.columns}
    if has_layers(matrix.columns):
        folding = Folding.of(matrix.columns)
        axes |= {"columns": folding.columns, "layers": folding.layers}
    lines = [
        _line("shape", " x ".join(f"{names.size:,} {title}" for title, names in axes.items())),
        _line("layout", f"{layout if matrix.absent else 'dense'}, {matrix.source.dtype}"),
    ]
    is_large_store = matrix.location and matrix.n_blocks > _MOST_BLOCKS_COUNTED
    if matrix.counted_missing is not None or (may_count and not is_large_store):
        lines.append(missing_line(matrix.n_missing, matrix.shape))
    for title, names in axes.items():
        unnamed = f"points of {listed(names.stacked_index.dims)}" if names.stacked_index else "named by position"
        lines.append(_line(title, unnamed if names.labels is None else listed(names.first(3), 3, names.size)))
    lines += [_line("step", str(step)) for step in matrix.steps]
    lines += [_line("note", note) for note in matrix.notes]
    return "\n".join(lines)


def missing_line(n_missing: int, shape: tuple[int, int]) -> str:
    return _line("missing", f"{counted(n_missing, 'cell')} ({n_missing / (shape[0] * shape[1]):.1%})")


def _line(title: str, text: str) -> str:
    return f"{title + ':':9}{text}"


def repeat_notes(matrix: Matrix) -> tuple[str, ...]:
    repeats = {"row": matrix.rows.repeated(), "column": matrix.columns.repeated()}
    return tuple(
        f"Duplicate {noun} names were kept: {listed(some, 5, count)}."
        for noun, (count, some) in repeats.items()
        if count
    )
