"""What earlier releases stored, turned into today's form as it is read. Nothing else looks at a version.

Formats 1 and 8 were released. A field that has been added since takes its default.
"""

import copy
import json
import re
import zlib
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from dcc.storage.records import ArrayReader

Arrays = dict[str, np.ndarray]
_FIRST_WITH_STAGES = 9
_FIRST_DEFAULTS = {"inference": "gibbs", "measure": "correlation"}
EARLIER_RUN_FILE = r"run-(\d+)\.npz"
# By the name of an array in a checkpoint's state: what it is a start for.
_STARTS = {
    r"state(\.chain)?\.grid\.(?P<name>rows|columns)\.labels": r"\g<name>",
    r"state\.now\.(?P<name>rows|columns)": r"\g<name>",
    r"state\.partition\.(?P<name>row|column)_labels": r"\g<name>s",
    r"state\.(columns|labels\.1)": "columns",
    r"state\.labels\.2": "layers",
    r"state\.(?P<name>candidates\.\d+\.(columns|profile))": r"\g<name>",
}


def migrated_fit(tree: dict[str, Any], read: ArrayReader, header: dict[str, Any]) -> tuple[dict[str, Any], ArrayReader]:
    """The JSON tree of a stored fit, and what reads its arrays."""
    if header["format_version"] >= _FIRST_WITH_STAGES:
        return tree, read
    tree = copy.deepcopy(tree)
    (result := tree["fields"]["result"].get("fields", {})).pop("fingerprint", None)
    if (family := result.get("family")) and family["record"] == "HeavyTailed":
        read = partial(_with_damped_squares, read, family["fields"].pop("variance"))
    if (fingerprint := header.get("fingerprint")) is not None:
        tree["fields"]["digest"] = {"record": "Digest", "fields": {"fingerprint": fingerprint}}
    return tree, read


def _with_damped_squares(read: ArrayReader, variance: float, name: str, lazy: bool) -> Any:
    """Under heavy tails, all blocks shared one variance of their damped values. Now each keeps its own squares."""
    if not name.endswith(".blocks"):
        return read(name, lazy)
    sums = read(name, False)
    counts, damped = sums[..., :1], sums[..., 3:]
    return np.concatenate([sums, damped**2 / np.maximum(counts, 1) + counts * variance], axis=-1)


def inputs_in(tree: dict[str, Any], header: dict[str, Any]) -> list[str]:
    """Format 1 lists none, so the path that the matrix was opened from stands in."""
    origin = tree["fields"].get("origin")
    return list(header.get("inputs", [origin["dict"]["X"]] if origin else []))


def is_earlier_checkpoint(manifest: dict[str, Any]) -> bool:
    return manifest["format_version"] < _FIRST_WITH_STAGES


def with_todays_defaults(manifest: dict[str, Any], identity: dict[str, Any]) -> dict[str, Any]:
    """A call that left an option out gave another value in format 1."""
    stored = dict(manifest["identity"])
    for name, first_default in _FIRST_DEFAULTS.items():
        if (manifest["format_version"], stored.get(name), identity.get(name)) == (1, first_default, "auto"):
            stored[name] = "auto"
    return manifest | {"identity": stored}


def earlier_checksum(arrays: list[Any]) -> int:
    """Of a block's parts, as an earlier checkpoint names its data."""
    total = 0
    for part in arrays:
        total = zlib.crc32(np.ascontiguousarray(part).data, total)
    return total


def start_in(run: Arrays, read_block: Callable[[str], Arrays]) -> Arrays:
    """The state of an earlier release's algorithm means nothing to today's, but its labels are a good start."""
    start, saved = Arrays(), json.loads(run["description"].tobytes())
    if not saved["iteration"]:
        return start
    for path, values in run.items():
        for pattern, name in _STARTS.items():
            if match := re.fullmatch(pattern, path):
                start[match.expand(name)] = values
    # LDCC keeps its rows' counts by block, in the checkpoint's own file or beside it.
    state = saved["state"]["fields"]
    if rows := state.get("now", {}).get("fields", {}).get("rows", {}).get("fields"):
        blocks = (read_block(own) if isinstance(own, str) else None for own in rows["slots"])
        counts = (own["counts"] if own else run[f"state.now.rows.slots.{n}.counts"] for n, own in enumerate(blocks))
        start["rows"] = np.concatenate([own.argmax(axis=1) for own in counts])
    # Counts per cluster, of one fit or of several.
    if "columns" in start and (table := start["columns"]).ndim > 1:
        start["columns"] = table.reshape(-1, *table.shape[-2:])[0].argmax(axis=1)
    return start
