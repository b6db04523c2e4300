"""A thin library under a study of machine reading comprehension.

The names here are imported when first used, so that scoring a file does not load torch.
"""

import importlib
import logging
import sys
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from mrclib.answer import Answer
    from mrclib.config import Config
    from mrclib.data.loading import load
    from mrclib.reader import Reader
    from mrclib.registry import register
    from mrclib.study.runs import run
    from mrclib.study.study import Study

__all__ = ["Answer", "Config", "Reader", "Study", "load", "register", "run"]

_HOMES = {
    "Answer": "answer",
    "Config": "config",
    "Reader": "reader",
    "Study": "study.study",
    "load": "data.loading",
    "register": "registry",
    "run": "study.runs",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'mrclib' has no attribute {name!r}")
    return getattr(importlib.import_module(f"mrclib.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__


class _Messages(logging.Handler):
    """Shows progress and repairs on standard error, unless the program has set up logging."""

    def emit(self, record: logging.LogRecord) -> None:
        if not logging.getLogger().handlers:
            print(self.format(record), file=sys.stderr, flush=True)


logging.getLogger(__name__).setLevel(logging.INFO)
logging.getLogger(__name__).addHandler(_Messages())
