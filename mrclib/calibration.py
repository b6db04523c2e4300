"""Where to draw the line between yes and no.

A short run tells the two apart only faintly, by less than its leaning towards one of them. Left
alone it gives that one to every yes/no question, which the overall F1 hides.
"""

from collections.abc import Sequence

import numpy as np

from mrclib.data.examples import Example
from mrclib.data.splits import sample
from mrclib.data.windows import NO, YES
from mrclib.reader import Reader

QUESTIONS = 100


def balance_yes_no(reader: Reader, examples: Sequence[Example]) -> None:
    """Make the reader say no about as often as its training questions do, by the least shift."""
    polar = [example for example in examples if example["kind"] in ("yes", "no")]
    asked = sample(polar, QUESTIONS)
    noes = round(len(asked) * sum(each["kind"] == "no" for each in polar) / max(1, len(polar)))
    if not 0 < noes < len(asked):
        return
    reader.no_bias = 0.0
    evidence = reader.read(reader.vocabulary.encode(asked))
    leanings = sorted((each.margins[YES] - each.margins[NO]).sum() for each in evidence)
    below, above = leanings[noes - 1], leanings[noes]
    reader.no_bias = 0.0 if below < 0 < above else float(np.mean([below, above]))
