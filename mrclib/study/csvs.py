"""CSV files in which a text cell stays text, even in a spreadsheet."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pandas as pd

from mrclib.paths import write_whole

# A spreadsheet runs a cell that starts like this, unless an apostrophe comes first.
FORMULA = r"'*[=+\-@\t\r]"


def _map_text(frame: pd.DataFrame, change: Callable[[str], str]) -> pd.DataFrame:
    changed = frame.copy()
    for name in frame.select_dtypes(exclude=["number", "bool"]):
        changed[name] = frame[name].map(lambda v: change(v) if isinstance(v, str) else v)
    return changed


def write(path: Path, frame: pd.DataFrame) -> None:
    safe = _map_text(frame, lambda text: re.sub(f"^(?={FORMULA})", "'", text))
    text = safe.to_csv(index=False, float_format="%.6g", lineterminator="\n")
    # The byte-order mark is how Excel learns that a file is UTF-8.
    write_whole(path, text if text.isascii() else "\ufeff" + text)


def read(path: Path, **options: Any) -> pd.DataFrame:
    frame = pd.read_csv(
        path, encoding="utf-8-sig", keep_default_na=False, na_values=[""], **options
    )
    return _map_text(frame, lambda text: re.sub(f"^'(?={FORMULA})", "", text))
