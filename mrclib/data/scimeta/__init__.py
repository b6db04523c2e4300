"""The embedded set: descriptions of fictional scientific datasets. README.md here is its card."""

import functools
from pathlib import Path

from mrclib.data.examples import Example
from mrclib.data.files import read

FILES = sorted(Path(__file__).parent.glob("*.json"))


@functools.cache
def _all() -> list[Example]:
    return [example for file in FILES for example in read(file)]


def examples(part: str | None = None) -> list[Example]:
    """The whole set, or its "train" or "dev" part. Every fourth record is in "dev"."""
    return [example.copy() for example in _all() if part in (None, _part(example))]


def _part(example: Example) -> str:
    record = int(example["id"].split("-")[1])  # An id is field-record-question.
    return "train" if record % 4 else "dev"
