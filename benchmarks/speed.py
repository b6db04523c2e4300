"""mrclib against tuned Hugging Face, in one process and in turns. See docs/speed.md."""

import json
import sys
from collections.abc import Callable
from dataclasses import asdict, replace
from functools import partial
from typing import Annotated, Any

import peer
import torch
import typer
from peer import Setup, now
from tabulate import tabulate

import mrclib
from mrclib import Config, Reader, hardware, metrics, profiles
from mrclib.data import loading, splits
from mrclib.data.examples import Example
from mrclib.data.windows import Window
from mrclib.study.estimate import BASE_WEIGHTS, matmul_rate
from mrclib.training import Learner

ON_CPU = hardware.device().type == "cpu"
BATCH = 8 if ON_CPU else 24  # Windows in one optimizer step, on both sides.
WINDOWS = 16 if ON_CPU else 576  # In one lap.
TARGETS = {"train": 2.0, "predict": 1.3, "answer": 2.0, "fgm": 2.0, "pgd": 2.3}
FULL = Config(profile="paper", data="cmrc2018", encoder=profiles.CHINESE)

Job = Callable[[], float]  # Does the work once, and returns its seconds.
Seconds = dict[str, dict[str, float]]  # By work, then by side.


def say(*words: Any) -> None:
    print(*words, file=sys.stderr, flush=True)


def timed(work: Callable[[], Any]) -> Job:
    def job() -> float:
        began = now()
        work()
        return now() - began

    return job


def race(jobs: dict[str, Job], rounds: int) -> dict[str, float]:
    """Each job's best time, taking turns so that none has the quieter minute."""
    laps = [{name: job() for name, job in jobs.items()} for _ in range(rounds)]
    return {name: min(lap[name] for lap in laps) for name in jobs}


def tune(
    make: Callable[[Setup], Job], batch: int, changes: list[dict[str, Any]]
) -> tuple[Setup, Job]:
    """Change one choice at a time, and keep each change that wins a race with the best so far."""
    best = Setup(half=True, batch=batch)
    kept = make(best)
    for change in changes:
        setup = replace(best, **change)
        job = make(setup)
        if setup.compiled:
            job()  # Compiling is not counted, on either side.
        seconds = race({"best": kept, "new": job}, 2)
        say(f"  {change}: {seconds['new']:.2f} s against {seconds['best']:.2f} s")
        if seconds["new"] < seconds["best"]:
            best, kept = setup, job
    return best, kept


