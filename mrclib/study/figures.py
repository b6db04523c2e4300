"""Saving and showing figures in the study's own style."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
import pandas as pd
from matplotlib import font_manager
from matplotlib.figure import Figure
from noto_cjk_sans_otc import FONT_PATH

from mrclib.study import csvs

STYLE = Path(__file__).with_name("style.mplstyle")


@functools.cache
def _chinese_font() -> str:
    font_manager.fontManager.addfont(str(FONT_PATH))
    known = [font.name for font in font_manager.fontManager.ttflist if font.fname == str(FONT_PATH)]
    return "Noto Sans CJK SC" if "Noto Sans CJK SC" in known else known[0]


def text_style() -> dict[str, Any]:
    """For text that comes from data: the user's font, then one with Chinese, and no formulas."""
    return {"family": [*plt.rcParams["font.family"], _chinese_font()], "parse_math": False}


@dataclass
class Shown:
    """A saved figure, which a notebook displays."""

    path: Path
    inches: float

    def _repr_png_(self) -> tuple[bytes, dict[str, int]]:
        # At this width the figure's lettering is the size of the notebook's own.
        return self.path.read_bytes(), {"width": round(92 * self.inches)}

    def __repr__(self) -> str:
        return f"Figure {self.path.name}"


def save(stem: Path, plot: Callable[[pd.DataFrame], Figure], data: pd.DataFrame) -> Shown:
    csvs.write(Path(f"{stem}.csv"), data)
    with plt.style.context(STYLE):
        figure = plot(data)
        figure.savefig(f"{stem}.png")
        figure.savefig(f"{stem}.pdf", metadata={"CreationDate": None})
    plt.close(figure)
    return Shown(Path(f"{stem}.png"), figure.get_figwidth())
