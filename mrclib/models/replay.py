"""The fast path on a card: a training pass is recorded once as a CUDA graph, and then replayed.

Python takes longer to ask for a pass's thousands of operations than a modern card takes to do
them. A graph asks for them all at once, but only at fixed shapes, so batches are filled out to
one of a few sizes. Nothing here changes what a model computes.
"""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor, nn
from torch.autograd.graph import get_gradient_edge
from torch.nn import functional
from transformers import PreTrainedModel

from mrclib import hardware
from mrclib.data.windows import Batch
from mrclib.models import fastpath

SIZES = 48  # At most this many token counts, which adds about 1% of filling to a full batch.
TOKENS_WORTH_COMPILING = 10_000_000

#: Adds a batch's gradients, times a share, to the weights' own, and returns its loss.
Pass = Callable[[Batch, float], Tensor]


def filled(batch: Batch, width: int, tokens: int) -> Batch:
    """The same windows, padded to `width`, with some padding counted among `tokens` real ones.

    That filling attends only to itself, and ends where `mask` hides it from every later layer.
    """
    windows, old = batch.mask.shape
    names = ("ids", "segments", "mask", "passage")
    wide = {name: functional.pad(getattr(batch, name), (0, width - old)) for name in names}
    real_first = (~wide["mask"]).flatten().argsort(stable=True)
    filling = (len(batch.real) + width * torch.arange(1, windows + 1)).clamp(max=tokens)
    return replace(
        batch,
        **wide,  # type: ignore[arg-type]
        labels=batch.labels + (batch.labels >= old) * (width - old),
        real=real_first[:tokens],
        bounds=torch.cat([batch.bounds, filling.int()]),
    )


def speed_up(work: Pass, model: nn.Module, perturber: object, width: int, tokens: int) -> Pass:
    """`work` for batches that are still on the host, in a job of about `tokens` tokens."""
    device = hardware.device()
    encoders = [each for each in model.modules() if isinstance(each, PreTrainedModel)]
    # A replay skips Python, so it would freeze whatever a student's own part decides there.
    homes = {type(part).__module__.partition(".")[0] for part in (perturber, *model.modules())}
    if (
        fastpath.has_flash(device)
        and homes <= {"mrclib", "torch", "transformers"}
        and {each.config.model_type in fastpath.FAMILIES for each in encoders} == {True}
        and not any(
            in_a_live_graph(weight) for weight in model.parameters() if weight.requires_grad
        )
    ):
        return Replay(work, model, width, encoders if tokens >= TOKENS_WORTH_COMPILING else [])
    return lambda batch, share: work(batch.to(device), share)


def in_a_live_graph(weight: Tensor) -> bool:
    """Whether some tensor made from `weight`, such as a loss left in a notebook, still exists.

    It ties the weight's gradient to another CUDA stream, which would make a recording fail.
    """

    def notes() -> Any:  # They die with the weight's node, which lives only while it is held.
        return get_gradient_edge(weight).node.metadata

    notes()["seen"] = True
    return "seen" in notes()


class Replay:
    def __init__(
        self, work: Pass, model: nn.Module, width: int, to_compile: list[PreTrainedModel]
    ) -> None:
        self.work, self.width, self.to_compile = work, width, to_compile
        # A graph reads and writes fixed addresses, so the gradients keep theirs.
        self.gradients = {w: torch.zeros_like(w) for w in model.parameters() if w.requires_grad}
        self.graphs: dict[tuple[int, float, int], tuple[torch.cuda.CUDAGraph, Batch, Tensor]] = {}
        self.memory = torch.cuda.graph_pool_handle()

    def __call__(self, batch: Batch, share: float) -> Tensor:
        if cleared := [weight for weight in self.gradients if weight.grad is None]:
            torch._foreach_zero_([self.gradients[weight] for weight in cleared])
            for weight in cleared:
                weight.grad = self.gradients[weight]
        windows = len(batch.lengths)
        most = windows * self.width
        if (windows, share, most) not in self.graphs:
            # The first pass runs as usual, to set up the libraries. The largest size is recorded
            # first, so that the others fit in its memory.
            largest = filled(batch, self.width, most).to(hardware.device())
            with _compiled(self.to_compile):
                loss = self.work(largest, share)
            self._record(largest, share)
            return loss
        step = 64 * math.ceil(most / SIZES / 64)
        tokens = min(most, step * math.ceil(len(batch.real) / step))
        batch = filled(batch, self.width, tokens).to(hardware.device())
        if (windows, share, tokens) not in self.graphs:
            self._record(batch, share)
        graph, inputs, loss = self.graphs[windows, share, tokens]
        for name, value in vars(batch).items():
            if isinstance(value, Tensor):
                getattr(inputs, name).copy_(value)
        graph.replay()
        return loss.clone()

    def _record(self, batch: Batch, share: float) -> None:
        graph = torch.cuda.CUDAGraph()
        with (
            _compiled(self.to_compile),
            torch.compiler.set_stance("eager_on_recompile"),  # Compiling cannot be recorded.
            torch.cuda.graph(graph, self.memory, capture_error_mode="thread_local"),
        ):
            loss = self.work(batch, share)
        self.graphs[len(batch.lengths), share, len(batch.real)] = graph, batch, loss


@contextmanager
def _compiled(encoders: list[PreTrainedModel]) -> Iterator[None]:
    """Fuse each block's small operations. The blocks share their code, so it is compiled once."""
    lists = (next(m for m in each.modules() if isinstance(m, nn.ModuleList)) for each in encoders)
    blocks = [block for each in lists for block in each]
    for block in blocks:
        block.forward = torch.compile(block.forward, dynamic=True)
    try:
        # Without Triton or a C compiler, as on Windows, the blocks then run as they are.
        with torch._dynamo.config.patch(suppress_errors=True):
            yield
    finally:
        for block in blocks:
            del block.forward
