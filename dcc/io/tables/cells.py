"""The cells of a line, and the ways that people spell numbers in them."""

import csv
import math
import re
import unicodedata
from collections.abc import Sequence

from dcc._utils.errors import InputError

WHITESPACE = " "
DASHES = ("-", "--", "\u2013", "\u2014")
MISSING_SPELLINGS = {"", "na", "n/a", "n.a.", "#n/a", "#na", "<na>", "nan", "-nan", "null", "none", "?", ".", *DASHES}
_SPACERS = " '\u2019\u202f"
_DIGITS = rf"(\d[\d.,]*|[.,]\d+)(e[-+]?\d+)?|\d{{1,3}}([{_SPACERS}]\d{{3}})+([.,]\d*)?"
_NUMBER = re.compile(rf"[-+\u2212]?({_DIGITS})( ?%)?|\(({_DIGITS})\)|[-+]?inf(inity)?", re.IGNORECASE)
_PLAIN_NUMBER = re.compile(r"-?[0-9]{1,20}(\.[0-9]+)?(e-[0-9]+)?")
_FAULTY_NUMBER = re.compile(r"[<>]=? ?[\d.,]+|[\d.,]+-|#[A-Z/0]+[!?]")
_THOUSANDS = {mark: re.compile(rf"[-+\u2212(]?[1-9]\d{{0,2}}([{mark}]\d{{3}})+\)?") for mark in ".,"}
_GROUPED = {
    decimal: re.compile(rf"[-+]?[1-9]\d{{0,2}}([{marks}]\d{{3}})+([{decimal or '.'}]\d*)?")
    for decimal, marks in {None: _SPACERS, ".": f",{_SPACERS}", ",": f".{_SPACERS}"}.items()
}


def split(text: str, separator: str) -> list[str]:
    if '"' not in text:
        return text.split() if separator == WHITESPACE else text.split(separator)
    if len(separator) > 1:
        text, separator = text.replace(separator, "\x1f"), "\x1f"
    try:
        return next(csv.reader([text.strip(" ")], delimiter=separator, skipinitialspace=True))
    except csv.Error as error:
        raise InputError(f"a quoted cell is never closed, or is too long ({error}).") from None


def is_missing(cell: str) -> bool:
    return cell.strip().lower() in MISSING_SPELLINGS


def is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell.strip()) is not None


def is_single_number(cell: str) -> bool:
    """Unlike `is_number`, this rejects a run of numbers such as 1,0.5,2."""
    is_listing = cell.count(",") + cell.count(".") > 1 and not any(form.fullmatch(cell) for form in _GROUPED.values())
    return is_number(cell) and not is_listing and not cell.endswith(",")


def is_text(cell: str) -> bool:
    return not is_number(cell) and not is_missing(cell)


def is_mostly_text(column: Sequence[str]) -> bool:
    """Limits such as "<0.1" and a spreadsheet's errors belong to numeric columns, where they are asked about."""
    others = [cell for cell in column if not is_number(cell)]
    n_words = sum(not is_missing(cell) and not _FAULTY_NUMBER.fullmatch(cell) for cell in others)
    return 2 * n_words > len(column) - sum(map(is_missing, others))


def find_decimal(cells: Sequence[str], separator: str = ",") -> str | None:
    """The decimal mark that these cells prove. None if they prove neither, so that a comma is refused."""
    marked = [cell for cell in cells if ("," in cell or "." in cell) and is_number(cell)]
    votes = [
        max(".,", key=cell.rfind) for cell in marked if not any(form.fullmatch(cell) for form in _THOUSANDS.values())
    ]
    if votes:
        return max(".,", key=votes.count)
    # Semicolons come from the locales that write a thousand as 1.000.
    for cell in marked:
        if "," in cell or separator == ";":
            raise InputError(
                f"the mark in {cell!r} could be for decimals or thousands. "
                "Name the decimal mark with decimal='.' or decimal=',' (--decimal)."
            )
    return None


def to_number(cell: str, decimal: str | None) -> float:
    """Raises a ValueError that says what is wrong with the cell."""
    if decimal != "," and _PLAIN_NUMBER.fullmatch(cell):
        return float(cell)
    if is_missing(cell):
        return math.nan
    plain = cell.strip() if cell.isascii() else unicodedata.normalize("NFKC", cell).strip().replace("\u2212", "-")
    if not is_number(plain):
        raise ValueError(f"{cell!r} is not a number")
    if plain.endswith("%"):
        return to_number(plain[:-1], decimal) / 100
    if plain.startswith("("):
        return -to_number(plain[1:-1], decimal)
    mark = decimal or "."
    if _GROUPED[decimal].fullmatch(plain):
        plain = re.sub(rf"[^-\d{mark}]", "", plain)
    if plain.count(mark) > 1 or (set(plain) & set(f".,{_SPACERS}")) - {mark}:
        raise ValueError(f"{cell!r} is not a number whose decimal mark is {mark!r} (decimal=, --decimal)")
    if math.isinf(number := float(plain.replace(mark, "."))):
        raise ValueError(f"{cell!r} is infinite")
    return number
