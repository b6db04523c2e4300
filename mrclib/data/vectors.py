"""Word vectors in the text format of word2vec, GloVe and fastText."""

from collections.abc import Mapping
from pathlib import Path

import fsspec
import numpy as np
from numpy.typing import NDArray

from mrclib.errors import BadInput


def read_vectors(path: Path, tokens: Mapping[str, int]) -> dict[int, NDArray[np.float32]]:
    """The vector of each token that the file has, by token id. The file may be compressed."""
    found: dict[int, NDArray[np.float32]] = {}
    size = 0
    options = {"compression": "infer", "encoding": "utf-8-sig", "errors": "replace"}
    with fsspec.filesystem("file").open(str(path), "rt", **options) as lines:
        for number, line in enumerate(lines, 1):
            word, *rest = line.split(None, 1) or [""]
            if word not in tokens or tokens[word] in found:
                continue
            numbers = "".join(rest).split()
            if number == 1 and len(numbers) == 1:  # A heading, which gives the table's size.
                continue
            try:
                vector = np.array(numbers, np.float32)
            except ValueError:  # GloVe has a few "words" with spaces in them.
                continue
            size = size or len(vector)
            if len(vector) != size or not size or not np.isfinite(vector).all():
                raise BadInput(f"{path}, line {number}: a vector should be {size} finite numbers.")
            found[tokens[word]] = vector
    if not found:
        raise BadInput(
            f"{path} has a vector for none of the tokenizer's tokens. It should be UTF-8 text, "
            "with a word and its numbers on each line."
        )
    return found
