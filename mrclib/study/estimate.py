"""A rough forecast of how long a run takes on this machine, made without its data."""

import functools
import time

import torch

from mrclib import hardware
from mrclib.config import Config
from mrclib.data import scimeta, splits
from mrclib.data.benchmarks import BENCHMARKS
from mrclib.data.files import read_once
from mrclib.data.sampling import count_steps
from mrclib.profiles import TINY

BASE_WEIGHTS = 85e6  # What each token is multiplied by in a base-sized encoder.
# The share of the hardware's matrix-product rate that a whole pass is assumed to reach.
EFFICIENCY = {"cpu": 0.75, "cuda": 0.25, "mps": 0.4}
# Questions in each official file, and about how many tokens a question and its passage have.
QUESTIONS = {
    "cmrc2018": {"train": 10_142, "dev": 3_219},
    "drcd": {"train": 26_936, "test": 3_493, "dev": 3_524},
    "cail2019": {"train": 39_000, "test": 6_000, "dev": 6_000},
    "squad2": {"train": 130_319, "dev": 11_873},
}
TOKENS = {"cmrc2018": 490, "drcd": 440, "cail2019": 540, "squad2": 175}


@functools.cache
def matmul_rate(precision: str = "auto") -> float:
    """Operations a second in the product that an encoder spends most of its time on."""
    device, dtype = hardware.device(), hardware.dtype(precision)
    rows, repeats = (2048, 1) if device.type == "cpu" else (16384, 50)
    seeded = torch.Generator().manual_seed(0)
    left, right = (torch.randn(n, 768, generator=seeded).to(device, dtype) for n in (rows, 3072))
    timings = []
    for _ in range(12):
        began = time.perf_counter()
        for _ in range(repeats):
            product = left @ right.T
        product[0, 0].item()
        timings.append(time.perf_counter() - began)
    return 2 * repeats * rows * 768 * 3072 / min(timings)


def _sizes(config: Config) -> tuple[int, int, int, float]:
    """Labelled, pool and scored questions, and the tokens in each."""
    if config.data in BENCHMARKS and not splits.is_embedded(config):
        train, dev = (QUESTIONS[config.data][part] for part in splits.parts(config))
        labelled = min(config.labelled or train, train - config.pool)
        return labelled, config.pool, min(config.sample or dev, dev), TOKENS[config.data]
    examples = scimeta.examples("train") if splits.is_embedded(config) else read_once(config.data)
    count = len(examples)
    pool = len(read_once(config.pool_file)) if config.pool_file else min(config.pool, count // 2)
    scored = len(read_once(config.dev)) if config.dev else count // 8
    size = sum(len(each["context"].encode()) for each in examples) / count / 3.5
    return (
        min(config.labelled or count, count),
        pool,
        min(config.sample or scored, scored),
        size + 20,
    )


def _weights(config: Config) -> float:
    """What each token is multiplied by, or as many as would take as long."""
    if config.model == "qanet":  # Its products are small, and run far below the hardware's limit.
        return 1.5e6 * (1 + config.blocks)
    encoder = BASE_WEIGHTS / (2 if "distil" in config.encoder else 1)
    return (encoder + 0.08 * BASE_WEIGHTS * len(config.layers)) * (1 + (config.model == "pipeline"))


def seconds(config: Config, base_is_ready: bool = False) -> float:
    """With `base_is_ready`, the reader that rounds or trials begin from is not counted."""
    if config.encoder == TINY or config.always:
        return 2.0
    labelled, pool, scored, tokens = _sizes(config)
    read = tokens * max(1, (config.window - 20) / max(8, config.window - 20 - config.overlap))
    length = min(config.crop or config.window, tokens)
    windows = 1 if config.crop else read / length
    # In forward passes: one more finds the gradients of the states, and one those of the weights.
    trained = max(1, 12 - config.freeze_layers) / 12
    weights = trained * (1 / 3 if config.freeze_feed_forward else 1)
    attacks = {"none": 0, "fgm": 1}.get(config.adversarial, config.attack_steps)
    passes = 2 * (attacks + 1 + weights) if attacks else 1 + trained + weights
    seen = count_steps(config, max(1, round(labelled * windows))) * config.batch_size
    read *= 0.6 if config.skip_below else 1
    work = 0.0 if base_is_ready else seen * length * passes + scored * read
    if config.rounds:  # Supposing that half of the pool passes the threshold.
        kept = pool / 2 * (1 + config.rehearse) + labelled * config.keep_labelled
        each = config.round_epochs * windows * kept * length * passes
        work += config.rounds * (each + pool * read * (not config.control)) + scored * read
    work += 10 * config.stress * read
    efficiency = EFFICIENCY.get(hardware.device().type, 0.25)
    return 2 * _weights(config) * work / (efficiency * matmul_rate(config.precision))


def in_words(duration: float) -> str:
    if duration < 90:
        return "a minute"
    if duration < 5400:
        return f"{duration / 60:.0f} minutes"
    hours = duration / 3600
    return f"{hours:.1f} hours" if hours < 72 else f"{hours / 24:.0f} days"
