"""Reads a file or an in-memory table into examples."""

import functools
import gzip
import io
import json
import logging
import os
import re
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import chardet

from mrclib.data import layouts, spreadsheets
from mrclib.data.examples import Example, build
from mrclib.errors import BadInput

log = logging.getLogger(__name__)

ENCODINGS = ["ascii", "utf-8", "utf-8-sig", "utf-16", "gb18030", "big5hkscs", "cp1252"]
_NEXT_VALUE = re.compile(r"\S")


def read(source: Any) -> list[Example]:
    """The examples in a path, a `datasets.Dataset`, a DataFrame or a list of dicts."""
    is_path = isinstance(source, str | os.PathLike)
    name = os.fspath(source) if is_path else f"the {type(source).__name__}"
    with naming(name):
        rows = _file_rows(Path(source)) if is_path else _memory_rows(source)
        return build(layouts.records(rows, name), name)


def read_once(path: str | os.PathLike[str]) -> list[Example]:
    """As `read`, but a file that has not changed is neither parsed nor reported on again."""
    if not Path(path).is_file():
        return read(path)  # This names the fault.
    status = Path(path).stat()
    return list(_remembered(os.fspath(path), status.st_ino, status.st_mtime_ns, status.st_size))


@functools.lru_cache(maxsize=3)  # A run has at most a training, a dev and a pool file.
def _remembered(path: str, *stamp: int) -> list[Example]:
    return read(path)


def read_domains(path: str | os.PathLike[str]) -> dict[str, str]:
    """CAIL's `domain` (civil or criminal) by question id; empty for a file that has none."""
    with naming(path):
        rows = [row for _, row in _file_rows(Path(path)) if row.get("domain") and "id" in row]
    return {str(row["id"]): str(row["domain"]) for row in rows}


@contextmanager
def naming(name: str | os.PathLike[str]) -> Iterator[None]:
    """Puts the file's name before whatever goes wrong in it."""
    try:
        yield
    except BadInput as error:
        raise BadInput(f"{name}: {error}") from None


def _file_rows(path: Path) -> Iterator[layouts.Row]:
    data = load_bytes(path)
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    if suffix in (".xls", ".ods", ".numbers", ".doc", ".docx", ".pdf", ".zip"):
        raise BadInput(f"{suffix} files are not read; save it as .xlsx, CSV or JSON")
    if suffix == ".xlsx" or data.startswith(b"PK\x03\x04"):
        yield from spreadsheets.xlsx_rows(data, str(path))
    elif suffix == ".parquet" or data.startswith(b"PAR1"):
        yield from _memory_rows(_parquet(data))
    else:
        text = decode(data, path)
        if suffix in (".json", ".jsonl") or re.match(r"\s*(\[\s*)?\{", text):
            values = list(json_values(text))
            for line, value in values:
                yield from layouts.walk(value, f"line {line}" if values[1:2] else "$")
        else:
            yield from spreadsheets.csv_rows(text)


def _memory_rows(source: Any) -> Iterator[layouts.Row]:
    if hasattr(source, "with_format"):  # a Dataset, whose format may be tensors
        if isinstance(source, Mapping):
            raise BadInput(f"choose one of its splits: {list(source)}")
        source = source.with_format(None)
    elif hasattr(source, "iloc"):  # a DataFrame
        if not source.columns.is_unique:
            raise BadInput("two columns have the same name")
        source = source.astype(object).where(source.notna(), None).to_dict("records")
    elif isinstance(source, Mapping):
        source = [source]
    elif not hasattr(source, "__iter__"):
        raise BadInput("expected a path, a Dataset, a DataFrame or a list of dicts")
    for index, row in enumerate(source):
        yield from layouts.walk(_builtin(row), f"row {index}")


def _builtin(value: Any) -> Any:
    """pandas holds lists as NumPy arrays."""
    if isinstance(value, Mapping):
        return {key: _builtin(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_builtin(item) for item in value]
    return _builtin(value.tolist()) if hasattr(value, "tolist") else value


def _parquet(data: bytes) -> list[dict[str, Any]]:
    import pyarrow.parquet

    try:
        return pyarrow.parquet.ParquetFile(io.BytesIO(data)).read().to_pylist()
    except (pyarrow.ArrowException, OSError) as error:
        raise BadInput(f"it cannot be opened as Parquet ({error})") from None


def load_bytes(path: Path) -> bytes:
    """A file's bytes, unpacked if it is gzipped."""
    try:
        data = path.expanduser().read_bytes()
        return gzip.decompress(data) if data.startswith(b"\x1f\x8b") else data
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise BadInput(f"the gzip data is damaged or cut short ({error})") from None
    except OSError as error:
        raise BadInput(f"it cannot be opened ({error.strerror})") from None


def decode(data: bytes, path: Path) -> str:
    """Bytes as text. An encoding that had to be guessed is announced, with a sample."""
    guess = chardet.detect(data, include_encodings=ENCODINGS, max_bytes=len(data) + 1)
    encoding = guess["encoding"]
    if encoding is None:
        raise BadInput("it does not look like text; save it as UTF-8")
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise BadInput(
            f"line {line}: it is damaged, cut short or in an unknown encoding; save it as UTF-8"
        ) from None
    if not encoding.lower().startswith(("utf", "ascii")) and (
        sample := re.search(r".{0,10}[^\x00-\x7f].{0,20}", text)
    ):
        message = "%s is not UTF-8 and was read as %s. If %r looks wrong, save it as UTF-8."
        log.warning(message, path, encoding, sample[0])
    return text


def json_values(text: str, **options: Any) -> Iterator[tuple[int, Any]]:
    """The value in a JSON file, or each in a JSON Lines file, with the line where it starts."""
    # An answer written 4.90 must not become 4.9.
    decoder = json.JSONDecoder(parse_float=str, strict=False, **options)
    line, previous, end = 1, 0, 0
    while found := _NEXT_VALUE.search(text, end):
        line += text.count("\n", previous, found.start())
        previous = found.start()
        try:
            value, end = decoder.raw_decode(text, previous)
        except json.JSONDecodeError as error:
            raise BadInput(
                f"line {error.lineno}, column {error.colno}: "
                f"the JSON is damaged or cut short ({error.msg})"
            ) from None
        yield line, value
