"""Windows on a passage, their labels, and batches of them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from mrclib.data.tokens import Ints, Item, Vocabulary

# A window's candidates lie in one vector: [no answer, token 1, ..., token n, yes, no].
NONE, YES, NO = 0, -2, -1


class Window(NamedTuple):
    """A question with the passage tokens from `begin` up to `end`."""

    item: Item
    question: Ints
    begin: int
    end: int


@dataclass(frozen=True)
class Batch:
    """Windows padded to one length, as `[CLS] question [SEP] passage [SEP]`."""

    ids: Tensor  # [windows, tokens]
    segments: Tensor  # [windows, tokens]
    mask: Tensor  # [windows, tokens], true on every real token
    passage: Tensor  # [windows, tokens], true on the passage's tokens
    labels: Tensor  # [windows, 2]: the gold start and end among tokens + 2 candidates
    real: Tensor  # [real tokens]: where `mask` is true, once flattened
    bounds: Tensor  # [windows + 1]: where each window begins and ends among the real tokens
    lengths: list[int]
    passage_starts: list[int]
    markers: int | None  # where the words "yes" and "no" stand in the input, if they do

    @property
    def opening(self) -> Tensor:
        """[tokens], true on what comes before the question: `[CLS]`, and any markers."""
        position = torch.arange(self.ids.shape[1], device=self.ids.device)
        return position < (1 if self.markers is None else self.markers + 2)

    @property
    def question(self) -> Tensor:
        """[windows, tokens], true on the question's tokens and the `[SEP]` that ends them."""
        return self.mask & ~self.opening & (self.passage.cumsum(1) == 0)

    def to(self, device: torch.device) -> "Batch":
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        pin = device.type == "cuda"  # Only a pinned copy lets the host run ahead of the card.
        moved = {
            name: (value.pin_memory() if pin else value).to(device, non_blocking=pin)
            for name, value in values.items()
            if isinstance(value, Tensor)
        }
        return replace(self, **moved)  # type: ignore[arg-type]


@dataclass(frozen=True)
class Cutter:
    """Cuts passages into windows of at most `length` tokens, question included."""

    vocabulary: Vocabulary
    length: int
    overlap: int = 0
    markers: bool = False

    @property
    def _opening(self) -> list[int]:
        return self.vocabulary.opening + (self.vocabulary.yes_no if self.markers else [])

    def fit(self, item: Item) -> tuple[Ints, int]:
        """The question, cut to half a window at most, and the room that it leaves."""
        question = item.question[: self.length // 2]
        special = len(self._opening + self.vocabulary.middle + self.vocabulary.closing)
        return question, self.length - special - len(question)

    def slide(self, item: Item) -> list[Window]:
        """The fewest windows that cover the passage, all of about the same size."""
        question, room = self.fit(item)
        size = len(item.passage.ids)
        if size <= room:
            return [Window(item, question, 0, size)]
        overlap = min(self.overlap, room // 2)
        count = math.ceil((size - overlap) / (room - overlap))
        cuts = [i * (size - overlap) // count for i in range(count + 1)]
        return [Window(item, question, cuts[i], cuts[i + 1] + overlap) for i in range(count)]

    def batch(self, windows: Sequence[Window]) -> Batch:
        words = self.vocabulary
        fronts = [[*self._opening, *each.question.tolist(), *words.middle] for each in windows]
        rows = [
            front + each.item.passage.ids[each.begin : each.end].tolist() + words.closing
            for front, each in zip(fronts, windows, strict=True)
        ]
        lengths, starts = [len(row) for row in rows], [len(front) for front in fronts]
        position = np.arange(max(lengths))
        mask = position < np.array(lengths)[:, None]
        second = mask & (position >= np.array(starts)[:, None])
        ids = np.zeros(mask.shape, np.int64)
        ids[mask] = np.concatenate(rows)
        labels = [label(each, start) for each, start in zip(windows, starts, strict=True)]
        return Batch(
            ids=torch.from_numpy(ids),
            segments=torch.from_numpy(second).long() * words.passage_segment,
            mask=torch.from_numpy(mask),
            passage=torch.from_numpy(
                second & (position < np.array(lengths)[:, None] - len(words.closing))
            ),
            labels=torch.tensor(labels) % (max(lengths) + 2),
            real=torch.from_numpy(np.flatnonzero(mask)),
            bounds=torch.from_numpy(np.cumsum([0, *lengths], dtype=np.int32)),
            lengths=lengths,
            passage_starts=starts,
            markers=len(words.opening) if self.markers else None,
        )


def label(window: Window, passage_start: int) -> tuple[int, int]:
    """The gold start and end in a window.

    Each is labelled on its own, so a window that holds half an answer says where that half's
    boundary is and "not here" for the other. An answer may then be longer than any window.
    """
    item = window.item
    if item.kind in ("yes", "no"):
        return (YES, YES) if item.kind == "yes" else (NO, NO)
    start, end = (
        token - window.begin + passage_start if window.begin <= token < window.end else NONE
        for token in item.answer or (-1, -1)
    )
    return start, end


def resemblance(item: Item) -> NDArray[np.float64]:
    """A running total, along the passage, of the tokens and token pairs shared with the question.

    `total[end] - total[begin]` says how like the question a window is. A match counts for less
    the more often it occurs in the passage.
    """
    passage, question = item.passage.ids.astype(np.int64), item.question.astype(np.int64)
    total = np.zeros(len(passage) + 1)
    pairs = (passage[:-1] << 32 | passage[1:], question[:-1] << 32 | question[1:])
    for grams, wanted in ((passage, question), pairs):
        distinct, which, counts = np.unique(grams, return_inverse=True, return_counts=True)
        total[1 : len(grams) + 1] += (np.isin(distinct, wanted) / counts)[which]
    return total.cumsum()


def promising(windows: list[Window], share: float) -> list[Window]:
    """The windows of one item that are at least `share` as like its question as the best one.

    Adding one to each side keeps them all when the question shares next to nothing with any.
    """
    if not share or len(windows) == 1:
        return windows
    total = resemblance(windows[0].item)
    likeness = [1 + total[window.end] - total[window.begin] for window in windows]
    least = share * max(likeness)
    return [window for window, like in zip(windows, likeness, strict=True) if like >= least]
