"""Co-clusters that may overlap, and need not cover the matrix."""

import numpy as np
import pandas as pd

from dcc.matrix.names import Names
from dcc.results.cocluster import Cocluster
from dcc.results.structure import Structure
from dcc.storage.records import record, stored

# An order can keep only a few overlapping co-clusters together.
N_ORDERED = 6
_ON_COCLUSTER = ("score", "coherence", "p_value", "effect_size", "stability", "kind")


@record("Ragged")
class Ragged:
    """Arrays of different lengths, end to end: number `i` is `values[offsets[i]:offsets[i + 1]]`."""

    values: np.ndarray = stored(lazy=True)
    offsets: np.ndarray

    @classmethod
    def of(cls, arrays: list[np.ndarray], dtype: type) -> "Ragged":
        values: np.ndarray = np.concatenate([np.empty(0, dtype), *arrays]).astype(dtype, copy=False)
        return cls(values, np.cumsum([0, *map(len, arrays)]))

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, number: int) -> np.ndarray:
        return self.values[int(self.offsets[number]) : int(self.offsets[number + 1])]


@record("results.Overlapping")
class Overlapping(Structure):
    """Best first, in a matrix of `shape`. `rows` and `columns` ascend, and `signs` is -1 for a mirrored row.

    `statistics` are further columns of the summary. `profiles` has a value per member column.
    """

    shape: tuple[int, int]
    rows: Ragged
    columns: Ragged
    signs: Ragged
    statistics: dict[str, np.ndarray] | None = None
    profiles: Ragged | None = None

    def __len__(self) -> int:
        return len(self.rows)

    def members(self, axis: str, number: int) -> tuple[np.ndarray, np.ndarray]:
        """A co-cluster's positions along `axis`, and their signs."""
        if axis == "rows":
            return self.rows[number], self.signs[number]
        return self.columns[number], np.ones(len(self.columns[number]), np.int8)

    def sign_table(self, axis: str, n_coclusters: int | None = None) -> np.ndarray:
        """(co-clusters, items), of all or the first few: 1 in, -1 in and mirrored, 0 out."""
        n_coclusters = len(self) if n_coclusters is None else min(n_coclusters, len(self))
        table = np.zeros((n_coclusters, self.shape[0 if axis == "rows" else 1]), np.int8)
        for number, line in enumerate(table):
            positions, signs = self.members(axis, number)
            line[positions] = signs
        return table

    def coclusters(self, row_names: Names, column_names: Names) -> list[Cocluster]:
        figures = {name: values.tolist() for name, values in (self.statistics or {}).items() if name in _ON_COCLUSTER}
        if self.profiles is not None:
            figures.setdefault("kind", ["profile"] * len(self))
        return [
            Cocluster(
                self.rows[number],
                self.columns[number],
                self.signs[number],
                row_names,
                column_names,
                None if self.profiles is None else self.profiles[number],
                **{name: values[number] for name, values in figures.items()},
            )
            for number in range(len(self))
        ]

    def summary(self) -> pd.DataFrame:
        n_rows, n_columns = np.diff(self.rows.offsets), np.diff(self.columns.offsets)
        n_negative = np.array([np.sum(self.signs[number] < 0) for number in range(len(self))], int)
        sizes = {"n_rows": n_rows, "n_columns": n_columns, "volume": n_rows * n_columns, "n_mirrored": n_negative}
        table = pd.DataFrame(sizes | (self.statistics or {})).rename_axis("cocluster")
        if "kind" in table:
            is_level, is_lowered = table.kind == "level", 2 * n_negative > n_rows
            table["n_mirrored"] = np.where(is_level & is_lowered, n_rows - n_negative, n_negative)
            table["mostly"] = np.where(is_level, np.where(is_lowered, "lowered", "raised"), "")
        return table

    def n_clusters(self, axis: str) -> int:
        return len(self)

    def memberships(self, axis: str) -> dict[str, np.ndarray]:
        signs = self.sign_table(axis)
        best = np.full(signs.shape[1], -1)
        for number in reversed(range(len(self))):
            best[signs[number] != 0] = number
        return {"cluster": best, **{f"cocluster_{number}": line for number, line in enumerate(signs)}}

    def order(self, axis: str) -> np.ndarray:
        signs = self.sign_table(axis, N_ORDERED)
        is_inside, is_mirrored = signs != 0, np.zeros(signs.shape[1], bool)
        for line in signs[::-1]:
            is_mirrored[line != 0] = line[line != 0] < 0
        # A Gray code puts shared members between the co-clusters that share them.
        gray_code = ~np.logical_xor.accumulate(is_inside)
        is_outside = ~is_inside.any(axis=0)
        return np.lexsort((is_mirrored, *gray_code[::-1], is_outside))
