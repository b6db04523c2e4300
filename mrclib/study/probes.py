"""Looks inside a reader on one example, for the notebooks' pictures."""

import numpy as np
import pandas as pd
import torch
from scipy.special import softmax

from mrclib import hardware
from mrclib.adversarial import FGM, PGD, Perturber
from mrclib.data.examples import Example
from mrclib.data.windows import NONE, Batch, Cutter, label
from mrclib.errors import BadInput
from mrclib.models.layers import BareAttention
from mrclib.models.model import EncoderModel
from mrclib.reader import Reader
from mrclib.study.records import marked
from mrclib.training import objective


def _one_window(reader: Reader, example: Example) -> tuple[Batch, list[str]]:
    cutter = reader.cutter(reader.config.window)
    windows = cutter.slide(reader.vocabulary.encode([example])[0])
    if len(windows) > 1:
        raise BadInput(f"A picture needs a passage that fits one window of {cutter.length} tokens.")
    batch = cutter.batch(windows)
    tokens = [reader.vocabulary.tokenizer.id_to_token(each) for each in batch.ids[0].tolist()]
    return batch.to(hardware.device()), [str(token).removeprefix("##") for token in tokens]


def windows(reader: Reader, example: Example, length: int, overlap: int) -> pd.DataFrame:
    """Where each window lies in the passage and what its label says, and where the answer lies."""
    [item] = reader.vocabulary.encode([example])
    lines = []
    for number, window in enumerate(Cutter(reader.vocabulary, length, overlap).slide(item), 1):
        start, end = (place != NONE for place in label(window, 1))
        says = {
            (1, 1): "start and end",
            (1, 0): "start only",
            (0, 1): "end only",
            (0, 0): "not here",
        }
        lines.append((f"window {number}", window.begin, window.end, says[start, end]))
    first, last = item.answer or (0, -1)
    lines.append(("answer", first, last + 1, ""))
    return pd.DataFrame(lines, columns=["name", "begin", "end", "label"])


def fused_vector(reader: Reader, example: Example) -> pd.DataFrame:
    """The start and end probability of every candidate."""
    batch, tokens = _one_window(reader, example)
    [evidence] = reader.read(reader.vocabulary.encode([example]))
    start, end = softmax(evidence.margins, axis=0).T
    names = ["none", *(tokens[i] for i in batch.passage[0].nonzero()[:, 0].tolist()), "yes", "no"]
    return pd.DataFrame({"candidate": names, "start": start, "end": end})


def confidences(reader: Reader, examples: list[Example]) -> pd.DataFrame:
    """Each answer, how sure of it the reader is, and whether it is exactly right."""
    answers = reader.predict(examples)
    marks = marked(examples, answers, "cail")
    texts = [answer.text or "none" for answer in answers]
    return pd.DataFrame({"answer": texts, "confidence": marks.confidence, "right": marks.em == 1})


@torch.no_grad()
def attention(reader: Reader, example: Example) -> pd.DataFrame:
    """The added attention layer's weights from each question token, averaged over its heads."""
    batch, tokens = _one_window(reader, example)
    assert isinstance(reader.model, EncoderModel)
    layer = reader.model.layers[0]
    assert isinstance(layer, BareAttention)
    weights = layer.weights(reader.model.encoder(batch), batch.mask)[0][0].mean(0).cpu()
    words = reader.vocabulary
    question = range(len(words.opening), batch.passage_starts[0] - len(words.middle))
    lines = [
        (i, tokens[i], j, tokens[j], weights[i, j].item())
        for i in question
        for j in batch.passage[0].nonzero()[:, 0].tolist()
    ]
    return pd.DataFrame(lines, columns=["from", "from_token", "to", "to_token", "weight"])


def loss_along(reader: Reader, example: Example, radii: list[float]) -> pd.DataFrame:
    """The loss at each radius: in a random direction, and where FGM and PGD go."""
    target = objective(reader.model, _one_window(reader, example)[0])
    gradient = target.gradient(target.zeros())
    noise = torch.from_numpy(np.random.default_rng(0).standard_normal(gradient.shape, np.float32))
    direction = Perturber(reader.config).unit(noise.to(gradient.device))
    lines = []
    for radius in radii:
        config = reader.config.but(epsilon=radius)
        deltas = {
            "random direction": radius * direction,
            "FGM": FGM(config).attack(target, gradient),
            "PGD": PGD(config).attack(target, gradient),
        }
        with torch.no_grad():
            lines += [(name, radius, target.loss(delta).item()) for name, delta in deltas.items()]
    return pd.DataFrame(lines, columns=["direction", "epsilon", "loss"])
