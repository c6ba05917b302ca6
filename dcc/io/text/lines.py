"""A text file as large chunks of whole lines, or line by line."""

import io
import lzma
import re
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import fsspec.compression
import fsspec.utils

from dcc._utils.errors import InputError
from dcc._utils.progress import bar
from dcc.storage.location import Location

CHUNK_CHARACTERS = 2**23
_OPEN_QUOTE = re.compile(r'(^|[,;|\t ])"([^"]|"")*+$')
_LONGEST_CELL = 2**16
_LONGEST_LINE = 2**28
_FILLER = ' \t\r\n,;|"`'


class Line(NamedTuple):
    """One line or a chunk of several, with the first one's number as an editor would show it."""

    number: int
    text: str


def read_chunks(location: Location, encoding: str | None, size: int = CHUNK_CHARACTERS) -> Iterator[Line]:
    decompressed = fsspec.compression.compr[fsspec.utils.infer_compression(location.name.lower())]
    try:
        with (
            location.open() as raw,
            io.TextIOWrapper(decompressed(raw, mode="r"), encoding or "utf-8-sig") as file,
            bar("reading", getattr(raw, "size", None), "B") as progress,
        ):
            number, n_blank = 1, 0
            while text := file.read(size):
                text += _rest_of_line(text, file)
                if (n_blank := 0 if text.strip(_FILLER) else n_blank + len(text)) > _LONGEST_LINE / 2:
                    raise InputError(f"{n_blank:,} characters in a row are blank. Is this a table?")
                yield Line(number, text.replace("\xa0", " "))
                number += text.count("\n")
                progress.update(raw.tell() - progress.n)
    except LookupError as error:
        raise InputError(f"There is no encoding called {encoding!r}.") from error
    except UnicodeError as error:
        raise InputError(
            f"{location} is not {encoding or 'UTF-8'} text. Name its encoding with encoding= (--encoding), "
            "such as cp1252 or utf-16."
        ) from error
    except FileNotFoundError as error:
        raise InputError(f"{location} does not exist. Check the path.") from error
    except (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile) as error:
        raise InputError(f"{location} is truncated or unreadable: {error}.") from error


def _rest_of_line(text: str, file: io.TextIOWrapper) -> str:
    rest = file.readline(_LONGEST_LINE)
    if len(rest) == _LONGEST_LINE:
        raise InputError(f"a line is longer than the limit of {_LONGEST_LINE:,} characters. Is this a table?")
    is_open = '"' in text + rest and (text.count('"') + rest.count('"')) % 2
    while is_open and len(rest) < _LONGEST_CELL and (more := file.readline(_LONGEST_CELL)):
        rest, is_open = rest + more, more.count('"') % 2 == 0
    return rest if rest.endswith("\n") else rest + file.readline(_LONGEST_LINE)


def lines_of(chunks: Iterable[Line]) -> Iterator[Line]:
    """The lines that hold something."""
    for chunk in (chunk for chunk in chunks if chunk.text.strip(_FILLER)):
        numbered = enumerate(chunk.text.split("\n"), chunk.number)
        for number, text in numbered:
            # A quoted cell may hold line breaks.
            while '"' in text and text.count('"') % 2 and _OPEN_QUOTE.search(text) and len(text) < _LONGEST_CELL:
                if (rest := next(numbered, None)) is None:
                    break
                text = f"{text} {rest[1]}"
            if text.strip(_FILLER):
                yield Line(number, text)


def read_lines(location: Location, encoding: str | None) -> Iterator[Line]:
    return lines_of(read_chunks(location, encoding, 2**16))
