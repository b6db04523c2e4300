"""Small facts about a text: its hash, its gist and its language."""

import hashlib
import re
import unicodedata
from collections.abc import Sequence

from mrclib.data.examples import Example

ENGLISH_WORDS = frozenset(["the", "of", "and", "to", "is", "was", "what", "which", "with", "for"])


def digest(text: str) -> str:
    return hashlib.sha256(text.encode("utf-8", "replace")).hexdigest()


def gist(text: str) -> str:
    """A text without the differences of spacing, width and case that a copy may pick up."""
    return "".join(unicodedata.normalize("NFKC", text).casefold().split())


def _excerpts(examples: Sequence[Example]) -> str:
    spread = examples[:: max(1, len(examples) // 200)]
    return " ".join(f"{each['question']} {each['context'][:1000]}" for each in spread).lower()


def is_chinese(examples: Sequence[Example]) -> bool:
    text = _excerpts(examples)
    han, kana = (len(re.findall(script, text)) for script in ("[\u4e00-\u9fff]", "[\u3040-\u30ff]"))
    return han > 0.1 * len(text) and kana < 0.1 * han


def is_english(examples: Sequence[Example]) -> bool:
    words = re.findall(r"[^\W\d]+", _excerpts(examples))
    return sum(word in ENGLISH_WORDS for word in words) > 0.06 * len(words)
