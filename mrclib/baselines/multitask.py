"""The fusion paper's two rivals in its Table 3: three losses, and a pipeline of two models.

Both learn apart what kind of answer a window holds, and where its span lies.
"""

import copy

import torch
from torch import Tensor, nn
from torch.nn import functional

from mrclib.config import Config
from mrclib.data.windows import NONE, Batch
from mrclib.models.encoder import Encoder
from mrclib.models.heads import IMPOSSIBLE, FusionHead, Head, fuse, new_linear
from mrclib.models.model import EncoderModel

NO_ANSWER, SPAN, YES, NO = range(4)


def gold_kinds(batch: Batch) -> Tensor:
    """[windows]. A window that holds either end of the answer counts as holding a span."""
    last = batch.labels.amax(1)
    return (last != NONE) * (SPAN + (last - batch.ids.shape[1] + 1).clamp(min=0))


def locate(tokens: Tensor, batch: Batch) -> Tensor:
    """The log-probability of each passage token as the start and the end, given a span."""
    return tokens.masked_fill(~batch.passage[..., None], IMPOSSIBLE).log_softmax(1)


def span_loss(places: Tensor, batch: Batch) -> Tensor:
    """Only an end that lies in the window has anything to teach."""
    inside = (batch.labels != NONE) & (batch.labels < batch.ids.shape[1])
    return -(places.gather(1, (batch.labels * inside)[:, None])[:, 0] * inside).sum() / len(places)


def combine(kinds: Tensor, places: Tensor, batch: Batch) -> Tensor:
    """p(kind) p(token | span), laid out as the fused vector so that one decoder serves all."""
    kinds = kinds[..., None]  # [windows, 4, 1]
    return fuse(kinds[:, :SPAN], kinds[:, SPAN:YES] + places, kinds[:, YES:], batch)


class ThreeLosses(FusionHead):
    """The same three modules as the fused head, each with a softmax and a loss of its own."""

    def __init__(self, width: int, config: Config) -> None:
        super().__init__(width, config)
        self.yes_no = nn.Linear(width, 3)  # Alone, it must also be able to say "neither".
        self.weights = config.loss_weights

    def tasks(self, hidden: Tensor, batch: Batch) -> tuple[Tensor, Tensor, Tensor]:
        polar = self.yes_no(self.pool(hidden, batch.mask)).log_softmax(1)  # [span, yes, no]
        return locate(self.span(hidden), batch), self.unanswerable(hidden[:, 0]), polar

    def forward(self, hidden: Tensor, batch: Batch) -> Tensor:
        places, none, polar = self.tasks(hidden, batch)
        kinds = torch.cat([functional.logsigmoid(none), functional.logsigmoid(-none) + polar], 1)
        return combine(kinds, places, batch)

    def loss(self, hidden: Tensor, batch: Batch) -> Tensor:
        places, none, polar = self.tasks(hidden, batch)
        gold = gold_kinds(batch)
        losses = (
            span_loss(places, batch),
            functional.binary_cross_entropy_with_logits(none[:, 0], (gold == NO_ANSWER).float()),
            # "No answer" becomes -1, of which this module is taught nothing.
            functional.nll_loss(polar, gold - SPAN, ignore_index=-1, reduction="sum") / len(gold),
        )
        return torch.stack([w * each for w, each in zip(self.weights, losses, strict=True)]).sum()


class Locator(Head):
    def __init__(self, width: int, config: Config) -> None:
        super().__init__(width, config)
        self.span = new_linear(width, 2, config)

    def forward(self, hidden: Tensor, batch: Batch) -> Tensor:
        return locate(self.span(hidden), batch)

    def loss(self, hidden: Tensor, batch: Batch) -> Tensor:
        return span_loss(self(hidden, batch), batch)


class Classifier(Head):
    def __init__(self, width: int, config: Config) -> None:
        super().__init__(width, config)
        self.kind = new_linear(width, 4, config)

    def forward(self, hidden: Tensor, batch: Batch) -> Tensor:
        return self.kind(hidden[:, 0]).log_softmax(1)

    def loss(self, hidden: Tensor, batch: Batch) -> Tensor:
        return functional.nll_loss(self(hidden, batch), gold_kinds(batch))


class Pipeline(EncoderModel):
    """A span model and a classifier. They see the same batches, and share no weight."""

    def __init__(self, encoder: Encoder, config: Config) -> None:
        super().__init__(encoder, config, Locator)
        self.classifier = EncoderModel(copy.deepcopy(encoder), config, Classifier)

    def loss(self, batch: Batch, delta: Tensor | None = None) -> Tensor:
        return super().loss(batch, delta) + self.classifier.loss(batch, delta)

    def scores(self, batch: Batch, delta: Tensor | None = None) -> Tensor:
        return combine(self.classifier.scores(batch, delta), super().scores(batch, delta), batch)

    def rate(self, name: str) -> float:
        return super().rate(name.removeprefix("classifier."))
