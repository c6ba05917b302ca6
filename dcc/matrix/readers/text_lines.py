"""The lines of a text file, and the cells of a line."""

import csv
import io
import lzma
import re
import zlib
from collections.abc import Iterator
from typing import NamedTuple

import fsspec.utils

from dcc.errors import InputError
from dcc.storage.location import Location

WHITESPACE = " "
MISSING_SPELLINGS = frozenset({"", "na", "n/a", "#n/a", "#na", "<na>", "nan", "-nan", "null", "none", "?", "-", "."})
SEPARATORS = ("\t", ";", "::", ",", "|", WHITESPACE)
_NUMBER = re.compile(r"[-+\u2212]?(\d[\d.,]*|[.,]\d+)(e[-+]?\d+)?|[-+]?inf(inity)?", re.IGNORECASE)
_OPEN_QUOTE = re.compile(r'(^|[,;|\t ])"([^"]|"")*$')
_LONGEST_CELL = 2**16
_FILLER = ' \t\r\n,;|"\xa0'


class Line(NamedTuple):
    number: int
    text: str


def read_lines(location: Location, encoding: str | None) -> Iterator[Line]:
    """The lines that hold something, numbered as an editor would number them."""
    if not location.exists():
        raise InputError(f"{location} does not exist. Check the path.")
    compression = fsspec.utils.infer_compression(location.name.lower())
    try:
        with (
            location.fs.open(location.url, "rb", compression=compression) as raw,
            io.TextIOWrapper(raw, encoding or "utf-8-sig") as file,
        ):
            numbered = enumerate(file, start=1)
            for number, text in numbered:
                # A quoted cell may hold line breaks.
                while '"' in text and text.count('"') % 2 and _OPEN_QUOTE.search(text) and len(text) < _LONGEST_CELL:
                    if not (rest := next(numbered, (0, ""))[1]):
                        break
                    text = text.rstrip("\n") + " " + rest
                if text[0] not in _FILLER or text.strip(_FILLER):
                    yield Line(number, text.rstrip("\n"))
    except UnicodeError as error:
        raise InputError(
            f"{location} is not {encoding or 'UTF-8'} text. Name its encoding with encoding= (--encoding), "
            "such as cp1252 or utf-16."
        ) from error
    except LookupError as error:
        raise InputError(f"There is no encoding called {encoding!r}.") from error
    except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
        raise InputError(f"{location} is truncated or unreadable: {error}.") from error


def is_missing(cell: str) -> bool:
    return cell.strip().lower() in MISSING_SPELLINGS


def is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell.strip()) is not None


def is_text(cell: str) -> bool:
    return not is_number(cell) and not is_missing(cell)


def is_mostly_text(column: list[str]) -> bool:
    return sum(map(is_text, column)) > sum(map(is_number, column))


def split(text: str, separator: str) -> list[str]:
    if '"' not in text:
        return text.split() if separator == WHITESPACE else text.split(separator)
    if len(separator) > 1:
        text, separator = text.replace(separator, "\x1f"), "\x1f"
    return next(csv.reader([text.strip(" ")], delimiter=separator, skipinitialspace=True))
