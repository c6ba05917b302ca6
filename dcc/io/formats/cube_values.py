"""Which cells of a variable are missing, and what the packed ones stand for (CF conventions, 2.5.1 and 8.1).

xarray decodes some of this, if asked to, and moves those attributes to the `encoding`. The rest is done here, so that
the values are the same from a file and from xarray, decoded or not.
"""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from dcc._utils.optional import require
from dcc.matrix.blocks import float_type, normalised

_PACKING = ("scale_factor", "add_offset", "_Unsigned")
# What NetCDF puts in cells that were never written. Its guide asks that bytes be left as they are.
_DEFAULT_FILLS = {"i2": -(2**15) + 1, "i4": -(2**31) + 1, "u4": 2**32 - 1, "i8": -(2**63) + 2, "u8": 2**64 - 2}
_FLOAT_FILL = 9.969209968386869e36
# In an image from elsewhere, this is the brightest pixel.
_UNSIGNED_SHORT_FILL = 2**16 - 1
_SAMPLE_CELLS = 2**16
# Flags are a few whole numbers. Anomalies, or another unit, put half or all of the distinct values out of range.
_MOST_FLAGS = 16
_MOST_OUT_OF_RANGE = 1 / 3


@dataclass(frozen=True)
class Decoded:
    """A variable that is unpacked as it is read. Its `fills`, and what is outside `valid_range`, are missing."""

    variable: Any
    fills: np.ndarray
    valid_range: np.ndarray
    notes: tuple[str, ...] = ()

    def read(self, where: dict[str, slice], dims: tuple[str, ...]) -> np.ndarray:
        values = normalised(self.variable.isel(where).compute().transpose(*dims).values, self.fills.dtype)
        low, high = self.valid_range
        return np.where(np.isin(values, self.fills) | (values < low) | (values > high), np.nan, values)


def decoded(array: Any) -> Decoded:
    variable = array.variable.to_base_variable()
    described = variable.encoding | variable.attrs
    stored_type = np.dtype(variable.encoding.get("dtype", variable.dtype))
    values = _unpacked(variable.copy(deep=False), variable.attrs)
    value_type = float_type(values.dtype)
    stored_type = stored_type if stored_type.kind in "iuf" else value_type

    def as_read(numbers: Any) -> np.ndarray:
        """Stored numbers through the same arithmetic as the cells, so that they compare exactly."""
        with np.errstate(over="ignore"):
            stored = require("xarray", "xarray").Variable("number", np.array(numbers).astype(stored_type))
        return _unpacked(stored, described).values.astype(value_type)

    fills = np.concatenate([as_read([fill]) for fill in _fills(variable, stored_type)] or [as_read([])])
    found = Decoded(values, fills, _valid_range(described, stored_type, as_read))
    if "dtype" not in variable.encoding and _has_lost_its_packing(found, described):
        note = (
            f"The valid range of {array.name!r} is in packed units, and xarray has dropped the packing, so any flags "
            "outside it are read as values. Open the file itself, or use mask_and_scale=False."
        )
        return replace(found, valid_range=np.array([-np.inf, np.inf]), notes=(note,))
    return _with_checked_range(found, array) if np.isfinite(found.valid_range).any() else found


def _unpacked(variable: Any, attributes: dict[str, Any]) -> Any:
    xarray = require("xarray", "xarray")
    variable.attrs, variable.encoding = {name: attributes[name] for name in _PACKING if name in attributes}, {}
    return xarray.decode_cf(xarray.Dataset({"values": variable}))["values"].variable


def _fills(variable: Any, stored_type: np.dtype) -> list[Any]:
    """As stored. xarray has masked those in the encoding, unless it compared them with cells of another type."""
    attributes, encoding = variable.attrs, variable.encoding
    fills = [fill for name in ("_FillValue", "missing_value", "nodata") for fill in _numbers(attributes.get(name))]
    masked = [*_numbers(encoding.get("_FillValue")), *_numbers(encoding.get("missing_value"))]
    fills += [fill for fill in masked if encoding.keys() & _PACKING or fill.dtype != stored_type]
    own = _numbers((encoding | attributes).get("_FillValue"))
    if stored_type.kind == "f":
        # xarray writes a `_FillValue` of NaN, and leaves the default ones in the cells.
        return fills + [_FLOAT_FILL] * bool(np.isnan(own).all())
    is_from_netcdf = "original_shape" in encoding
    defaults = _DEFAULT_FILLS | ({"u2": _UNSIGNED_SHORT_FILL} if is_from_netcdf else {})
    if not own and stored_type.str[1:] in defaults:
        fills.append(defaults[stored_type.str[1:]])
    return [fill for fill in fills if _can_be_stored(fill, stored_type, "_Unsigned" in encoding | attributes)]


