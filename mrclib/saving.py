"""A saved reader's folder: JSON and safetensors, and nothing that runs when it is loaded."""

import shutil
import tempfile
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel
from safetensors.torch import load_model, save_file
from tokenizers import Tokenizer

from mrclib import registry
from mrclib.config import Config
from mrclib.data.examples import Kind
from mrclib.data.tokens import Vocabulary
from mrclib.errors import BadInput
from mrclib.models.model import Model

FILES = ("reader.json", "config.json", "tokenizer.json", "model.safetensors")


class Card(BaseModel):
    """reader.json"""

    format: Literal[1] = 1
    kinds: list[Kind]
    no_bias: float = 0.0
    config: dict[str, Any]


def check_target(folder: Path) -> None:
    """Refuse a place where saving would destroy something that is not a saved reader."""
    if folder.exists() and not folder.is_dir():
        raise BadInput(f"{folder} is a file. A reader is saved as a folder.")
    present = {path.name for path in folder.glob("*") if not path.name.startswith(".")}
    if present and "reader.json" not in present:
        raise BadInput(f"{folder} holds other files. Save the reader to a new or empty folder.")


def save(folder: Path, model: Model, vocabulary: Vocabulary, card: Card) -> None:
    check_target(folder)
    folder.mkdir(parents=True, exist_ok=True)
    weights = {name: value.cpu().contiguous() for name, value in model.state_dict().items()}
    # All is written aside first, so that a full disk leaves an earlier reader as it was.
    with tempfile.TemporaryDirectory(dir=folder, prefix=".saving-") as name:
        aside = Path(name)
        (aside / "reader.json").write_text(card.model_dump_json(indent=1), encoding="utf-8")
        (aside / "config.json").write_text(model.architecture(), encoding="utf-8")
        vocabulary.tokenizer.save(str(aside / "tokenizer.json"))
        save_file(weights, aside / "model.safetensors")
        shutil.copymode(aside / "reader.json", aside / "model.safetensors")
        # The weights go first and come back last: old and new files never load as a mixture.
        (folder / "model.safetensors").unlink(missing_ok=True)
        for file in FILES:
            (aside / file).replace(folder / file)


def is_whole(folder: Path) -> bool:
    return all((folder / file).is_file() for file in FILES)


def load(folder: Path) -> tuple[Model, Vocabulary, Config, Card]:
    if not is_whole(folder):
        missing = ", ".join(sorted(file for file in FILES if not (folder / file).is_file()))
        raise BadInput(f"{folder} is not a saved reader: it lacks {missing}.")
    try:
        card = Card.model_validate_json((folder / "reader.json").read_bytes())
        config = Config.stored(card.config)
        model = registry.lookup("model", config.model).blank(folder, config)
        load_model(model, folder / "model.safetensors")  # Strict: no layer is left random.
        vocabulary = Vocabulary(Tokenizer.from_file(str(folder / "tokenizer.json")))
    except BadInput as error:
        raise BadInput(
            f"The reader in {folder} cannot be built: {error} If it uses a head, layer or "
            "perturber of your own, register that before loading."
        ) from None
    except Exception as error:  # tokenizers raises nothing more specific.
        raise BadInput(
            f"The reader in {folder} is damaged, or is from a newer mrclib: {error}"
        ) from error
    return model, vocabulary, config, card
