"""EM and F1 of one answer, as the official script of each benchmark gives them."""

import re
import string
from collections import Counter
from collections.abc import Callable, Sequence
from difflib import SequenceMatcher
from functools import lru_cache

from mrclib.errors import BadInput

Scores = tuple[float, float]

_ASCII_PUNCTUATION = str.maketrans("", "", string.punctuation)
_CMRC_PUNCTUATION = str.maketrans("", "", "-:_*^/\\~`+=，。：？！“”；’《》·、「」（）－～『』")
_HAN = re.compile("([\u4e00-\u9fa5])")


def squad2(prediction: str, references: Sequence[str]) -> Scores:
    """Words as a multiset, against the best reference."""
    guess = _squad_words(prediction)
    golds = [words for words in map(_squad_words, references) if words] or [[]]
    return float(guess in golds), max(_multiset_f1(guess, gold) for gold in golds)


def cmrc(prediction: str, references: Sequence[str]) -> Scores:
    """The longest shared run of Chinese characters and other words, against the best reference."""
    guess = _cmrc_clean(prediction)
    golds = [_cmrc_clean(reference) for reference in references or [""]]
    f1 = max(_longest_run_f1(_cmrc_tokens(guess), _cmrc_tokens(gold)) for gold in golds)
    return float(guess in golds), f1


def cail(prediction: str, references: Sequence[str]) -> Scores:
    """Characters as a multiset, averaged over leaving each reference out."""
    guess = _cail_characters(prediction)
    golds = [_cail_characters(reference) for reference in references or [""]]
    return (
        _leave_one_out([float(guess == gold) for gold in golds]),
        _leave_one_out([_multiset_f1(guess, gold) for gold in golds]),
    )


METRICS: dict[str, Callable[[str, Sequence[str]], Scores]] = {
    "squad2": squad2,
    "cmrc": cmrc,
    "cail": cail,
}


def score_answer(metric: str, prediction: str, references: Sequence[str]) -> Scores:
    """EM and F1, from 0 to 1. No references means that the question is unanswerable."""
    if metric not in METRICS:
        raise BadInput(f"There is no metric {metric!r}. Choose from {', '.join(METRICS)}.")
    # A bare string would be scored as one reference a character.
    return METRICS[metric](prediction, [references] if isinstance(references, str) else references)


def _squad_words(text: str) -> list[str]:
    return re.sub(r"\b(a|an|the)\b", " ", text.lower().translate(_ASCII_PUNCTUATION)).split()


def _cmrc_clean(text: str) -> str:
    return text.lower().strip().translate(_CMRC_PUNCTUATION)


def _cmrc_tokens(text: str) -> list[str]:
    runs = filter(None, _HAN.split(text))
    return [token for run in runs for token in ([run] if _HAN.match(run) else _nltk_words(run))]


@lru_cache(maxsize=4096)
def _nltk_words(text: str) -> list[str]:
    from nltk.tokenize import NLTKWordTokenizer  # slow to import

    return NLTKWordTokenizer().tokenize(text)


def _cail_characters(text: str) -> list[str]:
    return [character for character in text.lower() if character.isalpha() or character.isdigit()]


def _multiset_f1(guess: list[str], gold: list[str]) -> float:
    if not guess and not gold:
        return 1.0
    return 2 * (Counter(guess) & Counter(gold)).total() / (len(guess) + len(gold))


def _longest_run_f1(guess: list[str], gold: list[str]) -> float:
    shared = SequenceMatcher(None, guess, gold, autojunk=False).find_longest_match().size
    return 2 * shared / (len(guess) + len(gold)) if shared else 0.0


def _leave_one_out(scores: list[float]) -> float:
    """The best score counts, except in the one turn that leaves it out."""
    best, *rest = sorted(scores, reverse=True)
    return (len(rest) * best + rest[0]) / len(scores) if rest else best
