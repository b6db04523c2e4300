"""mrclib against tuned Hugging Face, in one process and in turns. See docs/speed.md."""

import json
import sys
from collections.abc import Callable
from dataclasses import asdict, replace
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
from mrclib.models import fastpath
from mrclib.study.estimate import BASE_WEIGHTS, matmul_rate
from mrclib.training import Learner

ON_CPU = hardware.device().type == "cpu"
BATCH = 8 if ON_CPU else 32  # Windows in one optimizer step, on both sides.
STEPS = 2 if ON_CPU else 40
TARGETS = {"train": 2.0, "predict": 1.3, "answer": 2.0, "fgm": 2.0, "pgd": 2.3}
FULL = Config(profile="paper", data="cmrc2018", encoder=profiles.CHINESE, batch_size=BATCH)

Job = Callable[[], float]  # Does the work once, and returns its seconds.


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


def tune(make: Callable[[Setup], Job], changes: list[dict[str, Any]]) -> tuple[Setup, Job]:
    """Change one choice at a time, and keep each change that wins a race with the best so far."""
    best = Setup(half=True, batch=BATCH)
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

    def __init__(self) -> None:
        self.examples = splits.sample(loading.examples("cmrc2018", "train"), 3000)
        self.reader = Reader.untrained(FULL, self.examples)
        self.cutter = self.reader.cutter(FULL.window)
        items = self.reader.vocabulary.encode(self.examples)
        every = [window for item in items for window in self.cutter.slide(item)]
        every.sort(key=lambda window: len(window.question) + window.end - window.begin)
        starts = (int((i + 0.5) * (len(every) - BATCH) / STEPS) for i in range(STEPS))
        self.batches = [every[start : start + BATCH] for start in starts]
        self.features = [self.feature(window) for batch in self.batches for window in batch]
        self.tokens = sum(len(feature["input_ids"]) for feature in self.features)

    def feature(self, window: Window) -> dict[str, Any]:
        batch = self.cutter.batch([window])
        first, last = batch.labels[0].tolist()
        inputs = {"input_ids": batch.ids[0].tolist(), "token_type_ids": batch.segments[0].tolist()}
        return inputs | {"start_positions": first, "end_positions": last}

    def our_training(self, config: Config = FULL) -> Job:
        reader = Reader.untrained(config, self.examples)
        learner = Learner(reader.model.train(), self.cutter, config)
        torch.nn.init.normal_(reader.model.head.span.weight, std=0.02)

        def steps() -> None:
            with fastpath.compiled(reader.model, config.steps * BATCH * config.window):
                for batch in self.batches:
                    learner.step(batch, 0.1)

        if not ON_CPU:
            steps()
        return timed(steps)

    def peer_trainer(self, setup: Setup) -> peer.Trainer:
        return peer.trainer(
            *peer.load(FULL.encoder, setup),
            setup,
            num_train_epochs=1,
            gradient_accumulation_steps=BATCH // setup.batch,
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


def answering(setup: Setup, count: int, trained: bool) -> dict[str, Any]:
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
    found: dict[str, Any] = {"ours": 0.0, "tuned": 0.0, "work": count}
    texts: dict[str, dict[str, str]] = {name: {} for name in sides}
    for side in sides.values():
        side(examples[:8])
    for half in (examples[::2], examples[1::2]):
        for name, side in sides.items():
            began = now()
            texts[name] |= side(half)
            found[name] += now() - began
    if trained:
        found["f1"] = {name: metrics.score(examples, texts[name], "cmrc")["f1"] for name in sides}
    return found


def main(
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
    rounds: Annotated[int, typer.Option(min=1, help="Turns for each side.")] = 2,
    questions: Annotated[int, typer.Option(min=8, help="For the `answer` ratio.")] = 200,
    compile: Annotated[bool, typer.Option(help="Let the peer try torch.compile.")] = True,
    trained: Annotated[bool, typer.Option(help="Train a reader, to compare F1 too.")] = True,
) -> None:
    work, limit = Work(), matmul_rate() / (6 * BASE_WEIGHTS)
    say("Tuning the peer's training")
    changes: list[dict[str, Any]] = [{"attention": "eager"}]
    changes += [{"batch": BATCH // part} for part in ((2, 4) if ON_CPU else (2,))]
    changes += [{"compiled": True}] * compile
    training, job = tune(work.peer_training, changes + [{"workers": 2}] * (not ON_CPU))
    tuned: Any = job
    ours = work.our_training()
    times = {"train": race({"ours": ours, "tuned": tuned}, rounds)}
    for name, steps in (("fgm", 1), ("pgd", FULL.attack_steps)):
        say(f"Timing {name}")
        jobs = {"ours": work.our_training(FULL.but(adversarial=name))}
        times[name] = race(jobs | {"tuned": lambda steps=steps: tuned(steps)}, (rounds + 1) // 2)
    times["train"]["default"] = work.peer_training(Setup())()

    say("Tuning the peer's prediction")
    prediction, job = tune(work.peer_prediction, changes + [{"batch": 128}] * (not ON_CPU))
    times["predict"] = race({"ours": work.our_prediction(), "tuned": job}, rounds + 1)
    times["predict"]["default"] = work.peer_prediction(Setup())()
    say("Answering")
    answered = answering(prediction, questions, trained)
    f1, count = answered.pop("f1", None), answered.pop("work")
    times["answer"] = answered

    rates = {
        name: {
            side: (count if name == "answer" else work.tokens) / s
            for side, s in times[name].items()
        }
        for name in TARGETS
    }
    ratios = {name: round(each["ours"] / each["tuned"], 2) for name, each in rates.items()}
    details = {
        "hardware": hardware.describe(),
        "matmul limit, training tokens a second": round(limit),
        "share of the limit": round(rates["train"]["ours"] / limit, 2),
        "peer's training": asdict(training),
        "peer's prediction": asdict(prediction),
        "answer F1": f1,
    }
    if as_json:
        print(json.dumps(ratios | {"rates": rates} | details))
        return
    lines = [
        {"work": name, "unit": "questions/s" if name == "answer" else "tokens/s"}
        | {side: rates[name].get(side) for side in ("default", "tuned", "ours")}
        | {"ratio": ratios[name], "target": TARGETS[name]}
        for name in TARGETS
    ]
    print(tabulate(lines, "keys", "github", floatfmt=".4g"), end="\n\n")
    print("\n".join(f"{name}: {value}" for name, value in details.items()))


if __name__ == "__main__":
    typer.run(main)