class Work:
    """512-token windows of CMRC. Each batch is a run of neighbours in a length-sorted list of
    thousands, which is the best that the peer's grouping by length could give it."""

    def __init__(self, size: int = BATCH) -> None:
        self.size, steps = size, max(2, WINDOWS // size)
        self.examples = splits.sample(loading.examples("cmrc2018", "train"), 3000)
        self.reader = Reader.untrained(FULL, self.examples)
        self.cutter = self.reader.cutter(FULL.window)
        items = self.reader.vocabulary.encode(self.examples)
        every = [window for item in items for window in self.cutter.slide(item)]
        every.sort(key=lambda window: len(window.question) + window.end - window.begin)
        starts = (int((i + 0.5) * (len(every) - size) / steps) for i in range(steps))
        self.batches = [every[start : start + size] for start in starts]
        self.features = [self.feature(window) for batch in self.batches for window in batch]
        self.tokens = sum(len(feature["input_ids"]) for feature in self.features)

    def feature(self, window: Window) -> dict[str, Any]:
        batch = self.cutter.batch([window])
        first, last = batch.labels[0].tolist()
        inputs = {"input_ids": batch.ids[0].tolist(), "token_type_ids": batch.segments[0].tolist()}
        return inputs | {"start_positions": first, "end_positions": last}

    def our_training(self, **settings: Any) -> Job:
        config = FULL.but(batch_size=self.size, **settings)
        reader = Reader.untrained(config, self.examples)
        learner = Learner(reader.model.train(), self.cutter, config, config.steps or 0)
        torch.nn.init.normal_(reader.model.head.span.weight, std=0.02)
        job = timed(lambda: [learner.step(batch, 0.1) for batch in self.batches])
        for _ in range(0 if ON_CPU else 2):  # Compiling and recording are not counted.
            job()
        return job

    def peer_trainer(self, setup: Setup) -> peer.Trainer:
        return peer.trainer(
            *peer.load(FULL.encoder, setup),
            setup,
            num_train_epochs=1,
            gradient_accumulation_steps=max(1, self.size // setup.batch),
            train_sampling_strategy="sequential",
        )

    def peer_training(self, setup: Setup) -> Callable[..., float]:
        trainer = self.peer_trainer(setup)

        def job(attack_steps: int = 0) -> float:
            trainer.attack_steps = attack_steps
            return peer.train(trainer, self.features)

        return job

    def our_prediction(self) -> Job:
        windows = [window for batch in self.batches for window in batch]
        return timed(lambda: list(self.reader.score(windows)))

    def peer_prediction(self, setup: Setup) -> Job:
        model, tokenizer = peer.load(FULL.encoder, setup)
        model = peer.for_inference(model, setup)
        return timed(lambda: peer.logits(model, tokenizer, setup, self.features))


def answering(setup: Setup, count: int, trained: bool) -> tuple[dict[str, float], Any]:
    """The same weights on both sides: our `laptop` defaults against the peer's 384/128 windows."""
    config = Config(data="cmrc2018")
    examples = splits.sample(loading.examples("cmrc2018", "dev"), count)
    reader = mrclib.run(config).reader() if trained else Reader.untrained(config, examples)
    model, tokenizer = peer.load(config.encoder, setup)
    model.bert.load_state_dict(reader.model.encoder.model.state_dict())
    model.qa_outputs.load_state_dict(reader.model.head.span.state_dict())
    model = peer.for_inference(model, setup)

    def ours(chosen: list[Example]) -> dict[str, str]:
        return {e["id"]: a.text for e, a in zip(chosen, reader.predict(chosen), strict=True)}

    sides = {"ours": ours, "tuned": lambda e: peer.answer(model, tokenizer, setup, e, 384, 128)}
    texts: dict[str, dict[str, str]] = {}
    for side in sides.values():
        side(examples[:8])
    jobs = {n: timed(lambda n=n: texts.update({n: sides[n](examples)})) for n in sides}
    seconds = race(jobs, 1 if ON_CPU else 2)
    f1 = {name: metrics.score(examples, texts[name], "cmrc")["f1"] for name in sides}
    return seconds, f1 if trained else None


def training(work: Work, compiled: bool, rounds: int, attacks: bool) -> tuple[Setup, Seconds]:
    say("Tuning the peer's training")
    setup, job = tune(work.peer_training, work.size, choices(work, compiled, {"workers": 2}))
    tuned: Any = job
    seconds = {"train": race({"ours": work.our_training(), "tuned": tuned}, rounds + 1)}
    for name, steps in (("fgm", 1), ("pgd", FULL.attack_steps)) if attacks else ():
        say(f"Timing {name}")
        jobs = {"ours": work.our_training(adversarial=name), "tuned": partial(tuned, steps)}
        seconds[name] = race(jobs, rounds if ON_CPU else 1)
    if attacks:
        seconds["train"] |= race({"default": work.peer_training(Setup())}, 1)
    return setup, seconds


def choices(work: Work, compiled: bool, on_a_card: dict[str, int]) -> list[dict[str, Any]]:
    """A card wants large batches and fused attention. On a CPU, the opposite can be faster."""
    on_a_cpu = [{"attention": "eager"}, {"batch": work.size // 2}, {"batch": work.size // 4}]
    return [*(on_a_cpu if ON_CPU else [on_a_card]), *[{"compiled": True}] * compiled]


def main(
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
    rounds: Annotated[int, typer.Option(min=1, help="Turns for each side.")] = 2,
    batch: Annotated[int, typer.Option(min=4, help="Windows in one step.")] = BATCH,
    questions: Annotated[int, typer.Option(min=8, help="For the `answer` ratio.")] = 200,
    compile: Annotated[bool, typer.Option(help="Let the peer try torch.compile.")] = True,
    trained: Annotated[bool, typer.Option(help="Train a reader, to compare F1 too.")] = True,
    train_only: Annotated[bool, typer.Option(help="Measure the `train` ratio alone.")] = False,
) -> None:
    work, limit = Work(batch), matmul_rate() / (6 * BASE_WEIGHTS)
    setup, times = training(work, compile, rounds, attacks=not train_only)
    details: dict[str, Any] = {
        "hardware": hardware.describe(),
        "matmul limit, training tokens a second": round(limit),
        "share of the limit": round(work.tokens / times["train"]["ours"] / limit, 2),
        "peer's training": asdict(setup),
    }
    if not train_only:
        say("Tuning the peer's prediction")
        setup, job = tune(work.peer_prediction, batch, choices(work, compile, {"batch": 96}))
        times["predict"] = race({"ours": work.our_prediction(), "tuned": job}, rounds + 1)
        times["predict"] |= race({"default": work.peer_prediction(Setup())}, 1)
        say("Answering")
        times["answer"], f1 = answering(setup, questions, trained)
        details |= {"peer's prediction": asdict(setup), "answer F1": f1}

    rates = {
        name: {
            side: (questions if name == "answer" else work.tokens) / s for side, s in each.items()
        }
        for name, each in times.items()
    }
    ratios = {name: round(each["ours"] / each["tuned"], 2) for name, each in rates.items()}
    if as_json:
        print(json.dumps(ratios | {"rates": rates} | details))
        return
    lines = [
        {"work": name, "unit": "questions/s" if name == "answer" else "tokens/s"}
        | {side: rates[name].get(side) for side in ("default", "tuned", "ours")}
        | {"ratio": ratios[name], "target": TARGETS[name]}
        for name in rates
    ]
    print(tabulate(lines, "keys", "github", floatfmt=".2f"), end="\n\n")
    print("\n".join(f"{name}: {value}" for name, value in details.items()))


if __name__ == "__main__":
    typer.run(main)
