"""Runs a stock encoder without its padding. Nothing here changes what a model computes.

A batch's real tokens are laid end to end as one long sequence. Only attention mixes tokens, so
only attention has to be told where each window ends; transformers lets us supply it.
"""

import functools
import itertools
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from transformers import AttentionInterface, PreTrainedModel

from mrclib.data.windows import Batch

FAMILIES = ("bert", "roberta", "xlm-roberta", "albert", "electra", "distilbert")


def enable(encoder: PreTrainedModel) -> bool:
    """Switch an encoder of a known family to the fast path, and say whether it was one."""
    if encoder.config.model_type not in FAMILIES:
        return False
    AttentionInterface.register("unpadded", attend)
    encoder.set_attn_implementation("unpadded")
    encoder.get_submodule("embeddings").register_forward_hook(_narrow)
    for module in list(encoder.modules()):
        for name, child in module.named_children():
            if type(child) is nn.Dropout:
                setattr(module, name, Dropout(child.p).train(child.training))
    return True


def first_position(encoder: PreTrainedModel) -> int:
    """RoBERTa counts positions from one past its padding id."""
    return getattr(getattr(encoder, "embeddings", None), "padding_idx", -1) + 1


def encode(encoder: PreTrainedModel, words: Tensor, batch: Batch) -> Tensor:
    """Hidden states [windows, tokens, width] for word embeddings of the same layout."""
    hidden = encoder(
        inputs_embeds=pack(words, batch)[None],
        token_type_ids=pack(batch.segments, batch)[None],
        position_ids=(batch.real % words.shape[1] + first_position(encoder))[None],
        windows=batch,
    ).last_hidden_state
    return unpack(hidden[0], batch)


def pack(padded: Tensor, batch: Batch) -> Tensor:
    """[windows, tokens, ...] to [real tokens, ...]."""
    return padded.flatten(0, 1).index_select(0, batch.real)


def unpack(flat: Tensor, batch: Batch) -> Tensor:
    """[real tokens, ...] to [windows, tokens, ...], with zeros as padding."""
    padded = flat.new_zeros(batch.mask.numel(), *flat.shape[1:])
    return padded.index_copy_(0, batch.real, flat).unflatten(0, batch.mask.shape)


def attend(
    module: nn.Module,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attention_mask: None,
    *,
    windows: Batch,
    scaling: float,
    dropout: float = 0.0,
    **_: Any,
) -> tuple[Tensor, None]:
    """Attention within each window. `windows` is required: there is no mask to fall back on."""
    flat = [each[0].transpose(0, 1) for each in (query, key, value)]  # [real tokens, heads, size]
    if query.device.type == "cpu":
        kernel = _by_length
    elif query.dtype != torch.float32 and has_flash(query.device):
        kernel = _flash
    else:
        kernel = _padded
    return kernel(flat, windows, scaling, dropout)[None], None


def _by_length(flat: list[Tensor], batch: Batch, scale: float, rate: float) -> Tensor:
    """One product for each run of windows that have the same length."""
    runs = [(len(list(run)), length) for length, run in itertools.groupby(batch.lengths)]
    pieces = zip(*(each.split([n * length for n, length in runs]) for each in flat), strict=True)
    outputs = []
    for run, piece in zip(runs, pieces, strict=True):
        query, key, value = (each.unflatten(0, run).transpose(1, 2) for each in piece)
        if rate or query.dtype == torch.bfloat16:  # torch's fused CPU kernel is slow at both.
            output = drop((query * scale @ key.mT).softmax(-1), rate) @ value
        else:
            output = functional.scaled_dot_product_attention(query, key, value, scale=scale)
        outputs.append(output.transpose(1, 2).flatten(0, 1))
    return torch.cat(outputs) if len(outputs) > 1 else outputs[0]


def has_flash(device: torch.device) -> bool:
    """Whether this is a card of the Ampere generation or newer."""
    return device.type == "cuda" and torch.cuda.get_device_capability(device)[0] >= 8


def _flash(flat: list[Tensor], batch: Batch, scale: float, rate: float) -> Tensor:
    """FlashAttention on windows of any lengths. This is the operator behind torch's
    `varlen_attn`, which does not pass on its dropout."""
    bounds, longest = batch.bounds, batch.mask.shape[1]
    return torch.ops.aten._flash_attention_forward(
        *flat, bounds, bounds, longest, longest, rate, False, False, scale=scale
    )[0]


def _padded(flat: list[Tensor], batch: Batch, scale: float, rate: float) -> Tensor:
    """Padding restored for the attention alone."""
    query, key, value = (unpack(each, batch).transpose(1, 2) for each in flat)
    output = functional.scaled_dot_product_attention(
        query, key, value, batch.mask[:, None, None], dropout_p=rate, scale=scale
    )
    return pack(output.transpose(1, 2), batch)


def _narrow(module: nn.Module, inputs: Any, output: Tensor) -> Tensor:
    """Keep the residual stream in bf16 on a CPU, where autocast would widen it at every sum."""
    narrow = output.device.type == "cpu" and torch.is_autocast_enabled("cpu")
    return output.to(torch.get_autocast_dtype("cpu")) if narrow else output


@functools.lru_cache(maxsize=8)
def _tape(rate: float, size: int, dtype: torch.dtype) -> Tensor:
    kept = torch.rand(size, generator=torch.Generator().manual_seed(0)) >= rate
    return kept.to(dtype) / (1 - rate)


def drop(values: Tensor, rate: float) -> Tensor:
    """Dropout. On a CPU, drawing a mask costs more than the layer that it serves, so each mask
    is read from a random place on a long tape of coin tosses, drawn once."""
    if not rate or values.device.type != "cpu":
        return functional.dropout(values, rate)
    count = values.numel()
    tape = _tape(rate, 2 ** max(22, count.bit_length() + 1), values.dtype)
    place = int(torch.randint(len(tape) - count, ()))
    return values * tape[place : place + count].view(values.shape)


class Dropout(nn.Dropout):
    def forward(self, input: Tensor) -> Tensor:
        return drop(input, self.p) if self.training else input
