"""Training time until CMRC reaches a given F1, with each side's best recipe. See docs/speed.md.

The learning rate falls to zero at the end of a run, so a short run is not the beginning of a long
one. Each side therefore trains afresh at each length, from the shortest, until it gets there.
"""

from collections.abc import Callable
from typing import Annotated

import numpy as np
import peer
import torch
import transformers
import typer
from peer import Setup
from tabulate import tabulate

from mrclib import Config, Reader, hardware, metrics
from mrclib.data import splits
from mrclib.training import train

WINDOW, STRIDE = 384, 128
SETUP = Setup(attention="eager", batch=4, half=True)


def ours(data: splits.Splits, steps: int) -> tuple[float, dict[str, str]]:
    reader = Reader.untrained(Config(data="cmrc2018", steps=steps), data.train)
    seconds = train(reader, data.train).seconds
    answers = zip(data.scored, reader.predict(data.scored), strict=True)
    return seconds, {example["id"]: answer.text for example, answer in answers}


def theirs(data: splits.Splits, steps: int) -> tuple[float, dict[str, str]]:
    """The peer also gets what helps us and Trainer offers: no dropout, training attention
    alone, and a high rate that falls with depth."""
    config = Config(data="cmrc2018")
    transformers.set_seed(config.seed)
    model, tokenizer = peer.load(config.encoder, SETUP, dropout=0.0)
    frozen = [model.bert.embeddings, *model.bert.encoder.layer[: config.freeze_layers]]
    frozen += [m for b in model.bert.encoder.layer for m in (b.intermediate, b.output.dense)]
    for module in frozen:
        module.requires_grad_(False)
    blocks = list(reversed(model.bert.encoder.layer[config.freeze_layers :]))
    rates = [(model.qa_outputs, config.new_layer_rate)]
    rates += [(block, config.layer_decay**depth) for depth, block in enumerate(blocks)]
    groups = [{"params": m.parameters(), "lr": config.learning_rate * rate} for m, rate in rates]
    trainer = peer.trainer(
        model, tokenizer, SETUP, max_steps=steps, warmup_steps=int(config.warmup * steps)
    )
    trainer.optimizer = torch.optim.AdamW(groups, fused=True)
    examples = data.train[: steps * SETUP.batch]
    features = peer.labelled(peer.windows(tokenizer, examples, WINDOW, STRIDE), examples)
    # Batches of like length, in a shuffled order.
    features = sorted(features[: steps * SETUP.batch], key=lambda each: len(each["input_ids"]))
    order = np.random.default_rng(config.seed).permutation(steps)
    trainer.args.train_sampling_strategy = "sequential"
    batches = (features[i * SETUP.batch : (i + 1) * SETUP.batch] for i in order)
    seconds = peer.train(trainer, [each for batch in batches for each in batch])
    model = peer.for_inference(model, SETUP)
    return seconds, peer.answer(model, tokenizer, SETUP, data.scored, WINDOW, STRIDE)


def main(
    target: float = 74.0,
    questions: Annotated[int, typer.Option(help="How many dev questions to score.")] = 400,
    our_steps: str = "60,120,240,480",
    peer_steps: str = "280,560,1120",
) -> None:
    data = splits.split(Config(data="cmrc2018", sample=questions))
    sides: dict[str, tuple[Callable[..., tuple[float, dict[str, str]]], str]] = {
        "ours": (ours, our_steps),
        "tuned": (theirs, peer_steps),
    }
    lines, reached = [], {}
    for name, (side, lengths) in sides.items():
        for steps in map(int, lengths.split(",")):
            seconds, texts = side(data, steps)
            f1 = metrics.score(data.scored, texts, "cmrc")["f1"]
            lines.append({"side": name, "steps": steps, "seconds": seconds, "F1": f1})
            typer.echo(lines[-1], err=True)
            if f1 >= target:
                reached[name] = seconds
                break
    print(tabulate(lines, "keys", "github", floatfmt=".1f"), hardware.describe(), sep="\n\n")
    if "ours" in reached:
        bound = "" if "tuned" in reached else "more than "
        print(f"Time to F1 {target:g}: {bound}{lines[-1]['seconds'] / reached['ours']:.1f}x")


if __name__ == "__main__":
    typer.run(main)
