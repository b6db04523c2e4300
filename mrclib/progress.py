"""Progress with time left: a bar in a terminal, plain lines anywhere else."""

import logging
import sys
from collections.abc import Iterable
from typing import Any

from tqdm import tqdm

log = logging.getLogger(__name__)

SECONDS_BETWEEN_LINES = 20


class _Lines:
    """A stream that logs each redraw of a bar, since logs and papermill cannot redraw."""

    def write(self, text: str) -> None:
        if text.strip():
            log.info(text.strip())

    def flush(self) -> None:
        pass


def progress(iterable: Iterable[Any] | None = None, **options: Any) -> tqdm:
    """A `tqdm` that stays silent for short jobs."""
    if sys.stderr.isatty():
        return tqdm(iterable, delay=2, leave=False, **options)
    return tqdm(
        iterable,
        file=_Lines(),
        bar_format="{desc}: {n_fmt}/{total_fmt}, {remaining} left{postfix}",
        delay=SECONDS_BETWEEN_LINES,
        mininterval=SECONDS_BETWEEN_LINES,
        maxinterval=float("inf"),
        miniters=1,
        leave=False,
        **options,
    )
