"""Plain data with arrays in it, as short text: JSON, gzip, base64."""

import base64
import gzip
import json
from typing import Any

import numpy as np

_LARGEST = 1e9  # beyond it, a value is what is left of a crash


def gzipped(content: bytes, level: int) -> str:
    return base64.b64encode(gzip.compress(content, level, mtime=0)).decode()


def pack(tree: Any, step: float) -> str:
    """Arrays are rounded to `step`, and kept as the differences between neighbours, which are small numbers."""

    def differences(array: np.ndarray) -> dict[str, Any]:
        values = array.astype(float).ravel()
        known = abs(values) < _LARGEST
        steps = np.diff(np.rint(values[known] / step).astype(np.int64), prepend=0)
        return {"shape": array.shape, "step": step, "differences": steps.tolist(), "gaps": _indices(~known)}

    return gzipped(json.dumps(tree, default=differences, separators=(",", ":"), allow_nan=False).encode(), 4)


def _indices(chosen: np.ndarray) -> list[int]:
    return np.flatnonzero(chosen).tolist()


def _array(entry: dict[str, Any]) -> Any:
    if "differences" not in entry:
        return entry
    values = np.zeros(len(entry["differences"]) + len(entry["gaps"]))
    values[entry["gaps"]] = np.nan
    values[values == 0] = np.cumsum(entry["differences"]) * entry["step"]
    return values.reshape(entry["shape"])


def unpack(text: str) -> Any:
    return json.loads(gzip.decompress(base64.b64decode(text)), object_hook=_array)
