"""Which windows each training step sees: a function of the seed and the step alone."""

import logging
import math
from collections.abc import Sequence

import numpy as np

from mrclib.config import Config
from mrclib.data.tokens import Item
from mrclib.data.windows import Cutter, Window, resemblance
from mrclib.errors import BadInput

log = logging.getLogger(__name__)


def count_steps(config: Config, size: int) -> int:
    """The steps over `size` training windows: the lesser of `steps` and `epochs`, prolonged."""
    by_epochs = config.epochs and math.ceil(config.epochs * size / config.batch_size)
    return math.ceil(config.prolong * min(limit for limit in (config.steps, by_epochs) if limit))


class Sampler:
    """`sampler[step]` is that step's windows: one random crop per question, or sliding windows."""

    def __init__(self, items: Sequence[Item], cutter: Cutter, config: Config) -> None:
        self.cutter, self.config = cutter, config
        # An answer that is not in its passage is left out. It must not become "no answer".
        usable = [item for item in items if item.answer or item.kind in ("yes", "no", "none")]
        if not usable:
            raise BadInput("There is nothing to train on: no question has a usable answer.")
        if len(usable) < len(items):
            log.info(
                "Left out of training: %d questions that have no answer in their passage "
                "to point at.",
                len(items) - len(usable),
            )
        self.sources: Sequence[Item | Window] = (
            usable if config.crop else [window for item in usable for window in cutter.slide(item)]
        )
        self.steps = count_steps(config, len(self.sources))
        self._orders: dict[int, np.ndarray] = {}

    def __getitem__(self, step: int) -> list[Window]:
        size = self.config.batch_size
        rng = np.random.default_rng([self.config.seed, 1, step])
        chosen = (self._source(i) for i in range(step * size, (step + 1) * size))
        return [each if isinstance(each, Window) else self.crop(each, rng) for each in chosen]

    def _source(self, index: int) -> Item | Window:
        epoch, place = divmod(index, len(self.sources))
        if epoch not in self._orders:
            rng = np.random.default_rng([self.config.seed, 0, epoch])
            self._orders = {epoch: rng.permutation(len(self.sources))}
        return self.sources[self._orders[epoch][place]]

    def crop(self, item: Item, rng: np.random.Generator) -> Window:
        """A short window: usually around the answer, sometimes a lookalike without it."""
        question, room = self.cutter.fit(item)
        room = min(room, len(item.passage.ids))
        total = resemblance(item)
        likeness = total[room:] - total[: len(total) - room]  # [possible beginnings]
        begins = np.arange(len(likeness))
        if item.answer is None:  # Nothing marks the evidence, so look where the question points.
            weights = (likeness >= 0.9 * likeness.max()).astype(float)
        else:
            first, last = item.answer
            holds_start, holds_end = ((begins <= t) & (t < begins + room) for t in (first, last))
            whole = holds_start & holds_end
            if rng.random() < self.config.negatives and not whole.all():
                weights = ~whole * (likeness + 0.1) ** 2
            else:
                weights = (whole if whole.any() else holds_start | holds_end).astype(float)
        begin = int(rng.choice(begins, p=weights / weights.sum()))
        return Window(item, question, begin, begin + room)