def _numbers(attribute: Any) -> list[Any]:
    values = np.ravel(attribute)
    return list(values) if values.dtype.kind in "iuf" else []


def _can_be_stored(number: Any, stored_type: np.dtype, may_be_unsigned: bool) -> bool:
    limits = np.iinfo(stored_type)
    most = 2**limits.bits - 1 if may_be_unsigned else limits.max
    return float(number).is_integer() and limits.min <= int(number) <= most


def _valid_range(described: dict[str, Any], stored_type: np.dtype, as_read: Any) -> np.ndarray:
    ends = _numbers(described.get("valid_range"))
    if len(ends) != 2:
        ends = [*_numbers(described.get("valid_min")), -np.inf][:1] + [*_numbers(described.get("valid_max")), np.inf][
            :1
        ]
    scale = np.ravel(described.get("scale_factor", 1))[0]
    is_whole = any(isinstance(end, np.integer) for end in ends)
    # Some writers give the range of the unpacked values.
    if stored_type.kind in "iu" and not is_whole and "scale_factor" in described:
        return np.array(ends, np.float64)

    def end_as_read(end: Any) -> float:
        if stored_type.kind == "f" or _can_be_stored(end, stored_type, "_Unsigned" in described):
            return as_read([end])[0]
        return float(end) * scale + np.ravel(described.get("add_offset", 0))[0]

    return np.array([end_as_read(end) for end in ends], np.float64)[:: 1 if scale > 0 else -1]


def _is_in_its_file(variable: Any) -> bool:
    return not variable._in_memory and variable.chunks is None


def _sample(found: Decoded) -> np.ndarray:
    """Distinct values from all over the variable. Strides are slow in a file, so there they are from its middle."""
    step = math.ceil((found.variable.size / _SAMPLE_CELLS) ** (1 / max(found.variable.ndim, 1))) or 1
    middles = [slice((size - size // step) // 2, (size + size // step) // 2 + 1) for size in found.variable.shape]
    part = middles if _is_in_its_file(found.variable) else [slice(None, None, step)] * found.variable.ndim
    values = np.unique(found.variable[tuple(part)].values)
    return values[~np.isnan(values)]


def _has_lost_its_packing(found: Decoded, described: dict[str, Any]) -> bool:
    """A file's range has the type of its stored numbers."""
    ends = [described.get(name) for name in ("valid_range", "valid_min", "valid_max")]
    is_whole = any(isinstance(end, np.ndarray | np.generic) and end.dtype.kind in "iu" for end in ends)
    return is_whole and not described.keys() & _PACKING and bool((_sample(found) % 1).any())


def _with_checked_range(found: Decoded, array: Any) -> Decoded:
    """Arithmetic keeps a variable's attributes, so its range may be that of other values.

    Unless it is done in place, it drops the encoding. What is still in its file is as the file has it.
    """
    values, (low, high) = np.setdiff1d(_sample(found), found.fills), found.valid_range
    outside = values[(values < low) | (values > high)]
    are_flags = len(outside) <= _MOST_FLAGS and len(outside) < len(values) and not (outside % 1).any()
    is_doubtful = not are_flags and len(outside) > _MOST_OUT_OF_RANGE * len(values) * ("dtype" in array.encoding)
    span = f"The valid range of {array.name!r}, {low:g} to {high:g},"
    if is_doubtful and not _is_in_its_file(array.variable):
        note = f"{span} no longer fits its values, so it was not applied. Mask any flags before you compute with them."
        return replace(found, valid_range=np.array([-np.inf, np.inf]), notes=(note,))
    if is_doubtful or (len(outside) and not _is_in_its_file(array.variable)):
        return replace(
            found, notes=(f"{span} made cells missing. If the values were computed, delete that attribute.",)
        )
    return found
