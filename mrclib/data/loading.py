"""`mrclib.load`: any source of examples, as a `datasets.Dataset`."""

from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mrclib.data import scimeta
from mrclib.data.benchmarks import BENCHMARKS, locate
from mrclib.data.examples import Example, to_dataset
from mrclib.data.files import read, read_once
from mrclib.errors import BadInput
from mrclib.registry import check_name

if TYPE_CHECKING:
    from datasets import Dataset

NAMES = (*BENCHMARKS, "scimeta")


def examples(source: Any, part: str | None = None) -> list[Example]:
    if isinstance(source, str) and not Path(source).is_file() and source.isidentifier():
        if check_name("benchmark (or file)", source, NAMES) != "scimeta":
            return read(locate(source, part or "dev"))
        return scimeta.examples(part and check_name("part", part, ("train", "dev")))
    if part:
        raise BadInput("Only a benchmark or the embedded set has parts.")
    return read_once(source) if isinstance(source, str | PathLike) else read(source)


def load(source: Any, part: str | None = None) -> "Dataset":
    """Examples from a benchmark's name, "scimeta", a file, a `Dataset` or a `DataFrame`.

    `part` is "train", "dev" or "test". Without it a benchmark gives "dev", and scimeta everything.
    """
    return to_dataset(examples(source, part))
