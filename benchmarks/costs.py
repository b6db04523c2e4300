"""What each part of mrclib costs, on its own. See docs/speed.md."""

import itertools
import resource
from pathlib import Path
from typing import Annotated
from unittest import mock

import torch
import typer
from speed import FULL, Job, Work, race, timed
from tabulate import tabulate

import mrclib
from mrclib import Config, Reader, hardware, profiles
from mrclib.data import scimeta, splits
from mrclib.data.examples import Example
from mrclib.data.files import read
from mrclib.data.sampling import Sampler
from mrclib.models import fastpath
from mrclib.study import records, statistics
from mrclib.training import Learner

app = typer.Typer(add_completion=False)


@app.command()
def prepare(file: Annotated[Path, typer.Argument(help="A large English training file.")]) -> None:
    """From a file to its training windows: seconds, and this process's peak memory."""
    config = Config(profile="paper", data="squad2", encoder=profiles.ENGLISH)
    reader, counts = Reader.untrained(config, []), []

    def work() -> None:
        items = reader.vocabulary.encode(read(file))
        counts.extend(
            [len(items), len(Sampler(items, reader.cutter(config.window), config).sources)]
        )

    seconds = timed(work)()
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20  # Linux counts in KiB.
    print(f"{counts[0]:,} questions, {counts[1]:,} windows: {seconds:.1f} s, {peak:.2f} GiB")


def stepper(config: Config) -> Job:
    examples = scimeta.examples("train")
    reader = Reader.untrained(config, examples)
    cutter = reader.cutter(config.crop or config.window)
    sampler = Sampler(reader.vocabulary.encode(examples), cutter, config)
    learner = Learner(reader.model.train(), cutter, config)
    return timed(lambda: learner.step(sampler[0], 0.1))


@app.command()
def layers() -> None:
    """A `laptop` step with the added layers, against one without."""
    names = ("none", "attention", "bigru", "attention,bigru")
    seconds = race({name: stepper(Config(layers=name)) for name in names}, rounds=6)
    lines = [(name, each, each / seconds["none"]) for name, each in seconds.items()]
    print(tabulate(lines, ["layers", "seconds", "ratio"], "github", floatfmt=".2f"))


@app.command()
def paper() -> None:
    """The minutes and memory of a `paper` run on CMRC, from a few of its steps. Needs a card."""
    work, both, lines = Work(24), "attention,bigru", []
    for added, method in (("", "none"), (both, "none"), (both, "fgm"), (both, "pgd")):
        config = FULL.but(layers=added, adversarial=method)
        reader = Reader.untrained(config, work.examples)
        sampler = Sampler(reader.vocabulary.encode(work.examples[:500]), work.cutter, config)
        learner = Learner(reader.model.train(), work.cutter, config, sampler.steps)
        job = timed(lambda: [learner.step(sampler[i], 0.1) for i in range(5)])  # noqa: B023
        job(), job()
        minutes = race({"step": job}, rounds=2)["step"] / 5 * sampler.steps / 60
        lines.append((added, method, minutes, torch.cuda.max_memory_reserved() / 1e9))
        reader = learner = job = None
        torch.cuda.empty_cache()
        torch.cuda.reset_peak_memory_stats()
    print(
        tabulate(lines, ["layers", "adversarial", "minutes a run", "GB"], "github", floatfmt=".1f")
    )


@app.command()
def fp32() -> None:
    """Training as a CPU without bf16 would do it, with the fast path and without."""
    work = Work(4)
    work.batches = work.batches[1:2]
    jobs = {"fast path": work.our_training(precision="fp32")}
    with mock.patch.object(fastpath, "FAMILIES", ()):
        jobs["stock"] = work.our_training(precision="fp32")
    seconds = race(jobs, rounds=3)
    print(f"The fast path is {seconds['stock'] / seconds['fast path']:.2f} times as fast in fp32.")


@app.command()
def profile() -> None:
    """Where the time goes in a training step and in prediction, on 512-token windows."""
    work = Work()
    for name, job in (("train", work.our_training()), ("predict", work.our_prediction())):
        job()
        with torch.profiler.profile() as profiler:
            job()
        own = "self_cpu_time_total" if hardware.device().type == "cpu" else "self_device_time_total"
        times = {each.key: getattr(each, own) for each in profiler.key_averages()}
        top = sorted(times, key=times.__getitem__, reverse=True)[:8]
        print(name, ", ".join(f"{key} {times[key] / sum(times.values()):.1%}" for key in top))


@app.command()
def ask() -> None:
    """`Reader.answer` on passages from a sentence to 100,000 characters."""
    examples = scimeta.examples()
    reader = Reader.untrained(Config(), examples)
    text = "".join(dict.fromkeys(example["context"] for example in examples)) * 2
    question = examples[0]["question"]
    sizes = (50, 1000, 10_000, 100_000)
    jobs = {f"{n:,}": timed(lambda n=n: reader.answer(question, text[:n])) for n in sizes}
    reader.answer(question, text[:50])
    print(
        tabulate(race(jobs, rounds=1).items(), ["characters", "seconds"], "github", floatfmt=".2f")
    )


@app.command()
def skipping(data: str) -> None:
    """F1 with and without skipping windows, on the quarter of the scored questions that share the
    fewest character pairs with their passage."""

    def shared(example: Example) -> float:
        pairs = ["".join(pair) for pair in itertools.pairwise(example["question"])]
        return sum(pair in example["context"] for pair in pairs) / len(pairs)

    run = mrclib.run(Config(data=data))
    reader, scored = run.reader(), splits.split(Config(data=data)).scored
    hardest = sorted(scored, key=shared)[: len(scored) // 4]
    reader.config = reader.config.but(skip_below=0)
    every = records.marked(hardest, reader.predict(hardest), run.record.metric)
    skipped = run.answers[run.answers.id.isin(every.id)]
    gain = statistics.paired([skipped], [every])
    print(f"{len(every)} questions: every window {100 * every.f1.mean():.1f}, skipping", end=" ")
    print(f"{100 * skipped.f1.mean():.1f}, difference [{gain.low:+.1f}, {gain.high:+.1f}]")


if __name__ == "__main__":
    app()
