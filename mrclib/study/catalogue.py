"""The two papers' claims, and the systems that each compares.

The controls of equal compute, the attack and the distractor are our own tests of them.
"""

from mrclib import profiles
from mrclib.profiles import Settings
from mrclib.study.claims import Claim

BOTH: Settings = {"layers": ["attention", "bigru"]}
FGM, PGD = BOTH | {"adversarial": "fgm"}, BOTH | {"adversarial": "pgd"}


def systems(profile: str) -> dict[str, Settings]:
    """The rows of notebooks 02 to 08 that the claims name, so they find the same stored runs."""
    pooled = profiles.POOL[profile]
    looped = pooled | {"rounds": profiles.ROUNDS[profile]}
    few, *_, many = profiles.SIZES[profile]
    rows: dict[str, Settings] = {
        "fusion": {"head": "fusion"},
        "span head": {"head": "span"},
        "NeurQuRI": {"head": "neurquri"},
        "three losses": {"head": "three_losses"},
        "pipeline": {"model": "pipeline"},
        "first reader": pooled,
        "self-training": looped,
        "control": looped | {"control": True},
        "few": pooled | {"labelled": few},
        "few self-trained": looped | {"labelled": few},
        "many": pooled | {"labelled": many},
        "many self-trained": looped | {"labelled": many},
        "QANet": {"model": "qanet"},
        "encoder": {},
        "attention": {"layers": ["attention"]},
        "GRU": {"layers": ["gru"]},
        "BiGRU": {"layers": ["bigru"]},
        "both": BOTH,
        "FGM": FGM,
        "PGD": PGD,
        "FGM at 1": FGM | {"epsilon": 1},
        "FGM at 2": FGM | {"epsilon": 2},
        "PGD at 0.5": PGD | {"epsilon": 0.5},
        "2x steps": BOTH | {"prolong": 2},
        "4x steps": BOTH | {"prolong": 4},
    }
    for name in profiles.ENCODERS:
        rows[name] = {"head": "span"} | profiles.encoder(name, profile)
    rows |= {"PERT + FGM": rows["PERT"] | FGM, "PERT + PGD": rows["PERT"] | PGD}
    # scimeta has all four kinds of answer.
    for name in ("BERT", "PERT", "PERT + FGM", "PERT + PGD"):
        rows[f"{name} with fusion"] = rows[name] | {"head": "fusion"}
    for name in ("both", "FGM", "PGD"):
        rows[f"{name} on trial"] = rows[name] | {"stress": profiles.STRESS[profile]}
    return rows


def _on(sets: str, *claims: tuple[str, str, str]) -> list[Claim]:
    return [
        Claim(text, data, ours, theirs) for data in sets.split() for text, ours, theirs in claims
    ]


FUSION = [
    *_on(
        "squad2 cail2019",
        ("Fusion beats BERT's span head", "fusion", "span head"),
        ("Fusion beats NeurQuRI", "fusion", "NeurQuRI"),
        ("Self-training helps", "self-training", "first reader"),
        ("Self-training beats the same extra steps", "self-training", "control"),
    ),
    Claim("ALBERT beats fusion", "squad2", "ALBERT", "fusion"),
    Claim("ELECTRA beats fusion", "squad2", "ELECTRA", "fusion"),
    Claim("Fusion beats ELECTRA", "cail2019", "fusion", "Chinese ELECTRA"),
    Claim("Fusion beats three losses", "cail2019", "fusion", "three losses"),
    Claim("Fusion beats a pipeline", "cail2019", "fusion", "pipeline"),
    Claim("Three losses beat a pipeline", "cail2019", "three losses", "pipeline"),
    Claim("More labels help", "cail2019", "many", "few"),
    Claim("Self-training helps with few labels", "cail2019", "few self-trained", "few"),
    Claim(
        "It helps more with few labels than with many",
        "cail2019",
        ("few self-trained", "few"),
        ("many self-trained", "many"),
    ),
]

ENCODERS = [
    *_on(
        "cmrc2018 drcd",
        ("Pre-training beats QANet", "BERT", "QANet"),
        ("PERT beats BERT", "PERT", "BERT"),
        ("PERT + PGD beats PERT", "PERT + PGD", "PERT"),
        *(
            (f"PERT + FGM beats {name}", "PERT + FGM", name)
            for name in ("PERT", "MacBERT", "RoBERTa-wwm-ext", "RoBERTa", "BERT")
        ),
    ),
    Claim("PERT beats BERT", "scimeta", "PERT with fusion", "BERT with fusion"),
    Claim("PERT + FGM beats PERT", "scimeta", "PERT + FGM with fusion", "PERT with fusion"),
    Claim("PERT + PGD beats PERT", "scimeta", "PERT + PGD with fusion", "PERT with fusion"),
]

PARTS = [
    *_on(
        "cmrc2018 drcd",
        ("Attention helps", "attention", "encoder"),
        ("A BiGRU helps", "BiGRU", "encoder"),
        ("A GRU helps", "GRU", "encoder"),
        ("Attention and a BiGRU help", "both", "encoder"),
        ("FGM helps", "FGM", "both"),
        ("FGM beats training twice as long", "FGM", "2x steps"),
    ),
    *_on(
        "cmrc2018",
        ("PGD helps", "PGD", "both"),  # On DRCD, the paper's own PGD does not.
        ("PGD beats training four times as long", "PGD", "4x steps"),
        ("FGM is better at ε = 2 than at 1", "FGM at 2", "FGM at 1"),
        ("PGD is better at ε = 0.5 than at 0.1", "PGD at 0.5", "PGD"),
    ),
    *(
        Claim(f"{method} {what}", "cmrc2018", f"{method} on trial", "both on trial", trial)
        for method in ("FGM", "PGD")
        for trial, what in [
            ("attack 0.1", "loses less to an attack of 0.1"),
            ("distractor", "loses less to a distractor"),
            ("scimeta, fine-tuned", "helps on scientific text"),
        ]
    ),
]
