"""What a user can tell a reader."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from dcc._utils.errors import InputError
from dcc.matrix.names import Categories, listed

TABLE_OPTIONS = ("row_names", "triplets", "set_aside", "columns", "duplicates", "categorical", "time")
SHEET_OPTIONS = (*TABLE_OPTIONS, "header", "decimal", "missing_words")
TEXT_OPTIONS = (*SHEET_OPTIONS, "separator", "encoding")


class FittedHeadings(tuple[str, ...]):
    """As `categorical`, those of a fit's table. New rows may lack some, and be too few to repeat a category."""

    columns: Categories

    @property
    def numbers(self) -> tuple[str, ...]:
        return tuple(self.columns.headings[self.columns.is_number])

    @classmethod
    def of(cls, columns: Categories) -> "FittedHeadings":
        headings = cls(columns.headings[~columns.is_number])
        headings.columns = columns
        return headings


@dataclass(frozen=True)
class ReadOptions:
    """The options of `dcc.open` that only some kinds of input have. None leaves the matter to the reader."""

    separator: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    header: bool | None = None
    row_names: bool | None = None
    triplets: bool | Sequence[str] | None = None
    set_aside: Sequence[str] | None = None
    sheet: str | None = None
    layer: str | None = None
    variable: str | Sequence[str] | None = None
    row_dims: str | Sequence[str] | None = None
    column_dims: str | Sequence[str] | None = None
    columns: str | Sequence[str] | None = None
    duplicates: str | None = None
    feature_type: str | None = None
    layer_dims: str | int | Sequence[str] | None = None
    # Those codes for a missing cell that are not numbers.
    missing_words: tuple[str, ...] | None = None
    categorical: bool | Sequence[str] | None = None
    # All such codes, as text.
    missing_categories: tuple[str, ...] | None = None
    network: bool | None = None
    time: str | bool | None = None

    @property
    def as_log(self) -> bool | Sequence[str] | None:
        """`triplets`, as the other options imply it."""
        if self.triplets is None and (self.duplicates or self.time or self.columns is not None or self.categorical):
            return bool(self.duplicates or self.time)
        return self.triplets

    @property
    def headings(self) -> list[str]:
        """Those that the options name."""
        return [
            str(name)
            for names in (self.triplets, self.columns, self.categorical)
            if isinstance(names, list | tuple)
            for name in names
        ]

    def given(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if value is not None}

    def chosen(self, option: str, names: Sequence[str], default: str | None = None) -> str:
        """Which of a file's matrices `option` asks for. It is needed only where there are several."""
        if not names:
            raise InputError("it holds no matrix.")
        name = getattr(self, option) or default or (names[0] if len(names) == 1 else None)
        if name not in names:
            advice = f"Choose one of {listed(names, 20)} with {option}= (--{option})."
            raise InputError(
                f"There is no {option} {name!r}. {advice}" if name else f"There are several matrices. {advice}"
            )
        return str(name)

    def allow(self, kind: str, *names: str) -> None:
        """Refuse an option that the reader of this `kind` of input would ignore."""
        # Any matrix can be a network, and a table's categories can have words for their gaps.
        for name in self.given().keys() - {
            *names,
            "network",
            "missing_categories",
            "missing_words" if self.categorical else "",
        }:
            option = "A missing= code that is not a number" if name == "missing_words" else f"{name}="
            raise InputError(f"{option} does not apply to {kind}.")
