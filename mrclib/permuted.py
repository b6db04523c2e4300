"""PERT's pre-training task in miniature: shuffle a few tokens, and point to where each belongs."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd
import torch
import transformers
from torch import Tensor, nn
from torch.nn import functional

from mrclib.models.encoder import sinusoids
from mrclib.training import schedule

LENGTH, SHUFFLED, WIDTH, BATCH = 8, 3, 64, 128


def phrases(passages: Sequence[str]) -> list[str]:
    """Every run of `LENGTH` characters in the passages that has no full stop."""
    found = (re.findall(f"(?=([^。]{{{LENGTH}}}))", each) for each in dict.fromkeys(passages))
    return [phrase for each in found for phrase in each]


def permute(rng: np.random.Generator) -> tuple[Tensor, Tensor]:
    """Where the token at each place comes from, and the places that were shuffled."""
    begin = int(rng.integers(1, LENGTH - SHUFFLED))
    places = torch.arange(begin, begin + SHUFFLED)
    origin = torch.arange(LENGTH)
    origin[places] = places[rng.permutation(SHUFFLED).tolist()]
    return origin, places


class Pointer(nn.Module):
    """A small BERT over characters. Its output is a place in the input, not a word."""

    def __init__(self, texts: Sequence[str]) -> None:
        super().__init__()
        self.ids = {letter: i for i, letter in enumerate(sorted(set("".join(texts))), 1)}
        shape = transformers.BertConfig(
            vocab_size=len(self.ids) + 1,
            hidden_size=WIDTH,
            num_hidden_layers=2,
            num_attention_heads=4,
            intermediate_size=2 * WIDTH,
            max_position_embeddings=LENGTH,
            hidden_dropout_prob=0.0,
            attention_probs_dropout_prob=0.0,
            initializer_range=0.1,
        )
        self.encoder = transformers.BertModel(shape, add_pooling_layer=False)
        self.encoder.embeddings.position_embeddings.weight.data = 0.2 * sinusoids(LENGTH, WIDTH, 20)
        self.query = nn.Linear(WIDTH, WIDTH)

    def forward(self, texts: Sequence[str], origins: Tensor) -> Tensor:
        """[texts, places, places]: how likely each token is to belong at each place."""
        ids = torch.tensor([[self.ids.get(letter, 0) for letter in text] for text in texts])
        hidden = self.encoder(ids.gather(1, origins)).last_hidden_state
        return self.query(hidden) @ hidden.mT / WIDTH**0.5

    def attempt(self, texts: Sequence[str], rng: np.random.Generator) -> tuple[Tensor, Tensor]:
        """The loss on freshly shuffled texts, and the share of shuffled tokens put back right."""
        origins, places = map(torch.stack, zip(*(permute(rng) for _ in texts), strict=True))
        scores = self(texts, origins).take_along_dim(places[..., None], 1).flatten(0, 1)
        gold = origins.gather(1, places).flatten()
        return functional.cross_entropy(scores, gold), (scores.argmax(1) == gold).float().mean()


def pretrain(
    texts: Sequence[str], unseen: Sequence[str], steps: int
) -> tuple[Pointer, pd.DataFrame]:
    """A trained pointer, and its learning curve on texts that it trains on and that it does not."""
    torch.manual_seed(0)
    model, rng, lines = Pointer(texts), np.random.default_rng(0), []
    optimizer = torch.optim.AdamW(model.parameters(), weight_decay=0.1, fused=True)
    for step in range(steps + 1):
        if step % max(1, steps // 10) == 0:
            for name, pool in (("training text", texts), ("unseen text", unseen)):
                some = pool[:: len(pool) // 1000 + 1]
                with torch.no_grad():
                    _, right = model.attempt(some, np.random.default_rng(1))
                lines.append((step, name, right.item()))
        drawn = rng.integers(len(texts), size=BATCH).tolist()
        loss, _ = model.attempt([texts[i] for i in drawn], rng)
        optimizer.param_groups[0]["lr"] = 3e-3 * schedule(step, steps, 0.1)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    curve = pd.DataFrame(lines, columns=["step", "text", "right"])
    return model.eval(), curve.assign(chance=1 / SHUFFLED)
