"""A training loop's state on disk, so that a killed run goes on where it stopped."""

import logging
import time
from dataclasses import dataclass, field
from pathlib import Path

import torch
from pydantic import TypeAdapter
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file

log = logging.getLogger(__name__)

SECONDS_BETWEEN_SAVES = 60.0


@dataclass
class History:
    """The loss at each step taken so far, and the time and tokens that they took."""

    losses: list[float] = field(default_factory=list)
    seconds: float = 0.0
    tokens: int = 0
    scaler: dict[str, int | float] = field(default_factory=dict)


_HISTORY = TypeAdapter(History)


class Checkpoint:
    """One safetensors file, replaced in a single move: it is either whole or absent."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.saved_at = time.monotonic()

    def due(self) -> bool:
        return time.monotonic() - self.saved_at >= SECONDS_BETWEEN_SAVES

    def save(
        self, model: torch.nn.Module, optimizer: torch.optim.Optimizer | None, history: History
    ) -> None:
        """Without an optimizer, this marks a loop that has finished."""
        tensors = {f"model/{name}": value for name, value in model.state_dict().items()}
        for index, state in (optimizer.state_dict()["state"] if optimizer else {}).items():
            tensors |= {f"{index}/{name}": value for name, value in state.items()}
        self.path.parent.mkdir(parents=True, exist_ok=True)
        partial = self.path.with_suffix(".partial")
        # cuDNN keeps a GRU's weights in one buffer, and safetensors refuses shared memory.
        tensors = {name: value.cpu().contiguous() for name, value in tensors.items()}
        save_file(tensors, partial, {"history": _HISTORY.dump_json(history).decode()})
        partial.replace(self.path)
        self.saved_at = time.monotonic()

    def restore(self, model: torch.nn.Module, optimizer: torch.optim.Optimizer) -> History:
        """Load the saved state, if there is one."""
        self.saved_at = time.monotonic()
        if not self.path.exists():
            return History()
        owners: dict[str, dict[str, torch.Tensor]] = {}
        try:
            with safe_open(self.path, "pt") as saved:
                history = _HISTORY.validate_json(saved.metadata()["history"])
                for key in saved.keys():  # noqa: SIM118 (it is not a dict)
                    owner, name = key.split("/", 1)
                    owners.setdefault(owner, {})[name] = saved.get_tensor(key).clone()
        except SafetensorError:  # A power cut can leave a renamed file without its contents.
            log.warning("%s is damaged, so this stage starts again.", self.path)
            return History()
        model.load_state_dict(owners.pop("model"))
        state = {int(index): tensors for index, tensors in owners.items()}
        optimizer.load_state_dict(optimizer.state_dict() | {"state": state})
        log.info("Resuming %s after step %d.", self.path.stem, len(history.losses))
        return history
