"""The papers' models, and the little that the loop and the reader know of any model."""

from abc import ABC, abstractmethod
from pathlib import Path
from typing import Self

import torch
from torch import Tensor, nn

from mrclib import hardware, registry
from mrclib.config import Config
from mrclib.data.tokens import Vocabulary
from mrclib.data.windows import Batch
from mrclib.models.encoder import Encoder, load_pretrained, load_untrained
from mrclib.models.heads import Head


class Model(nn.Module, ABC):
    """A loss to train on, and scores to answer with."""

    #: The width of a perturbation: that of the word embeddings.
    embedding_size: int
    #: Whether yes/no questions need the words "yes" and "no" in the input.
    needs_markers = False

    @abstractmethod
    def loss(self, batch: Batch, delta: Tensor | None = None) -> Tensor:
        """The mean loss over the windows, with `delta` added to the word embeddings."""

    @abstractmethod
    def scores(self, batch: Batch, delta: Tensor | None = None) -> Tensor:
        """Start and end scores [windows, tokens + 2, 2] for [no answer, tokens, yes, no]."""

    def rate(self, name: str) -> float:
        """The multiple of the learning rate at which the parameter `name` trains."""
        return 1.0

    @classmethod
    def new(cls, config: Config) -> tuple[Self, Vocabulary]:
        """A model that is ready to train."""
        raise NotImplementedError

    def architecture(self) -> str:
        """The JSON that a saved reader keeps as config.json."""
        raise NotImplementedError

    @classmethod
    def blank(cls, folder: Path, config: Config) -> Self:
        """The architecture saved in `folder`, waiting for its weights."""
        raise NotImplementedError


class ModelWithHead(Model):
    """A vector for each token, which a head turns into the loss and the scores."""

    head: Head

    @abstractmethod
    def states(self, batch: Batch, delta: Tensor | None = None) -> Tensor:
        """[windows, tokens, width], in fp32, as bf16 would round close scores to a tie."""

    def loss(self, batch: Batch, delta: Tensor | None = None) -> Tensor:
        return self.head.loss(self.states(batch, delta), batch)

    def scores(self, batch: Batch, delta: Tensor | None = None) -> Tensor:
        return self.head(self.states(batch, delta), batch)


class EncoderModel(ModelWithHead):
    """An encoder, the layers that the config names, and a head."""

    def __init__(self, encoder: Encoder, config: Config, head: type | None = None) -> None:
        super().__init__()
        self.config, self.encoder = config, encoder
        self.layers = nn.ModuleList(
            registry.lookup("layer", name)(encoder.width, config) for name in config.layers
        )
        self.head = (head or registry.lookup("head", config.head))(encoder.width, config)
        self.embedding_size = encoder.embedding_size
        self.needs_markers = self.head.needs_markers

    @classmethod
    def new(cls, config: Config) -> tuple[Self, Vocabulary]:
        encoder, vocabulary = load_pretrained(config)
        return cls(encoder, config), vocabulary

    def architecture(self) -> str:
        return self.encoder.model.config.to_json_string()

    @classmethod
    def blank(cls, folder: Path, config: Config) -> Self:
        return cls(load_untrained(folder, config), config)

    def states(self, batch: Batch, delta: Tensor | None = None) -> Tensor:
        with hardware.autocast(self.config.precision):
            hidden = self.encoder(batch, delta)
            for layer in self.layers:
                hidden = layer(hidden, batch.mask)
        return hidden.to(torch.promote_types(hidden.dtype, torch.float32))

    def rate(self, name: str) -> float:
        if not name.startswith("encoder.model."):
            return self.config.new_layer_rate
        depth = self.encoder.depth(name.removeprefix("encoder.model."))
        return self.config.layer_decay ** (self.encoder.model.config.num_hidden_layers - depth)
