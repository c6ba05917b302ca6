"""The flags that prepare a matrix. They apply in the order in which they are typed."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import click

from dcc._utils.errors import InputError

if TYPE_CHECKING:
    from dcc.prepare.matrix import Matrix
    from dcc.storage.location import Location

_TYPED = "dcc.steps"
_MOST_VARIABLE = {"most_variable": ("columns", "row_batches"), "most_variable_rows": ("rows", "column_batches")}
_NAME_LISTS = {"select_rows": "rows", "select_columns": "columns"}


def _typed() -> list[tuple[str, Any]]:
    return click.get_current_context().meta.setdefault(_TYPED, [])


def _note_step(context: click.Context, option: click.Parameter, values: tuple[Any, ...]) -> None:
    """Click calls back in the order of the command line, but once for each flag."""
    if len(values) > 1:
        raise click.BadParameter("give each step once. Prepare the matrix in Python to repeat one.")
    _typed().extend((str(option.name), value) for value in values)


def transpose_in_turn(context: click.Context, option: click.Parameter, is_given: bool | None) -> bool | None:
    """After a step, --transpose is one more. Before any, it is an option of reading."""
    if is_given and _typed():
        _typed().append(("transpose", True))
        return None
    return is_given


def _step(flag: str, text: str, **settings: Any) -> Any:
    return click.option(flag, help=f"Step: {text}", multiple=True, expose_value=False, callback=_note_step, **settings)


STEP_OPTIONS = (
    _step("--slice-rows", "keep the rows at these positions.", metavar="START:STOP"),
    _step("--slice-columns", "likewise the columns.", metavar="START:STOP"),
    _step("--select-rows", "keep the rows that a file names, one a line.", metavar="FILE"),
    _step("--select-columns", "likewise the columns.", metavar="FILE"),
    _step("--min-row-entries", "keep the rows with this many values other than zero.", type=int),
    _step("--min-column-entries", "likewise the columns.", type=int),
    _step("--normalize-total", "scale each row to the median total.", is_flag=True),
    _step("--normalize-to", "scale each row to this total.", type=float),
    _step("--normalize-columns-to", "scale each column to this total.", type=float),
    _step("--log1p", "take log(1 + value).", is_flag=True),
    _step("--standardize", "give each a mean of 0 and a deviation of 1.", type=click.Choice(["rows", "columns"])),
    _step("--tfidf", "weight columns by their rarity, and scale rows to length 1.", is_flag=True),
    _step("--binarize", "make positive values 1, and the others 0.", is_flag=True),
    _step("--most-variable", "keep this many columns, of the largest variance.", type=int),
    _step("--most-variable-rows", "likewise the rows.", type=int),
)


def step_inputs() -> list["Location"]:
    """The files that the steps read."""
    from dcc.storage.location import Location

    return [Location.of(value) for flag, value in _typed() if flag in _NAME_LISTS]


def with_steps(
    matrix: "Matrix", client: Any = None, batches_of: Callable[["Matrix"], dict[str, Any]] | None = None
) -> "Matrix":
    """`batches_of` gives the fit's batches by option. They apply to the most variable items too."""
    from dataclasses import replace

    pending = list(_typed())
    while pending:
        flag, value = pending.pop(0)
        if flag == "min_row_entries" and pending and pending[0][0] == "min_column_entries":
            # Both in one pass.
            matrix = matrix.filter(value, pending.pop(0)[1], client=client)
        elif flag in _MOST_VARIABLE:
            axis, option = _MOST_VARIABLE[flag]
            # A later transpose would make them the batches of the other axis.
            if ("transpose", True) in pending:
                option = "column_batches" if option == "row_batches" else "row_batches"
            batches = batches_of(matrix).get(option) if batches_of else None
            matrix = matrix.most_variable(value, axis, batches=batches, client=client)
        else:
            matrix = _with_step(matrix, flag, value, client)
    return replace(matrix, inputs=(*matrix.inputs, *step_inputs()))


def _with_step(matrix: "Matrix", flag: str, value: Any, client: Any) -> "Matrix":
    from dcc.cli.tables import read_names

    match flag:
        case "slice_rows":
            return matrix[_slice(value)]
        case "slice_columns":
            return matrix[:, _slice(value)]
        case "select_rows" | "select_columns":
            axis = _NAME_LISTS[flag]
            return matrix.sel(**{axis: read_names(value, matrix.names(axis).index)})
        case "min_row_entries" | "min_column_entries":
            return matrix.filter(**{flag: value}, client=client)
        case "normalize_total":
            return matrix.normalize_total(client=client)
        case "normalize_to":
            return matrix.normalize_total(value)
        case "normalize_columns_to":
            return matrix.normalize_total(value, axis="columns", client=client)
        case "log1p":
            return matrix.log1p()
        case "standardize":
            return matrix.standardize(value, client=client)
        case "tfidf":
            return matrix.tfidf(client=client)
        case "binarize":
            return matrix.binarize()
    return matrix.T


def _slice(text: str) -> slice:
    try:
        start, stop, *step = (int(part) if part else None for part in text.split(":", 2))
    except ValueError:
        raise InputError(f"A slice is START:STOP or START:STOP:STEP, such as 0:1000, not {text!r}.") from None
    return slice(start, stop, *step)
