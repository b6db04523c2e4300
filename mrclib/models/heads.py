"""Heads: hidden states to a start and an end score for every candidate answer."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from mrclib.config import Config
from mrclib.data.windows import Batch

IMPOSSIBLE = -1e4  # Finite, so that differences between scores stay finite.


def fuse(none: Tensor, tokens: Tensor, yes_no: Tensor, batch: Batch) -> Tensor:
    """Splice scores into [no answer, token 1, ..., token n, yes, no], for the start and the end.

    "No answer" takes the place of `[CLS]`. The question and the padding cannot be pointed at.
    """
    tokens = tokens.masked_fill(~batch.passage[..., None], IMPOSSIBLE)
    parts = (none, tokens[:, 1:], yes_no)
    return torch.cat([part.expand(-1, -1, 2) for part in parts], dim=1)  # [windows, tokens + 2, 2]


def pointing_loss(scores: Tensor, batch: Batch) -> Tensor:
    """Eq. 1 of the fusion paper: -(log p(start) + log p(end)), averaged over the windows."""
    return functional.cross_entropy(scores, batch.labels, reduction="sum") / len(scores)


def new_linear(width: int, outputs: int, config: Config) -> nn.Linear:
    """A linear layer that starts with a faint opinion, or none where `head_spread` is zero."""
    layer = nn.Linear(width, outputs)
    nn.init.zeros_(layer.weight)
    nn.init.zeros_(layer.bias)
    if config.head_spread:
        nn.init.normal_(layer.weight, std=config.head_spread)
    return layer


class Head(nn.Module):
    """The base of every head. `forward(hidden, batch)` returns what `fuse` does."""

    #: Whether yes/no questions need the words "yes" and "no" in the input, to be pointed at.
    needs_markers = False

    def __init__(self, width: int, config: Config) -> None:
        super().__init__()

    def loss(self, hidden: Tensor, batch: Batch) -> Tensor:
        return pointing_loss(self(hidden, batch), batch)


class SpanHead(Head):
    """BERT's own head: one linear layer, which points at `[CLS]` to say "no answer"."""

    needs_markers = True

    def __init__(self, width: int, config: Config) -> None:
        super().__init__(width, config)
        self.span = new_linear(width, 2, config)

    def forward(self, hidden: Tensor, batch: Batch) -> Tensor:
        tokens = self.span(hidden)  # [windows, tokens, 2]
        if batch.markers is None:
            yes_no = torch.full_like(tokens[:, :2], IMPOSSIBLE)
        else:
            yes_no = tokens[:, batch.markers : batch.markers + 2]
        return fuse(tokens[:, :1], tokens, yes_no, batch)


class FusionHead(Head):
    """The fusion paper's head: three task modules whose outputs compete in one softmax."""

    def __init__(self, width: int, config: Config) -> None:
        super().__init__(width, config)
        self.span = new_linear(width, 2, config)
        self.unanswerable = new_linear(width, 1, config)
        # From zero, yes and no would get the same updates, and never learn to differ.
        self.yes_no = nn.Linear(width, 2)
        self.pooling, self.window = config.pooling, config.window

    def pool(self, hidden: Tensor, mask: Tensor) -> Tensor:
        total = (hidden * mask[..., None]).sum(1)  # [windows, width]
        # A constant divisor leaves the sum a sum, since the next layer could absorb it. Without
        # one, each optimiser step would move these scores `window` times as far as the others.
        return total / (self.window if self.pooling == "sum" else mask.sum(1, keepdim=True))

    def forward(self, hidden: Tensor, batch: Batch) -> Tensor:
        none = self.unanswerable(hidden[:, 0])  # [windows, 1]
        yes_no = self.yes_no(self.pool(hidden, batch.mask))  # [windows, 2]
        return fuse(none[..., None], self.span(hidden), yes_no[..., None], batch)
