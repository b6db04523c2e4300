"""Which questions a run trains on, labels for itself, and is scored on.

Every choice goes by a hash of the content, so it depends on neither the seed nor a file's order.
"""

import json
import logging
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from mrclib.config import Config
from mrclib.data import scimeta
from mrclib.data.benchmarks import BENCHMARKS, locate
from mrclib.data.examples import Example
from mrclib.data.files import read_once
from mrclib.data.text import digest, gist, is_chinese
from mrclib.errors import BadInput

log = logging.getLogger(__name__)

TUNING_QUESTIONS = 600
HELD_OUT_SHARE = 0.1  # Of the passages in a user's file that comes without a dev file.
# The kinds of answer that the embedded set keeps when it stands in for a benchmark.
STAND_IN_KINDS = {"cmrc2018": {"span"}, "drcd": {"span"}, "squad2": {"span", "none"}}


@dataclass(frozen=True)
class Splits:
    train: list[Example]
    #: The pool with its labels, for the audit alone. Self-training gets `pool`.
    hidden: list[Example]
    scored: list[Example]

    @property
    def pool(self) -> list[Example]:
        return [{**example, "kind": None, "answers": []} for example in self.hidden]


def by_passage(examples: Iterable[Example]) -> dict[str, list[Example]]:
    """Questions grouped under their passage's hash, in the order of those hashes."""
    exact: dict[str, list[Example]] = defaultdict(list)
    groups: dict[str, list[Example]] = defaultdict(list)
    for example in examples:
        exact[example["context"]].append(example)
    for context, group in exact.items():
        groups[digest(gist(context))] += group
    return {key: sorted(groups[key], key=lambda each: each["id"]) for key in sorted(groups)}


def set_aside(examples: list[Example], count: int) -> tuple[list[Example], list[Example]]:
    """Whole passages that hold at least `count` questions, and the rest."""
    aside: list[Example] = []
    rest: list[Example] = []
    for group in by_passage(examples).values():
        (aside if len(aside) < count else rest).extend(group)
    return aside, rest


def sample(examples: list[Example], count: int | None) -> list[Example]:
    """A fixed sample. A smaller one lies within a larger one."""
    return sorted(examples, key=lambda each: digest(each["id"] + each["question"]))[:count]


def without(examples: list[Example], others: list[Example], what: str) -> list[Example]:
    """The examples that share nothing with `others`: no passage, and no question that has the
    same answer in its own passage. "Who is the plaintiff?" alone gives nothing away."""
    passages, answers = by_passage(others), defaultdict(set)
    for other in others:
        if other["kind"] == "span":
            answers[gist(other["question"])].add(other["answers"][0]["text"])
    kept = [
        each
        for key, group in by_passage(examples).items()
        if key not in passages
        for each in group
        if not any(text in each["context"] for text in answers.get(gist(each["question"]), ()))
    ]
    if dropped := len(examples) - len(kept):
        log.info("Kept out of %s: %d questions whose passage or question is shared.", what, dropped)
    return kept


def parts(config: Config) -> tuple[str, str]:
    """The two files of a benchmark that a run trains and is scored on."""
    if config.split == "official" or config.data == "cmrc2018":
        return "train", "dev"
    return ("dev" if config.data == "squad2" else "test"), "dev"


def is_embedded(config: Config) -> bool:
    return config.data == "scimeta" or (config.split == "embedded" and config.data in BENCHMARKS)


def metric_for(config: Config, scored: list[Example]) -> str:
    if config.data in BENCHMARKS:
        return BENCHMARKS[config.data].metric
    return "cail" if is_chinese(scored) else "squad2"


def _train_and_dev(config: Config) -> tuple[list[Example], list[Example]]:
    if is_embedded(config):
        kinds = STAND_IN_KINDS.get(config.data, {"span", "yes", "no", "none"})
        train, dev = (
            [each for each in scimeta.examples(part) if each["kind"] in kinds]
            for part in ("train", "dev")
        )
    elif config.data not in BENCHMARKS:
        groups = list(by_passage(read_once(config.data)).values())
        held = 0 if config.dev else int(HELD_OUT_SHARE * len(groups))
        train, dev = ([each for g in part for each in g] for part in (groups[held:], groups[:held]))
    elif parts(config) == ("dev", "dev"):
        path = locate(config.data, "dev")
        articles = sorted(json.loads(path.read_bytes())["data"], key=lambda a: digest(a["title"]))
        ids = {q["id"] for a in articles[::2] for p in a["paragraphs"] for q in p["qas"]}
        everything = read_once(path)
        train = [each for each in everything if each["id"] in ids]
        dev = [each for each in everything if each["id"] not in ids]
    else:
        train, dev = (read_once(locate(config.data, part)) for part in parts(config))
    return train, read_once(config.dev) if config.dev else dev


def split(config: Config) -> Splits:
    train, dev = _train_and_dev(config)
    if config.dev and not any(each["kind"] for each in dev):
        raise BadInput(f"{config.dev} has no answers, so nothing can be scored on it.")
    scored = [each for each in dev if each["kind"]]
    train = without(train, dev, "training")
    if config.scored == "tuning":
        scored, train = set_aside(train, min(TUNING_QUESTIONS, len(train) // 5))
    if config.pool_file:
        pool = without(read_once(config.pool_file), dev + scored, "the pool")
        # The labelled questions are worth more, so here it is the pool that gives way.
        pool = without(pool, train, "the pool")
    else:
        if config.pool > len(train) // 2:
            log.info("The pool is cut to half of the %d training questions.", len(train))
        pool, train = set_aside(train, min(config.pool, len(train) // 2))
    labelled = [each for each in train if each["kind"]]
    if not labelled:
        raise BadInput(
            f"{config.data} leaves no labelled question to train on, once the scored passages "
            "and the pool are set aside."
        )
    if len(labelled) < len(train):
        log.info("Left out of training: %d questions with no label.", len(train) - len(labelled))
    return Splits(sample(labelled, config.labelled), pool, sample(scored, config.sample))
