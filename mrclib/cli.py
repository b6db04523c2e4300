"""The `mrc` command. Each command imports what it needs, so the light ones start at once."""

import io
import json
import sys
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from mrclib.errors import BadInput, MrcError
from mrclib.paths import cache_folder, default_results
from mrclib.registry import check_name

app = typer.Typer(
    help="Train, score and study machine reading comprehension models.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

Profile = Annotated[str, Option(help="smoke, laptop or paper.")]
Folder = Annotated[Path, Argument(metavar="DIR", help="A saved reader.")]
Results = Annotated[Path | None, Option(metavar="DIR", help="Where to write. [default: out]")]
Settings = Annotated[
    list[str] | None,
    Option("-p", metavar="KEY VALUE", help="A setting, such as -p epsilon 0.5. May be repeated."),
]
JOINT = "\0"  # Typer has no repeated option with two values, so `main` joins each pair.


def _settings(pairs: list[str] | None) -> dict[str, Any]:
    if any(JOINT not in pair for pair in pairs or ()):
        raise BadInput("-p takes a name and a value, as in: -p epsilon 0.5")
    return dict(pair.split(JOINT, 1) for pair in pairs or ())


def _print(value: Any) -> None:
    print(json.dumps(value, ensure_ascii=False))


@app.command()
def study(
    profile: Profile = "laptop",
    only: Annotated[list[str] | None, Option(help="A notebook's number, such as 05.")] = None,
    results: Results = None,
    train: Annotated[str | None, Option(help="auto, never, missing or all.")] = None,
    settings: Settings = None,
) -> None:
    """Run the notebooks, and write their tables and figures."""
    from mrclib.study.driver import run_notebooks

    given = {"profile": profile, "results": results and str(results), "train": train}
    run_notebooks(only or [], given | _settings(settings))


@app.command()
def train(
    data: Annotated[str, Argument(help="A benchmark's name, scimeta, or a file.")],
    out: Annotated[Path, Option(metavar="DIR", help="Where to save the reader.")],
    profile: Profile = "laptop",
    results: Results = None,
    settings: Settings = None,
) -> None:
    """Train a reader, save it, and print its scores."""
    from mrclib.config import Config

    config = Config(**{"data": data, "profile": profile} | _settings(settings))

    from mrclib import hardware
    from mrclib.saving import check_target
    from mrclib.study.runs import with_weights

    check_target(out)
    if (results or default_results()).resolve().is_relative_to(out.resolve()):
        results = cache_folder() / "results"  # The reader's folder holds the reader alone.
    run, reader = with_weights(config, results)
    if hardware.processes().is_main_process:
        reader.save(out)
        _print({**run.scores, "questions": run.record.examples["scored"], "reader": str(out)})


@app.command()
def predict(
    folder: Folder,
    file: Annotated[str, Argument(help="A file of questions, or a benchmark's name.")],
    submission: Annotated[
        str, Option(help="The layout that a benchmark asks for: squad2, cmrc or cail.")
    ] = "squad2",
) -> None:
    """Answer a file's questions, and print {id: answer} as JSON."""
    from mrclib.data.loading import examples
    from mrclib.data.predictions import write_predictions
    from mrclib.metrics import METRICS

    check_name("layout", submission, METRICS)
    questions = examples(file)

    from mrclib.reader import Reader

    answers = Reader.load(folder).predict(questions)
    texts = {each["id"]: answer.text for each, answer in zip(questions, answers, strict=True)}
    print(write_predictions(texts, submission))


@app.command()
def ask(
    folder: Folder,
    question: Annotated[str, Option(help="The question.")],
    context: Annotated[str, Option(help="The passage that may answer it.")],
    top_k: Annotated[int, Option(min=1, help="How many answers to print, one a line.")] = 1,
) -> None:
    """Answer one question, and print the text, kind, offsets and confidence as JSON."""
    from mrclib.reader import Reader

    for answer in Reader.load(folder).answer(question, context, top_k):
        _print(answer.to_dict())


@app.command()
def score(
    gold: Annotated[str, Argument(help="A labelled file, or a benchmark's name.")],
    predictions: Annotated[Path, Argument(help="What `mrc predict` printed.")],
    metric: Annotated[str, Option(help="squad2, cmrc (also for DRCD) or cail.")],
) -> None:
    """Score predictions as the benchmark's official script does."""
    from mrclib import metrics
    from mrclib.data.files import read_domains
    from mrclib.data.loading import examples
    from mrclib.data.predictions import read_predictions

    check_name("metric", metric, metrics.METRICS)
    domains = read_domains(gold) if metric == "cail" and Path(gold).is_file() else None
    _print(metrics.score(examples(gold), read_predictions(predictions), metric, domains))


@app.command()
def convert(file: Annotated[str, Argument(help="A file of questions.")]) -> None:
    """Print a file as it is understood, one JSON line for each example."""
    from mrclib.data.loading import examples

    for example in examples(file):
        _print(example)


@app.command()
def fetch(
    profile: Profile = "laptop",
    baselines: Annotated[
        bool, typer.Option(help="Also the encoders of the baselines' rows.")
    ] = False,
) -> None:
    """Download a profile's benchmarks and encoders, for machines without a network."""
    from mrclib.study.fetching import fetch_all

    fetch_all(profile, baselines)


def main(arguments: list[str] | None = None) -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    words = list(sys.argv[1:] if arguments is None else arguments)
    for i in range(len(words)):
        if words[i : i + 1] == ["-p"]:
            words[i + 1 : i + 3] = [JOINT.join(words[i + 1 : i + 3])]
    try:
        app(words, prog_name="mrc")
    except (MrcError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(1)
