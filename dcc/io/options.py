"""What a user can tell a reader."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from dcc._utils.errors import InputError

TABLE_OPTIONS = ("row_names", "triplets", "set_aside")
SHEET_OPTIONS = (*TABLE_OPTIONS, "header", "decimal", "missing_words")
TEXT_OPTIONS = (*SHEET_OPTIONS, "separator", "encoding")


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
    variable: str | None = None
    row_dims: str | Sequence[str] | None = None
    column_dims: str | Sequence[str] | None = None
    # Those codes for a missing cell that are not numbers.
    missing_words: tuple[str, ...] | None = None

    def given(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if value is not None}

    def allow(self, kind: str, *names: str) -> None:
        """Refuse an option that the reader of this `kind` of input would ignore."""
        for name in self.given().keys() - set(names):
            option = "A missing= code that is not a number" if name == "missing_words" else f"{name}="
            raise InputError(f"{option} does not apply to {kind}.")
