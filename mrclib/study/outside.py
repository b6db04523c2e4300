"""Another system's predictions, scored on our questions so that they can join a table."""

from pathlib import Path

import pandas as pd

from mrclib.answer import TEXTS, Answer
from mrclib.config import Config
from mrclib.data import predictions, splits
from mrclib.data.examples import Kind
from mrclib.errors import BadInput
from mrclib.study import records


def score(path: Path, config: Config) -> pd.DataFrame:
    scored, texts = splits.split(config).scored, predictions.read_predictions(path)
    if missing := [each["id"] for each in scored if each["id"] not in texts]:
        raise BadInput(
            f"{path} has no answer to {len(missing)} of the {len(scored)} scored questions of "
            f"{config.data}, such as {missing[0]}."
        )
    kinds: dict[str, Kind] = {text: kind for kind, text in TEXTS.items()}
    said = (texts[each["id"]] for each in scored)
    answers = [
        Answer(text, kinds.get(text.strip().upper(), "span"), None, None, 1.0) for text in said
    ]
    return records.marked(scored, answers, splits.metric_for(config, scored))
