"""Scores of a whole set of predictions."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Mapping
from statistics import fmean

from mrclib.data.examples import Example, count
from mrclib.errors import BadInput
from mrclib.metrics.answers import Scores, score_answer

log = logging.getLogger(__name__)


def score(
    examples: Iterable[Example],
    predictions: Mapping[str, str],
    metric: str,
    groups: Mapping[str, str] | None = None,
) -> dict[str, float]:
    """`em` and `f1` from 0 to 100, with the numbers of `questions` and of `missing` predictions.

    `groups` names a group for each id, such as CAIL's domains, and adds `civil_f1` and so on.
    Without it, `squad2` reports the groups `answerable` and `unanswerable`.
    """
    examples = list(examples)
    if not examples:
        raise BadInput("There are no questions to score.")
    if unlabelled := [example["id"] for example in examples if example["kind"] is None]:
        raise BadInput(f"Unlabelled questions cannot be scored: {count(unlabelled)}.")
    if not groups and metric == "squad2":
        groups = {e["id"]: "answerable" if e["answers"] else "unanswerable" for e in examples}

    scores: defaultdict[str, list[Scores]] = defaultdict(list)
    missing = []
    for example in examples:
        key = example["id"]
        references = [answer["text"] for answer in example["answers"]]
        result = score_answer(metric, predictions.get(key, ""), references)
        if key not in predictions:
            missing.append(key)
            result = (0.0, 0.0)
        scores[""].append(result)
        if groups and key in groups:
            scores[f"{groups[key]}_"].append(result)
    if missing:
        log.warning("Questions with no prediction, which score 0: %s", count(missing))

    totals: dict[str, float] = {}
    for prefix, results in scores.items():
        totals[f"{prefix}em"] = 100 * fmean(em for em, _ in results)
        totals[f"{prefix}f1"] = 100 * fmean(f1 for _, f1 in results)
        totals[f"{prefix}questions"] = len(results)
    return {**totals, "missing": len(missing)}
