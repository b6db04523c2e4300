"""The peer: `transformers.Trainer` with `AutoModelForQuestionAnswering`, well tuned."""

import tempfile
import time
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
import transformers

from mrclib import hardware
from mrclib.data.examples import Example

Features = list[dict[str, Any]]

transformers.logging.set_verbosity_error()
transformers.logging.disable_progress_bar()


@dataclass(frozen=True)
class Setup:
    """What the benchmark searches over. The defaults are the library's own."""

    attention: str = "sdpa"
    batch: int = 8
    half: bool = False
    compiled: bool = False
    workers: int = 0


def now() -> float:
    if torch.accelerator.is_available():
        torch.accelerator.synchronize()
    return time.perf_counter()


def load(encoder: str, setup: Setup, dropout: float = 0.1) -> tuple[Any, Any]:
    model = transformers.AutoModelForQuestionAnswering.from_pretrained(
        encoder,
        attn_implementation=setup.attention,
        hidden_dropout_prob=dropout,
        attention_probs_dropout_prob=dropout,
    )
    for block in model.bert.encoder.layer if setup.compiled else ():
        block.compile(dynamic=True)  # The blocks share their code, so it is compiled once.
    return model, transformers.AutoTokenizer.from_pretrained(encoder, do_lower_case=True)


class Clock(transformers.TrainerCallback):
    """Times the steps alone, so that setting up a Trainer is not held against it."""

    def on_train_begin(self, *_: Any, **__: Any) -> None:
        self.began = now()

    def on_train_end(self, *_: Any, **__: Any) -> None:
        self.seconds = now() - self.began


class Trainer(transformers.Trainer):
    """With `attack_steps`, the usual FGM or PGD hook, which edits the embedding matrix."""

    attack_steps = 0
    epsilon = 0.1

    def training_step(self, model: Any, inputs: Any, count: Any = None) -> torch.Tensor:
        loss = super().training_step(model, inputs, count)
        if not self.attack_steps:
            return loss
        matrix = self.model.get_input_embeddings().weight
        original, weights = matrix.data.clone(), list(self.model.parameters())
        clean = [weight.grad for weight in weights]
        for step in range(self.attack_steps):
            moved = matrix.data - original + self.epsilon * matrix.grad / matrix.grad.norm()
            matrix.data = original + moved * (self.epsilon / moved.norm()).clamp(max=1)
            last = step == self.attack_steps - 1
            for weight, gradient in zip(weights, clean, strict=True):
                weight.grad = gradient if last else None
            super().training_step(model, inputs, count)
        matrix.data = original
        return loss


def trainer(model: Any, tokenizer: Any, setup: Setup, **arguments: Any) -> Trainer:
    dtype = hardware.dtype("auto" if setup.half else "fp32")
    settings = transformers.TrainingArguments(
        tempfile.gettempdir(),
        per_device_train_batch_size=setup.batch,
        per_device_eval_batch_size=setup.batch,
        bf16=dtype == torch.bfloat16,
        fp16=dtype == torch.float16,
        use_cpu=hardware.device().type == "cpu",
        optim="adamw_torch_fused",
        dataloader_num_workers=setup.workers,
        logging_nan_inf_filter=not setup.half,  # It makes every step wait for the card.
        remove_unused_columns=False,
        save_strategy="no",
        logging_strategy="no",
        report_to="none",
        disable_tqdm=True,
        **arguments,
    )
    collator = transformers.DataCollatorWithPadding(tokenizer)
    made = Trainer(model, settings, collator, callbacks=[Clock()])
    made.remove_callback(transformers.PrinterCallback)
    return made


def train(made: Trainer, features: Features) -> float:
    """Train on `features`, and return the seconds that the steps took."""
    made.train_dataset = features
    made.train()
    return next(c for c in made.callback_handler.callbacks if isinstance(c, Clock)).seconds


def logits(model: Any, tokenizer: Any, setup: Setup, features: Features) -> list[np.ndarray]:
    """Start and end logits [tokens, 2] of each window, in batches sorted by length.

    The weights are cast once, which is faster than the autocast of `Trainer.predict`.
    """
    order = sorted(range(len(features)), key=lambda i: len(features[i]["input_ids"]))
    found = {}
    for at in range(0, len(order), setup.batch):
        chosen = order[at : at + setup.batch]
        names = ("input_ids", "token_type_ids")
        batch = tokenizer.pad(
            [{n: features[i][n] for n in names} for i in chosen], return_tensors="pt"
        )
        with torch.no_grad():
            output = model(**batch.to(hardware.device()))
        scores = torch.stack([output.start_logits, output.end_logits], -1).float().cpu().numpy()
        found |= dict(zip(chosen, scores, strict=True))
    return [found[i] for i in range(len(features))]


def for_inference(model: Any, setup: Setup) -> Any:
    return model.to(hardware.device(), hardware.dtype("auto" if setup.half else "fp32")).eval()


def windows(tokenizer: Any, examples: list[Example], length: int, stride: int) -> Features:
    """The tokenizer's sliding windows, with the characters of each passage token."""
    encoded = tokenizer(
        [example["question"] for example in examples],
        [example["context"] for example in examples],
        truncation="only_second",
        max_length=length,
        stride=stride,
        return_overflowing_tokens=True,
        return_offsets_mapping=True,
    )
    return [
        {
            "input_ids": encoded["input_ids"][i],
            "token_type_ids": encoded["token_type_ids"][i],
            "example": owner,
            "offsets": [
                offset if part == 1 else None
                for offset, part in zip(
                    encoded["offset_mapping"][i], encoded.sequence_ids(i), strict=True
                )
            ],
        }
        for i, owner in enumerate(encoded["overflow_to_sample_mapping"])
    ]


def labelled(features: Features, examples: list[Example]) -> Features:
    """Training features: a window without the whole answer points at `[CLS]`."""
    made = []
    for feature in features:
        answer = examples[feature["example"]]["answers"][0]
        if (begin := answer["start"]) is None:
            continue
        end = begin + len(answer["text"])
        inside = {i: offset for i, offset in enumerate(feature["offsets"]) if offset}
        touched = [i for i, (a, b) in inside.items() if a < end and b > begin]
        whole = touched and inside[touched[0]][0] <= begin and inside[touched[-1]][1] >= end
        first, last = (touched[0], touched[-1]) if whole else (0, 0)
        inputs = {name: feature[name] for name in ("input_ids", "token_type_ids")}
        made.append(inputs | {"start_positions": first, "end_positions": last})
    return made


def answer(
    model: Any, tokenizer: Any, setup: Setup, examples: list[Example], length: int, stride: int
) -> dict[str, str]:
    """Text to text, searching the 20 best starts and ends of each window."""
    features = windows(tokenizer, examples, length, stride)
    best: dict[int, tuple[float, int, int]] = {}
    for feature, scores in zip(features, logits(model, tokenizer, setup, features), strict=True):
        offsets, margins = feature["offsets"], scores - scores[0]
        inside = np.flatnonzero([offset is not None for offset in offsets])
        starts, ends = (inside[np.argsort(-margins[inside, side])[:20]] for side in (0, 1))
        spans = [
            (margins[first, 0] + margins[last, 1], offsets[first][0], offsets[last][1])
            for first in starts
            for last in ends
            if 0 <= last - first < 100
        ]
        best[feature["example"]] = max([*spans, best.get(feature["example"], (-np.inf, 0, 0))])
    return {
        examples[i]["id"]: examples[i]["context"][begin:end] for i, (_, begin, end) in best.items()
    }
