"""Settings that suit a user's own file: its language, its kinds of answer and its size."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from mrclib import profiles
from mrclib.data.examples import Example
from mrclib.data.files import read, read_once
from mrclib.data.text import digest, is_chinese, is_english
from mrclib.errors import BadInput
from mrclib.paths import cache_folder, write_whole
from mrclib.registry import check_name

MULTILINGUAL = "google-bert/bert-base-multilingual-cased"
LEAST_STEPS = 160  # A few epochs over a small file are too few updates to learn from.
MOST_NULL_BIAS = 4.0


def _encoder(examples: Sequence[Example]) -> str:
    if is_chinese(examples):
        return profiles.CHINESE
    return profiles.ENGLISH if is_english(examples) else MULTILINGUAL


def suited_to(data: str, profile: str) -> profiles.Settings:
    path = Path(data)
    if not path.exists() and not path.suffix:
        check_name("benchmark (or file)", data, profiles.DATA)
    if not path.is_file():
        raise BadInput(f"There is no file {data}.")
    examples = read_once(data)
    labelled = [each["kind"] for each in examples if each["kind"]]
    head = "span" if set(labelled) <= {"span"} else "fusion"
    settings: profiles.Settings = {"encoder": _encoder(examples), "head": head}
    settings["pooling"] = "mean"  # With a sum, yes or no would depend on a passage's length.
    base = profiles.LAPTOP if profile == "laptop" else profiles.FUSION_PAPER
    if base["epochs"] * len(labelled) < LEAST_STEPS * base["batch_size"]:
        settings |= {"steps": LEAST_STEPS, "epochs": None}
        # Seeing its few questions again and again, a reader learns to say "none" to any other.
        repeats = LEAST_STEPS * base["batch_size"] / max(1, len(labelled)) - base["epochs"]
        if profile == "laptop" and "none" in labelled:
            settings["null_bias"] = -round(min(MOST_NULL_BIAS, 2 / 3 * repeats), 1)
    return settings


def as_file(source: Any) -> str:
    """Keep a `Dataset`, `DataFrame` or list as a file, so that a config can name it."""
    text = "".join(json.dumps(example) + "\n" for example in read(source))
    path = cache_folder() / "examples" / f"{digest(text)[:16]}.jsonl"
    write_whole(path, text)
    return str(path)
