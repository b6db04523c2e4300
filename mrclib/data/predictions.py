"""Predictions in the files that the benchmarks' own scorers take."""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from mrclib.data.files import decode, json_values, load_bytes, naming
from mrclib.data.layouts import as_text
from mrclib.errors import BadInput

_LAYOUTS = 'expected {"id": "answer", ...} or [{"id": ..., "answer": ...}, ...]'


def read_predictions(path: str | os.PathLike[str]) -> dict[str, str]:
    """Answers by id, from `{id: text}` or from CAIL's `[{"id", "answer"}]`."""
    with naming(path):
        text = decode(load_bytes(Path(path)), Path(path))
        values = [value for _, value in json_values(text, object_pairs_hook=_unique)]
        if not values:
            raise BadInput(f"it is empty; {_LAYOUTS}")
        whole = values[0] if len(values) == 1 else values
        if isinstance(whole, dict) and not {"id", "answer"} <= whole.keys():
            pairs = list(whole.items())
        else:
            pairs = []
            for number, item in enumerate(whole if isinstance(whole, list) else [whole], 1):
                if not (isinstance(item, dict) and {"id", "answer"} <= item.keys()):
                    raise BadInput(f"item {number} is {item!r:.60}; {_LAYOUTS}")
                pairs.append((as_text(item["id"], "id"), item["answer"]))
        return _unique([(key.strip(), as_text(v, f"answer to {key!r}")) for key, v in pairs])


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found = {}
    for key, value in pairs:
        if key in found:
            raise BadInput(f"{key!r} occurs twice")
        found[key] = value
    return found


def write_predictions(predictions: Mapping[str, str], metric: str) -> str:
    """The JSON that the official script of `metric` takes."""
    items = [{"id": key, "answer": answer} for key, answer in predictions.items()]
    return json.dumps(
        items if metric == "cail" else dict(predictions), ensure_ascii=False, indent=1
    )
