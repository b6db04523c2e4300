"""The PERT paper's layers between the encoder and the head.

A layer is built from `(width, config)` and maps hidden states [windows, tokens, width] and their
mask [windows, tokens] to new states of the same shape. Padding never reaches a real token.
"""

import math

import torch
from torch import Tensor, nn

from mrclib.config import Config

HEADS = 12


class BareAttention(nn.Module):
    """Multi-head self-attention exactly as in Eqs. 1 to 3, with no residual connection."""

    def __init__(self, width: int, config: Config) -> None:
        super().__init__()
        self.heads = math.gcd(HEADS, width)
        self.project = nn.Linear(width, 3 * width)
        self.output = nn.Linear(width, width)

    def weights(self, hidden: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        """softmax(Q K^T / sqrt(d)) as [windows, heads, tokens, tokens], and V."""
        parts = self.project(hidden).unflatten(-1, (3, self.heads, -1))
        query, key, value = parts.permute(2, 0, 3, 1, 4)  # [windows, heads, tokens, size]
        scores = query / math.sqrt(query.shape[-1]) @ key.mT
        return scores.masked_fill(~mask[:, None, None], -math.inf).softmax(-1), value

    def forward(self, hidden: Tensor, mask: Tensor) -> Tensor:
        weights, value = self.weights(hidden, mask)
        return self.output((weights @ value).transpose(1, 2).flatten(2))


class SelfAttention(BareAttention):
    """The same attention as in a Transformer block: added to its input, then normalised."""

    def __init__(self, width: int, config: Config) -> None:
        super().__init__(width, config)
        self.dropout = nn.Dropout(config.dropout)
        self.norm = nn.LayerNorm(width)
        # The block starts by adding nothing, so it does not scramble the pretrained states.
        nn.init.zeros_(self.output.weight)
        nn.init.zeros_(self.output.bias)

    def forward(self, hidden: Tensor, mask: Tensor) -> Tensor:
        return self.norm(hidden + self.dropout(super().forward(hidden, mask)))


def recur(gru: nn.GRU, hidden: Tensor) -> Tensor:
    # cuDNN gives no gradient in evaluation mode, and an attack on a trained reader needs one.
    return gru.train(torch.is_grad_enabled())(hidden.float())[0]


class GRU(nn.Module):
    """A left-to-right GRU (Eqs. 4 to 7). Padding comes last, so no real token sees it."""

    def __init__(self, width: int, config: Config) -> None:
        super().__init__()
        self.gru = nn.GRU(width, width, batch_first=True)

    def forward(self, hidden: Tensor, mask: Tensor) -> Tensor:
        return recur(self.gru, hidden)


class BiGRU(nn.Module):
    """Two GRUs of half the width, one in each direction, side by side (Eqs. 8 to 10)."""

    def __init__(self, width: int, config: Config) -> None:
        super().__init__()
        self.forwards = nn.GRU(width, width // 2, batch_first=True)
        self.backwards = nn.GRU(width, width // 2, batch_first=True)

    def forward(self, hidden: Tensor, mask: Tensor) -> Tensor:
        # Reversing only the real tokens keeps the padding last in both directions.
        position = torch.arange(mask.shape[1], device=mask.device)
        mirror = torch.where(mask, mask.sum(1, keepdim=True) - 1 - position, position)[..., None]
        left = recur(self.forwards, hidden)
        right = recur(self.backwards, hidden.take_along_dim(mirror, 1)).take_along_dim(mirror, 1)
        return torch.cat([left, right], dim=-1)
