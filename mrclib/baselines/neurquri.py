"""An inspector in the manner of NeurQuRI (Back et al., ICLR 2020).

Each word of a question is a condition that its answer must meet, and one unmet condition makes
the question unanswerable. docs/departures.md says which parts are our own.
"""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from mrclib.config import Config
from mrclib.data.windows import NONE, YES, Batch
from mrclib.models.heads import IMPOSSIBLE, SpanHead, pointing_loss

WIDTH = 128


class Inspector(SpanHead):
    """BERT's span head proposes an answer, and the inspector checks it word by word."""

    def __init__(self, width: int, config: Config) -> None:
        super().__init__(width, config)
        self.narrow = nn.Sequential(nn.Linear(width, WIDTH), nn.LayerNorm(WIDTH))
        self.query = nn.Linear(3 * WIDTH, WIDTH)
        self.judge = nn.Sequential(nn.Linear(3 * WIDTH, WIDTH), nn.GELU(), nn.Linear(WIDTH, 1))

    def satisfaction(self, hidden: Tensor, scores: Tensor, batch: Batch) -> Tensor:
        """[windows, tokens]: the log-odds that each condition is met. Other tokens always are."""
        words, outside = self.narrow(hidden), ~batch.passage
        # The candidate: the states of its start and its end, weighted by their probabilities.
        ends = scores[:, :YES].detach().masked_fill(outside[..., None], IMPOSSIBLE).softmax(1)
        candidate = (ends.mT @ words).flatten(1)[:, None].expand(-1, words.shape[1], -1)
        # Each condition, knowing the candidate, looks for its evidence in the passage.
        looks = self.query(torch.cat([words, candidate], -1)) @ words.mT / math.sqrt(WIDTH)
        evidence = looks.masked_fill(outside[:, None], IMPOSSIBLE).softmax(-1) @ words
        met = self.judge(torch.cat([words, words * evidence, words - evidence], -1))[..., 0]
        question = batch.question
        conditions = question & question.roll(-1, 1)  # Not the `[SEP]`.
        return met.masked_fill(~conditions, -IMPOSSIBLE)

    def inspect(self, hidden: Tensor, batch: Batch) -> tuple[Tensor, Tensor]:
        """The span head's scores, and the log-odds of the condition that is worst met."""
        scores = super().forward(hidden, batch)
        return scores, self.satisfaction(hidden, scores, batch).amin(1)

    def forward(self, hidden: Tensor, batch: Batch) -> Tensor:
        scores, worst = self.inspect(hidden, batch)
        return torch.cat([scores[:, :1] - worst[:, None, None] / 2, scores[:, 1:]], 1)

    def loss(self, hidden: Tensor, batch: Batch) -> Tensor:
        scores, worst = self.inspect(hidden, batch)
        answerable = (batch.labels != NONE).any(1).float()
        inspection = functional.binary_cross_entropy_with_logits(worst, answerable)
        return pointing_loss(scores, batch) + inspection
