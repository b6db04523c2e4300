"""The benchmarks' official scorers. `mrclib.metrics.wrappers` offers them to `evaluate`."""

from mrclib.metrics.answers import METRICS, score_answer
from mrclib.metrics.totals import score

__all__ = ["METRICS", "score", "score_answer"]
