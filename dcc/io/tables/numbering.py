"""Numbering the names in a stream of triplets."""

import unicodedata

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dcc.matrix.names import Names, listed
from dcc.storage.spill import POOL, Growing, GrowingTexts

_LEAST_BATCH = 2**22


class Numbering:
    """Numbers names as they arrive, and sorts them at the end so that the order of lines does not matter."""

    def __init__(self) -> None:
        self.codes = Growing(np.int32)
        self._known: list[pa.Array] = []
        self._waiting: list[pa.Array] = []
        self._is_text = False

    def add(self, names: pa.Array) -> None:
        if pa.types.is_string(names.type):
            self._is_text = True
            # Integers hash several times faster than their text.
            were_integers = all(pa.types.is_integer(part.type) for part in self._known + self._waiting)
            if were_integers and _are_plain_integers(names):
                names = pc.cast(names, pa.int64(), memory_pool=POOL)
            else:
                self._known, self._waiting = (list(map(_as_text, part)) for part in (self._known, self._waiting))
        self._waiting.append(names)
        # Each round hashes the known names again, so rounds grow with them.
        if sum(map(len, self._waiting)) >= max(_LEAST_BATCH, 2 * sum(map(len, self._known))):
            self._encode()

    def _encode(self) -> None:
        names = pa.chunked_array(self._known + self._waiting)
        chunks = pc.dictionary_encode(names, memory_pool=POOL).chunks
        for chunk in chunks[len(self._known) :]:
            self.codes.extend(chunk.indices.to_numpy())
        self._known, self._waiting = [chunks[-1].dictionary], []

    def finish(self) -> tuple[Names, np.ndarray]:
        """The sorted names, and each number's position among them. Digits sort as numbers do."""
        if self._waiting:
            self._encode()
        if not self._known:
            return Names(0), np.empty(0, np.int32)
        (known, merged), keys = _with_one_spelling(self._known[0]), {}
        if pa.types.is_string(known.type) and pc.all(pc.ascii_is_decimal(known, memory_pool=POOL)).as_py():
            keys["length"] = pc.binary_length(known, memory_pool=POOL)
        table = pa.table({**keys, "name": known})
        order = pc.sort_indices(table, [(key, "ascending") for key in table.column_names], memory_pool=POOL)
        ordered, places = pc.take(known, order, memory_pool=POOL), np.empty(len(known), np.int32)
        places[order.to_numpy()] = np.arange(len(known))
        self._known, places = [ordered], places[merged]
        if not self._is_text:
            return Names.of(ordered.to_pandas()), places
        texts = GrowingTexts()
        texts.extend(_as_text(ordered))
        return Names(len(known), texts.finish()), places

    def notes(self, noun: str) -> tuple[str, ...]:
        """On the finished names."""
        if not pa.types.is_string((names := self._known[0]).type):
            return ()
        folded = pc.dictionary_encode(pc.utf8_lower(names, memory_pool=POOL), memory_pool=POOL).indices.to_numpy()
        alike = np.flatnonzero(np.bincount(folded)[folded] > 1)
        some = [names[place].as_py() for place in alike[np.argsort(folded[alike], kind="stable")][:6]]
        note = f"Some {noun} names differ only in letter case, and were kept apart: {listed(some, 6, len(alike))}."
        return (note,) if some else ()


def _with_one_spelling(names: pa.Array) -> tuple[pa.Array, np.ndarray]:
    """Unicode has two ways to write an accent. Returns the distinct names, and the place of each of `names`."""
    if not pa.types.is_string(names.type) or pc.all(pc.string_is_ascii(names, memory_pool=POOL)).as_py():
        return names, np.arange(len(names))
    composed = pa.array((unicodedata.normalize("NFC", name.as_py()) for name in names), memory_pool=POOL)
    encoded = pc.dictionary_encode(composed, memory_pool=POOL)
    places = encoded.indices.to_numpy()
    is_alone = np.bincount(places)[places] == 1
    spellings = pc.if_else(is_alone, names, composed, memory_pool=POOL)
    return pc.take(spellings, np.unique(places, return_index=True)[1], memory_pool=POOL), places


def as_mask(flags: pa.Array) -> np.ndarray:
    """Arrow's own conversion would use its default pool."""
    return pc.cast(flags, pa.uint8(), memory_pool=POOL).to_numpy().astype(bool)


def _as_text(names: pa.Array) -> pa.Array:
    return pc.cast(names, pa.string(), memory_pool=POOL)


def _are_plain_integers(names: pa.Array) -> bool:
    """Whether each would be spelled the same way again."""
    if not pc.all(pc.ascii_is_decimal(names, memory_pool=POOL)).as_py():
        return False
    lengths = pc.binary_length(names, memory_pool=POOL).to_numpy()
    has_zero = as_mask(pc.starts_with(names, "0", memory_pool=POOL))
    return bool(lengths.max() <= 18 and (lengths[has_zero] == 1).all())
