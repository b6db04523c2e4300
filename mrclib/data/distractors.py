"""Adds to a Chinese passage one sentence that looks like the answer but is about something else.

The question is made into a statement. Its subject and its answer come from a question on another
passage, so the gold answer stays the only right one. The idea is that of Jia and Liang's AddSent.
"""

import random
import re
from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from os.path import commonprefix
from typing import NamedTuple

from mrclib.data.examples import Example

ASKS = re.compile(
    "[为為]什[么麼]|什[么麼][时時]候|什[么麼]地方|什[么麼][样樣]?|哪一?年|何[时時处處]|哪[里裡儿些]"
    "|哪[一两兩几幾]?[个個位种種部家所座条條项項]?|多少|[谁誰]|怎[么麼][样樣]?|怎[样樣]|如何"
)
# An encyclopedia's passage opens with its subject, which ends at punctuation or a first verb.
OPENING = re.compile(r"[《「“]?(\w[\w·]+?)(?:\W|是|[为為]|位[于於]|又|在|的)")
LONGEST_ANSWER = 30
DONORS = 300


class Parts(NamedTuple):
    example: Example
    subject: str
    #: The question, cut at its question word.
    before: str
    asks: str
    after: str


def _parts(example: Example) -> Parts | None:
    opening, question = OPENING.match(example["context"]), example["question"].rstrip("？?。 呢")
    if example["kind"] != "span" or not opening or len(asks := ASKS.findall(question)) != 1:
        return None
    before, word, after = question.partition(asks[0])
    named = opening[1] in before or opening[1] in after
    return Parts(example, opening[1], before, word, after) if named else None


def distract(examples: Sequence[Example], seed: int = 0) -> list[Example]:
    """The examples that can be given a distractor, each with it at the end of its passage.

    A question must name its passage's subject, and ask with one question word.
    """
    usable = [parts for parts in map(_parts, examples) if parts]
    alike = defaultdict(list)
    for parts in sorted(usable, key=lambda each: each.example["id"]):
        if len(parts.example["answers"][0]["text"]) <= LONGEST_ANSWER:
            alike[parts.asks].append(parts)
    made: list[Example] = []
    for parts in usable:
        luck, others = random.Random(f"{seed} {parts.example['id']}"), alike[parts.asks]
        donors = luck.sample(others, min(DONORS, len(others)))
        donors.sort(key=partial(_likeness, parts), reverse=True)
        if sentence := next(filter(None, (_statement(parts, each) for each in donors)), None):
            made.append({**parts.example, "context": parts.example["context"] + sentence})
    return made


def _likeness(one: Parts, other: Parts) -> int:
    """The characters shared on both sides of the question word, which hint at the answer's type."""
    sides = ((one.before[::-1], other.before[::-1]), (f"{one.after}?", f"{other.after}?"))
    return sum(len(commonprefix(side)) for side in sides)  # noqa: RUF071 (they are not paths)


def _statement(parts: Parts, donor: Parts) -> str | None:
    """None where the sentence could be true of this passage, or could earn part of its marks."""
    example, answer = parts.example, donor.example["answers"][0]["text"].rstrip("。")
    before, after = (
        side.replace(parts.subject, donor.subject) for side in (parts.before, parts.after)
    )
    sentence = f"{before}{answer}{after}。"
    golds = [each["text"] for each in example["answers"]]
    if (
        any(text in example["context"] for text in (donor.subject, answer))
        or any(text in sentence for text in (parts.subject, *golds))
        or any(len(set(gold) & set(answer)) > len(set(gold)) / 2 for gold in golds)
    ):
        return None
    return sentence
