"""QANet (Yu et al., ICLR 2018): convolutions and self-attention, with no pretraining."""

import json
import math
from pathlib import Path
from typing import Self

import torch
from torch import Tensor, nn
from torch.nn import functional

from mrclib import hardware, registry
from mrclib.config import Config
from mrclib.data.tokens import Vocabulary
from mrclib.data.vectors import read_vectors
from mrclib.data.windows import Batch
from mrclib.models.encoder import load_vocabulary, sinusoids
from mrclib.models.heads import IMPOSSIBLE
from mrclib.models.model import ModelWithHead

WIDTH, HEADS = 128, 8


class Block(nn.Module):
    """Separable convolutions, self-attention and a feed-forward layer, each added to its input."""

    def __init__(self, convolutions: int, kernel: int, config: Config) -> None:
        super().__init__()
        self.along = nn.ModuleList(
            nn.Conv2d(WIDTH, WIDTH, (1, kernel), padding="same", groups=WIDTH)
            for _ in range(convolutions)
        )
        self.across = nn.ModuleList(nn.Linear(WIDTH, WIDTH) for _ in range(convolutions))
        self.norms = nn.ModuleList(nn.LayerNorm(WIDTH) for _ in range(convolutions))
        self.dropout = nn.Dropout(config.dropout)
        self.attend_and_feed = nn.TransformerEncoderLayer(
            WIDTH, HEADS, WIDTH, config.dropout, batch_first=True, norm_first=True
        )

    def forward(self, hidden: Tensor, mask: Tensor) -> Tensor:
        for norm, along, across in zip(self.norms, self.along, self.across, strict=True):
            # As a picture one pixel high, which torch convolves without reordering its memory.
            picture = (norm(hidden) * mask[..., None])[:, None].permute(0, 3, 1, 2)
            hidden = hidden + self.dropout(across(along(picture)[:, :, 0].mT).relu())
        return self.attend_and_feed(hidden, src_key_padding_mask=~mask)


class ContextQuery(nn.Module):
    """Attention from the passage to the question and back, by a trilinear similarity."""

    def __init__(self) -> None:
        super().__init__()
        self.each_alone = nn.Linear(WIDTH, 2)
        # It starts as a dot product, so a word that is in both texts is matched from the first.
        self.together = nn.Parameter(torch.full([WIDTH], 1 / math.sqrt(WIDTH)))
        self.output = nn.Linear(4 * WIDTH, WIDTH)

    def forward(
        self, passage: Tensor, question: Tensor, in_passage: Tensor, asked: Tensor
    ) -> Tensor:
        product = passage * self.together @ question.mT  # [windows, passage, question]
        down, across = self.each_alone(passage)[..., :1], self.each_alone(question)[..., 1:]
        similar = product + down + across.mT
        there = similar.masked_fill(~asked[:, None], IMPOSSIBLE).softmax(2)
        back = similar.masked_fill(~in_passage[..., None], IMPOSSIBLE).softmax(1)
        near, round_trip = there @ question, there @ (back.mT @ passage)
        return self.output(torch.cat([passage, near, passage * near, passage * round_trip], -1))


class QANet(ModelWithHead):
    def __init__(self, tokens: int, embedding_size: int, config: Config) -> None:
        super().__init__()
        self.config, self.embedding_size = config, embedding_size
        self.words = nn.Embedding(tokens, embedding_size)
        self.narrow = nn.Linear(embedding_size, WIDTH)
        self.highway = nn.ModuleList(nn.Linear(WIDTH, 2 * WIDTH) for _ in range(2))
        self.read = Block(4, 7, config)
        self.meet = ContextQuery()
        self.blocks = nn.ModuleList(Block(2, 5, config) for _ in range(config.blocks))
        self.norm = nn.LayerNorm(WIDTH)
        self.head = registry.lookup("head", config.head)(3 * WIDTH, config)
        self.needs_markers = self.head.needs_markers

    @classmethod
    def new(cls, config: Config) -> tuple[Self, Vocabulary]:
        """It borrows the tokenizer of `config.encoder`, and none of its weights."""
        vocabulary = load_vocabulary(config)
        tokens = vocabulary.tokenizer.get_vocab()
        known = read_vectors(Path(config.vectors), tokens) if config.vectors else {}
        size = len(next(iter(known.values()))) if known else WIDTH
        model = cls(max(tokens.values()) + 1, size, config)
        for token, vector in known.items():
            model.words.weight.data[token] = functional.layer_norm(torch.from_numpy(vector), [size])
        return model, vocabulary

    @classmethod
    def blank(cls, folder: Path, config: Config) -> Self:
        shape = json.loads((folder / "config.json").read_bytes())
        return cls(shape["tokens"], shape["embedding_size"], config)

    def architecture(self) -> str:
        return json.dumps({"tokens": len(self.words.weight), "embedding_size": self.embedding_size})

    def states(self, batch: Batch, delta: Tensor | None = None) -> Tensor:
        """The three passes through the stack of blocks, side by side."""
        # A window is one row, so masks keep its two texts apart. What comes before the question
        # goes with the passage, as the head points there for "no answer", yes and no.
        passage, question = batch.passage | batch.opening, batch.question
        with hardware.autocast(self.config.precision):
            words = self.words(batch.ids) if delta is None else self.words(batch.ids) + delta
            hidden = self.narrow(functional.dropout(words, self.config.dropout, self.training))
            for layer in self.highway:
                gate, change = layer(hidden).chunk(2, -1)
                hidden = torch.lerp(hidden, change.relu(), gate.sigmoid())
            places = sinusoids(batch.ids.shape[1], WIDTH).to(hidden)
            texts = [self.read(hidden + places / 4, mask) for mask in (passage, question)]
            hidden, passes = self.meet(*texts, passage, question), []
            for _ in range(3):
                hidden = hidden + places / 4
                for block in self.blocks:
                    hidden = block(hidden, passage)
                passes.append(self.norm(hidden.float()))
        return torch.cat(passes, -1)
