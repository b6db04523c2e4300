"""The one training loop."""

import time
from collections.abc import Sequence
from functools import partial

import numpy as np
import torch
from accelerate.utils import reduce
from torch import Tensor

from mrclib import hardware, registry
from mrclib.adversarial import Objective, Perturber
from mrclib.calibration import balance_yes_no
from mrclib.checkpoint import Checkpoint, History
from mrclib.config import Config
from mrclib.data.examples import Example
from mrclib.data.sampling import Sampler
from mrclib.data.windows import Batch, Cutter, Window
from mrclib.errors import Diverged
from mrclib.models import replay
from mrclib.models.model import Model
from mrclib.progress import progress
from mrclib.reader import Reader

MAX_GRADIENT_NORM = 1.0


def make_optimizer(model: Model, config: Config) -> torch.optim.AdamW:
    """AdamW, with a rate for each depth and no decay on biases and norms."""
    groups: dict[tuple[float, float], list[Tensor]] = {}
    for name, weight in model.named_parameters():
        if weight.requires_grad:
            decay = config.weight_decay if weight.ndim > 1 else 0.0
            groups.setdefault((config.learning_rate * model.rate(name), decay), []).append(weight)
    return torch.optim.AdamW(
        [{"params": each, "peak": peak, "weight_decay": d} for (peak, d), each in groups.items()],
        fused=True,
    )


def schedule(step: int, steps: int, warmup: float) -> float:
    """The share of the peak learning rate: a straight line up, then one down to zero."""
    rise = max(1, round(warmup * steps))
    return min((step + 1) / rise, (steps - step) / (steps - rise + 1))


def objective(model: Model, batch: Batch) -> Objective:
    shape = (*batch.ids.shape, model.embedding_size)
    return Objective(
        partial(model.loss, batch), partial(torch.zeros, shape, device=batch.ids.device)
    )


def backward(
    model: Model, perturber: Perturber, scaler: torch.amp.GradScaler, batch: Batch, share: float
) -> Tensor:
    """Add one micro-batch's share to the weights' gradients, and return its loss."""
    target = objective(model, batch)
    target.scale = lambda loss: scaler.scale(share * loss)
    return perturber.train(target)


class Learner:
    """A model with its optimizer and perturber: everything that one step needs."""

    def __init__(self, model: Model, cutter: Cutter, config: Config, steps: int = 0) -> None:
        self.model, self.cutter, self.config = model, cutter, config
        self.processes = hardware.processes()
        self.optimizer = make_optimizer(model, config)
        self.weights = [each for group in self.optimizer.param_groups for each in group["params"]]
        self.scaler = torch.amp.GradScaler(enabled=hardware.dtype(config.precision) == torch.half)
        self.tokens = 0
        perturber = registry.lookup("perturber", config.adversarial)(config)
        work = partial(backward, model, perturber, self.scaler)
        ahead = steps * config.batch_size * cutter.length
        self.backward = replay.speed_up(work, model, perturber, cutter.length, ahead)

    def gradients(self, windows: Sequence[Window]) -> Tensor:
        """Leave the whole batch's gradient in the weights, and return its loss."""
        rank, processes = self.processes.process_index, self.processes.num_processes
        mine = windows[rank::processes]
        total = torch.zeros((), device=hardware.device())
        for part in range(min(self.config.accumulation, len(mine))):
            micro = mine[part :: self.config.accumulation]
            share = len(micro) / len(windows)
            batch = self.cutter.batch(micro)
            total += share * self.backward(batch, share)
            self.tokens += sum(batch.lengths) * processes
        if processes > 1:
            # One sum at the end, in place of DDP's hooks, which allow no attack passes.
            grads = [torch.zeros_like(w) if w.grad is None else w.grad for w in self.weights]
            flat = torch.cat([each.flatten() for each in (total, *grads)])
            total, *sums = reduce(flat, "sum").split([1, *(g.numel() for g in grads)])
            for weight, summed in zip(self.weights, sums, strict=True):
                weight.grad = summed.view_as(weight)
        return total.reshape(()).clone()

    def step(self, windows: Sequence[Window], rate: float) -> Tensor:
        """One update, at `rate` times the peak learning rate. It never waits for the device."""
        loss = self.gradients(windows)
        self.scaler.unscale_(self.optimizer)
        norm = torch.nn.utils.clip_grad_norm_(self.weights, MAX_GRADIENT_NORM)
        for group in self.optimizer.param_groups:
            group["lr"] = group["peak"] * rate
        self.scaler.step(self.optimizer)
        self.scaler.update()
        self.optimizer.zero_grad()
        # fp16's scaler skips a step that overflowed. Otherwise such a step has ruined the weights.
        return loss if self.scaler.is_enabled() else loss + 0 * norm


def train(
    reader: Reader,
    examples: Sequence[Example],
    config: Config | None = None,
    checkpoint: Checkpoint | None = None,
) -> History:
    """Train `reader` in place, under its own config unless another is given."""
    config = config or reader.config
    cutter = reader.cutter(config.crop or config.window)
    sampler = Sampler(reader.vocabulary.encode(examples), cutter, config)
    learner = Learner(reader.model, cutter, config, sampler.steps)
    history = checkpoint.restore(reader.model, learner.optimizer) if checkpoint else History()
    if history.scaler:
        learner.scaler.load_state_dict(history.scaler)
    learner.tokens, began = history.tokens, time.perf_counter() - history.seconds
    rank, done, steps = learner.processes.process_index, len(history.losses), sampler.steps
    look_every = 1 if hardware.device().type == "cpu" else 50  # Reading a loss stalls a GPU.
    pending: list[Tensor] = []

    reader.model.train()
    for step in progress(range(done, steps), initial=done, total=steps, desc="Training"):
        # Dropout is seeded by the step, so a resumed run needs no random state.
        torch.manual_seed(int(np.random.default_rng([config.seed, 2, step, rank]).integers(2**62)))
        pending.append(learner.step(sampler[step], schedule(step, steps, config.warmup)))
        last = step + 1 == steps
        if len(pending) == look_every or last:
            history.losses += torch.stack(pending).tolist()
            pending.clear()
            history.seconds, history.tokens = time.perf_counter() - began, learner.tokens
            if not np.isfinite(history.losses[-look_every:]).all():
                raise Diverged(
                    f"Training diverged by step {step + 1}: the loss or its gradient is not "
                    "finite. Lower `learning_rate`, or set `precision` to fp32."
                )
            if checkpoint and rank == 0 and (last or checkpoint.due()):
                history.scaler = learner.scaler.state_dict()
                checkpoint.save(reader.model, None if last else learner.optimizer, history)
    reader.model.eval()
    if config.balance_yes_no:
        balance_yes_no(reader, examples)
        history.seconds = time.perf_counter() - began
    return history
