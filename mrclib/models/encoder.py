"""A pretrained encoder, by name or folder."""

import re
import string
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
import transformers
from torch import Tensor, nn
from transformers.initialization import no_init_weights

from mrclib.config import Config
from mrclib.data import scimeta
from mrclib.data.tokens import Vocabulary
from mrclib.data.windows import Batch
from mrclib.errors import BadInput, Unavailable
from mrclib.models import fastpath
from mrclib.profiles import TINY

CHINESE_BERT_TOKENS = 21_128
DROPOUTS = ("hidden_dropout_prob", "attention_probs_dropout_prob", "dropout", "attention_dropout")


class Encoder(nn.Module):
    """Token ids to hidden states, with an opening for a perturbation of the word embeddings."""

    def __init__(self, model: Any, config: Config) -> None:
        super().__init__()
        if getattr(model, "pooler", None) is not None:
            model.pooler = None
        self.model = model
        self.width: int = model.config.hidden_size
        self.embedding_size: int = model.get_input_embeddings().weight.shape[1]
        self.unpadded = fastpath.enable(model)

        longest = model.config.max_position_embeddings - fastpath.first_position(model)
        if max(config.window, config.crop or 0) > longest:
            raise BadInput(f"{config.encoder} reads {longest} tokens: lower `window` and `crop`.")
        blocks = min(config.freeze_layers, model.config.num_hidden_layers - 1)  # Never all.
        for name, weight in model.named_parameters():
            depth = self.depth(name)
            frozen = config.freeze_embeddings if depth == 0 else depth <= blocks
            if depth and weight.ndim > 1 and not re.search("attention|attn", name):
                frozen |= config.freeze_feed_forward
            weight.requires_grad_(not frozen)

    def depth(self, name: str) -> int:
        """0 for the embeddings, 1 for the first block, and so on. Shared blocks count as last."""
        if block := re.search(r"\blayers?\.(\d+)\.", name):
            return int(block[1]) + 1
        return 0 if name.startswith("embeddings") else self.model.config.num_hidden_layers

    def forward(self, batch: Batch, delta: Tensor | None = None) -> Tensor:
        words = self.model.get_input_embeddings()(batch.ids)  # [windows, tokens, embedding size]
        if delta is not None:
            words = words + delta
        if self.unpadded:
            return fastpath.encode(self.model, words, batch)
        inputs = {"inputs_embeds": words, "attention_mask": batch.mask}
        if getattr(self.model.config, "type_vocab_size", 0) > 1:
            inputs["token_type_ids"] = batch.segments
        return self.model(**inputs).last_hidden_state  # [windows, tokens, width]


def with_dropout(shape: Any, config: Config) -> Any:
    """Set the dropout rate, except where the family was pretrained without any (ALBERT v2)."""
    shape.update({name: config.dropout for name in DROPOUTS if getattr(shape, name, 0)})
    return shape


def sinusoids(length: int, width: int, longest: float = 10_000) -> Tensor:
    """The Transformer's fixed position vectors [length, width]."""
    angles = torch.arange(length)[:, None] / longest ** torch.linspace(0, 1, width // 2)
    return torch.cat([angles.sin(), angles.cos()], 1)


@contextmanager
def _from_the_hub(config: Config) -> Iterator[None]:
    # Its report of the unused pretraining head would alarm the reader of every notebook.
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        yield
    except (OSError, ValueError) as error:
        raise Unavailable(
            f"The encoder {config.encoder!r} cannot be loaded ({str(error).splitlines()[0]}). "
            "Check its name and the network, set HF_ENDPOINT to a mirror, or set `encoder` to a "
            "folder that holds it."
        ) from error


def _describe(config: Config) -> tuple[Any, Vocabulary]:
    """An encoder's shape and vocabulary, without its weights."""
    with _from_the_hub(config):
        shape = transformers.AutoConfig.from_pretrained(config.encoder)
        tokenizer: Any = transformers.AutoTokenizer
        # A Chinese "RoBERTa" is a BERT that was trained in RoBERTa's way, whatever its file says.
        if shape.model_type in ("bert", "roberta") and shape.vocab_size == CHINESE_BERT_TOKENS:
            as_bert = shape.to_dict() | {"model_type": "bert", "pad_token_id": 0}
            shape = transformers.BertConfig.from_dict(as_bert)
            tokenizer = transformers.BertTokenizer
        return shape, Vocabulary(tokenizer.from_pretrained(config.encoder).backend_tokenizer)


def load_vocabulary(config: Config) -> Vocabulary:
    return _tiny_vocabulary() if config.encoder == TINY else _describe(config)[1]


def load_pretrained(config: Config) -> tuple[Encoder, Vocabulary]:
    if config.encoder == TINY:
        vocabulary = _tiny_vocabulary()
        return _tiny(config, vocabulary), vocabulary
    shape, vocabulary = _describe(config)
    with _from_the_hub(config):
        shape = with_dropout(shape, config)
        model, report = transformers.AutoModel.from_pretrained(
            config.encoder, config=shape, dtype="float32", output_loading_info=True
        )
    if missing := sorted(name for name in report["missing_keys"] if "pooler" not in name):
        raise BadInput(f"{config.encoder} lacks {len(missing)} weights, such as {missing[0]}.")
    return Encoder(model, config), vocabulary


def load_untrained(folder: Path, config: Config) -> Encoder:
    """The architecture saved in `folder`, waiting for its weights."""
    shape = transformers.AutoConfig.from_pretrained(folder)
    with no_init_weights():
        return Encoder(transformers.AutoModel.from_config(shape, dtype="float32"), config)


def _tiny_vocabulary() -> Vocabulary:
    """It spells out the embedded set."""
    text = "".join(each["context"] + each["question"] for each in scimeta.examples()).lower()
    letters = sorted(set(text + string.ascii_lowercase + string.digits + string.punctuation))
    pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "yes", "no", *letters]
    pieces += [f"##{letter}" for letter in letters if letter.isascii()]
    tokenizer = transformers.BertTokenizer(vocab={piece: i for i, piece in enumerate(pieces)})
    return Vocabulary(tokenizer.backend_tokenizer)


def _tiny(config: Config, vocabulary: Vocabulary) -> Encoder:
    """A two-layer BERT with random weights."""
    shape = transformers.BertConfig(
        vocab_size=max(vocabulary.tokenizer.get_vocab().values()) + 1,
        hidden_size=32,
        num_hidden_layers=2,
        num_attention_heads=2,
        intermediate_size=64,
    )
    model = transformers.BertModel(with_dropout(shape, config))
    return Encoder(model, config)
