"""The three profiles: what each changes in `Config`'s defaults, for each kind of data."""

from typing import Any

Settings = dict[str, Any]

TINY = "tiny"
CHINESE = "google-bert/bert-base-chinese"
ENGLISH = "google-bert/bert-base-uncased"

# What a set needs under any profile.
DATA: dict[str, Settings] = {
    "cmrc2018": {"encoder": CHINESE, "head": "span"},
    "drcd": {"encoder": CHINESE, "head": "span"},
    "cail2019": {"encoder": CHINESE, "head": "fusion"},
    "squad2": {"encoder": ENGLISH, "head": "fusion"},
    "scimeta": {"encoder": CHINESE, "head": "fusion"},
}

SMOKE: Settings = {
    "split": "embedded",
    "encoder": TINY,
    "precision": "fp32",
    "steps": 6,
    "batch_size": 8,
    "learning_rate": 3e-3,
    "crop": 64,
    "window": 128,
    "overlap": 16,
    "sample": 24,
    "threshold": 0.0,
    "round_epochs": 1,
}

# Chosen on slices of the training data. docs/settings.md gives the reasons.
LAPTOP: Settings = {
    "split": "held",
    "sample": 1000,
    "steps": 350,
    "epochs": 3,
    "batch_size": 14,
    "learning_rate": 4e-4,
    "warmup": 0.15,
    "new_layer_rate": 3.0,
    "layer_decay": 0.85,
    "head_spread": 0.02,
    "freeze_embeddings": True,
    "freeze_layers": 2,
    "freeze_feed_forward": True,
    "dropout": 0.0,
    "crop": 96,
    "balance_yes_no": True,
    "window": 128,
    "overlap": 32,
    "skip_below": 0.3,
    "threshold": 0.7,
    "round_epochs": 1,
    "round_rate": 0.25,
}
LAPTOP_DATA: dict[str, Settings] = {
    "cail2019": {"pool": 1000},
    # From plain BERT, a few minutes do not get past the always-empty answer. This encoder has
    # learnt spans from SQuAD 1.1's training articles, and has six layers.
    "squad2": {
        "encoder": "distilbert/distilbert-base-uncased-distilled-squad",
        "pool": 1000,
        "steps": 400,
        "batch_size": 12,
        "learning_rate": 3e-4,
        "layer_decay": 0.9,
        "freeze_layers": 0,
        "crop": 176,
        "negatives": 0.05,
        "window": 192,
        "overlap": 48,
        "null_bias": -0.5,
    },
}

# Section 3.1.2 of the fusion paper, and Table 2 and section 4.1 of the PERT paper.
FUSION_PAPER: Settings = {"epochs": 3, "batch_size": 20, "learning_rate": 2e-5, "warmup": 0.1}
PERT_PAPER: Settings = {
    "encoder": "hfl/chinese-pert-base",
    "steps": 3000,
    "batch_size": 24,
    "learning_rate": 5e-5,
    "warmup": 0.11,
}
PAPER_DATA: dict[str, Settings] = {
    "cmrc2018": PERT_PAPER,
    "drcd": PERT_PAPER,
    "scimeta": PERT_PAPER | {"steps": None, "epochs": 10},
}

# Self-training in the study's tables. Other `paper` rows train on the whole official file.
ROUNDS = {"smoke": 2, "laptop": 3, "paper": 5}
POOL: dict[str, Settings] = {
    # After a few steps a reader says "no answer" to everything, and no round would train.
    "smoke": {"pool": 24, "null_bias": -10.0},
    "laptop": {"pool": 1000},
    "paper": {"pool": 10_000},
}
CHEAP: Settings = {"rounds": 1, "selection": "balanced", "rehearse": True}
# The labelled sizes in our version of the fusion paper's Figure 4.
SIZES = {"smoke": (16, 32), "laptop": (125, 250, 500, 1000), "paper": (2500, 5000, 10_000, 20_000)}
# Questions in each robustness trial.
STRESS = {"smoke": 8, "laptop": 250, "paper": 1000}

# With no pretraining, it needs a high rate and many more steps, which are cheap.
QANET: dict[str, Settings] = {
    "smoke": {"blocks": 1},
    "laptop": {"blocks": 1, "steps": 1200, "epochs": None, "batch_size": 32, "learning_rate": 2e-3},
    "paper": {"steps": None, "epochs": 30, "batch_size": 32, "learning_rate": 1e-3, "warmup": 0.05},
}

# The papers' other encoders.
ENCODERS = {
    "BERT": CHINESE,
    "RoBERTa": "clue/roberta_chinese_base",
    "RoBERTa-wwm-ext": "hfl/chinese-roberta-wwm-ext",
    "MacBERT": "hfl/chinese-macbert-base",
    "PERT": "hfl/chinese-pert-base",
    "Chinese ELECTRA": "hfl/chinese-electra-180g-base-discriminator",
    "ELECTRA": "google/electra-base-discriminator",
    "ALBERT": "albert/albert-base-v2",
}


def encoder(name: str, profile: str) -> Settings:
    """The settings of a row that is named after its encoder."""
    settings: Settings = {"encoder": TINY if profile == "smoke" else ENCODERS[name]}
    if profile == "paper" and name.endswith(("ALBERT", "ELECTRA")):  # Its section 3.1.2.
        settings |= {"learning_rate": 3e-5, "batch_size": 8}
    if profile == "laptop" and name in ("ALBERT", "ELECTRA"):  # Twice as deep as SQuAD's usual one.
        settings["prolong"] = 0.5
    if profile == "laptop" and name == "ALBERT":  # One block serves as all twelve.
        settings["learning_rate"] = 1e-4
    return settings


def recipe(profile: str, data: str, model: str = "reader") -> Settings:
    """The settings that `profile` gives to a benchmark, the embedded set or a user's file."""
    if data in DATA:
        needs = DATA[data]
    else:
        from mrclib.data.defaults import suited_to

        needs = suited_to(data, profile)
    if profile == "smoke":
        settings = needs | SMOKE
    elif profile == "laptop":
        settings = LAPTOP | needs | LAPTOP_DATA.get(data, {})
    else:
        settings = needs | PAPER_DATA.get(data, FUSION_PAPER)
    # It needs only a tokenizer, so under `paper` too it takes the one that is easiest to get.
    tokenizer = {"encoder": needs["encoder"]} if profile == "paper" else {}
    return settings | tokenizer | QANET[profile] if model == "qanet" else settings


# Notebook 00's reader has the parts of both papers. It is asked about passages of any length, and
# a sum would make its leaning to yes or no grow with that length.
DEMONSTRATION: Settings = {"layers": ("attention", "bigru"), "head": "fusion", "pooling": "mean"}
