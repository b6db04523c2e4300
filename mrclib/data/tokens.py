"""Text to token ids, keeping each token's place in the text."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from tokenizers import Tokenizer, normalizers

from mrclib.data.examples import Example, Kind

Ints = NDArray[np.int32]

TEXTS_AT_ONCE = 1024  # The tokenizer's own records are large, so few are alive at a time.


@dataclass(frozen=True, slots=True)
class Tokens:
    ids: Ints  # [tokens]
    offsets: Ints  # [tokens, 2]: the characters that each token covers


@dataclass(frozen=True, slots=True)
class Item:
    """A tokenised example. `answer` is its first and last passage token, where it has a span."""

    question: Ints
    passage: Tokens
    kind: Kind | None
    answer: tuple[int, int] | None


class Vocabulary:
    """An encoder's tokenizer, set up so that nothing in a text is dropped or misread."""

    def __init__(self, tokenizer: Tokenizer) -> None:
        self.tokenizer = tokenizer
        tokenizer.no_truncation()
        tokenizer.no_padding()
        tokenizer.encode_special_tokens = True  # A literal "[SEP]" in a passage is just text.
        # bert-base-chinese has no capitals in its vocabulary, yet ships with lower-casing off.
        cased = isinstance(tokenizer.normalizer, normalizers.BertNormalizer)
        if cased and tokenizer.token_to_id("A") is None:
            tokenizer.normalizer.lowercase = True

        # Read the special tokens and segment ids off a sample pair: each family has its own.
        pair = tokenizer.encode("a", "b")
        question, passage = (
            [i for i, part in enumerate(pair.sequence_ids) if part == which] for which in (0, 1)
        )
        self.opening = pair.ids[: question[0]]
        self.middle = pair.ids[question[-1] + 1 : passage[0]]
        self.closing = pair.ids[passage[-1] + 1 :]
        self.passage_segment = pair.type_ids[passage[0]]
        self.yes_no = [self.tokenize([word])[0].ids[0] for word in ("yes", "no")]

    def tokenize(self, texts: Sequence[str]) -> list[Tokens]:
        # Half of an emoji, as left by a careless cut, becomes one "?": the tokenizer refuses it.
        texts = [text.encode("utf-8", "replace").decode() for text in texts]
        return [
            Tokens(np.array(each.ids, np.int32), np.array(each.offsets, np.int32).reshape(-1, 2))
            for at in range(0, len(texts), TEXTS_AT_ONCE)
            for each in self.tokenizer.encode_batch(
                texts[at : at + TEXTS_AT_ONCE], add_special_tokens=False
            )
        ]

    def encode(self, examples: Sequence[Example]) -> list[Item]:
        """Tokenise examples, each passage once however many questions it has."""
        contexts = list(dict.fromkeys(example["context"] for example in examples))
        passages = dict(zip(contexts, self.tokenize(contexts), strict=True))
        questions = self.tokenize([example["question"] for example in examples])
        items = []
        for example, question in zip(examples, questions, strict=True):
            passage = passages[example["context"]]
            items.append(Item(question.ids, passage, example["kind"], locate(example, passage)))
        return items


def locate(example: Example, passage: Tokens) -> tuple[int, int] | None:
    """The first and last token of the first answer that is found in the passage."""
    for answer in example["answers"] if example["kind"] == "span" else ():
        if (start := answer["start"]) is not None:
            first = int(passage.offsets[:, 1].searchsorted(start, "right"))
            last = int(passage.offsets[:, 0].searchsorted(start + len(answer["text"]))) - 1
            if first <= last:
                return first, last
    return None
