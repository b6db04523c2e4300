"""The scorers as `evaluate` metrics. They live apart because `evaluate` imports torch.

Cmrc().compute(predictions=["北京"], references=[["北京", "北京市"]])
"""

from statistics import fmean

import datasets
import evaluate

from mrclib.metrics.answers import score_answer


class _Scorer(evaluate.Metric):
    metric: str

    def _info(self) -> evaluate.MetricInfo:
        text = datasets.Value("string")
        return evaluate.MetricInfo(
            description=self.__doc__,
            citation="",
            inputs_description="One text and one list of references for each question.",
            features=datasets.Features(predictions=text, references=datasets.List(text)),
        )

    def _compute(self, predictions: list[str], references: list[list[str]]) -> dict[str, float]:
        """`em` and `f1` from 0 to 100."""
        pairs = zip(predictions, references, strict=True)
        em, f1 = zip(*(score_answer(self.metric, *pair) for pair in pairs), strict=True)
        return {"em": 100 * fmean(em), "f1": 100 * fmean(f1)}


class Squad2(_Scorer):
    """EM and F1 of SQuAD 2.0."""

    metric = "squad2"


class Cmrc(_Scorer):
    """EM and F1 of CMRC 2018, also used for DRCD."""

    metric = "cmrc"


class Cail(_Scorer):
    """EM and F1 of CAIL 2019."""

    metric = "cail"
