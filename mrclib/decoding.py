"""From the scores of several windows to the answers to one question.

Scores from different windows cannot be compared as they are, because each window has its own
softmax. What can be compared is a candidate's margin over its own window's "no answer". Taking
each candidate's best margin gives one fused vector for the whole passage, in which "no answer"
scores zero. So it wins only if it wins in every window, and a span seen twice is counted once.
"""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mrclib.config import Config
from mrclib.data.examples import Kind
from mrclib.data.windows import NO, NONE, YES, Window

Floats = NDArray[np.floating]

UNREAD = -1e4


class Candidate(NamedTuple):
    kind: Kind
    first: int  # For a span, its first and last passage token.
    last: int
    score: float
    confidence: float


class Evidence:
    """The fused vector of a whole passage, filled in one window at a time."""

    def __init__(self, tokens: int) -> None:
        self.margins = np.full((1 + tokens + 2, 2), UNREAD)  # [no answer, tokens, yes, no]
        self.margins[NONE] = 0.0

    def add(self, window: Window, passage_start: int, scores: Floats) -> None:
        """Take in one window's scores [tokens + 2, 2]."""
        margins = scores - scores[NONE]
        here = margins[passage_start : passage_start + window.end - window.begin]
        seen = self.margins[1 + window.begin : 1 + window.end]
        np.maximum(seen, here, out=seen)
        np.maximum(self.margins[YES:], margins[YES:], out=self.margins[YES:])

    def best(self, kinds: Collection[Kind], config: Config, top_k: int = 1) -> list[Candidate]:
        """The four-way decision of the fusion paper's Eq. 2, best first.

        A confidence is a softmax over every span, yes, no and "no answer". The last stays in the
        sum even where it may not be given, so that a question off the topic gets a low one.
        """
        # A span scores start[k] + end[l] - penalty * (l - k), which splits into a term for each
        # end. A running maximum then covers all k <= l at once, and no length need be ruled out.
        slope = config.length_penalty * np.arange(len(self.margins) - 3)
        start, end = self.margins[1:YES, 0] + slope, self.margins[1:YES, 1] - slope
        ending_at = np.maximum.accumulate(start) + end

        found: list[tuple[Kind, int, int, float]] = [("none", NONE, NONE, config.null_bias)]
        if "yes" in kinds:
            found.append(("yes", YES, YES, self.margins[YES].sum()))
        if "no" in kinds:
            found.append(("no", NO, NO, self.margins[NO].sum()))
        spans = np.logaddexp.accumulate(start) + end
        total = np.logaddexp.reduce([*(each[3] for each in found), *spans])
        for last in np.argsort(-ending_at, kind="stable")[:top_k].tolist():
            for first in np.argsort(-start[: last + 1], kind="stable")[:top_k].tolist():
                found.append(("span", first, last, start[first] + end[last]))

        allowed = [each for each in found if each[0] in kinds] or found[:1]
        ranked = sorted(allowed, key=lambda each: -each[3])[:top_k]
        if config.confidence == "sum":
            return [Candidate(*each, self._literal_sum(*each[:3])) for each in ranked]
        return [Candidate(*each, min(1.0, float(np.exp(each[3] - total)))) for each in ranked]

    def _literal_sum(self, kind: Kind, first: int, last: int) -> float:
        """p(start) + p(end), which is the paper's wording and runs from 0 to 2."""
        probability = np.exp(self.margins - np.logaddexp.reduce(self.margins, axis=0))
        shift = kind == "span"
        return float(probability[first + shift, 0] + probability[last + shift, 1])
