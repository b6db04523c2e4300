"""Small things to test with."""

import functools

import torch

from mrclib import Config, Reader, hardware
from mrclib.data import scimeta


def config(**settings):
    return Config(**{"profile": "smoke", "dropout": 0.0} | settings)


@functools.cache
def examples():
    return scimeta.examples("train")[:40]


def reader(**settings):
    """An untrained reader. Its heads start at zero, so they are given random weights."""
    made = Reader.untrained(config(**settings), examples())
    for weight in made.model.parameters():
        if not weight.any():
            torch.nn.init.normal_(weight, std=0.2)
    return made


@functools.cache
def vocabulary():
    return reader().vocabulary


def windows(made, count=4, length=64):
    """Windows of differing lengths."""
    items = made.vocabulary.encode(examples()[: 3 * count : 3])
    return [made.cutter(length - 5 * i).slide(item)[0] for i, item in enumerate(items)]


def batch(made, count=4):
    return made.cutter(64).batch(windows(made, count)).to(hardware.device())


def example(context, answer=None, question="what?", kind="span", start=None, id="q"):
    spans = [] if answer is None else [{"text": answer, "start": start}]
    if kind == "span" and start is None and answer is not None:
        spans[0]["start"] = context.index(answer) if answer in context else None
    return {"id": id, "question": question, "context": context, "kind": kind, "answers": spans}


def gradients(model):
    return torch.cat([w.grad.flatten() for w in model.parameters() if w.grad is not None])


class Oracle(torch.nn.Module):
    """A model whose scores are the gold labels."""

    needs_markers = False

    def scores(self, batch):
        scores = torch.zeros(len(batch.lengths), batch.ids.shape[1] + 2, 2, device=batch.ids.device)
        return scores.scatter_(1, batch.labels[:, None], 100.0)


def oracle(words=None, **settings):
    kinds = frozenset(["span", "yes", "no", "none"])
    return Reader(Oracle(), words or vocabulary(), config(**settings), kinds)
