from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from mrclib import Config, profiles, register
from mrclib.errors import BadInput
from mrclib.study.parameters import Parameters


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"epsilom": 1}, "Did you mean 'epsilon'"),
        ({"head": "fused"}, "Did you mean 'fusion'"),
        ({"adversarial": "FGM"}, "Did you mean 'fgm'"),
        ({"layers": "attention,bi-gru"}, "Did you mean 'bigru'"),
        ({"profile": "labtop"}, "Did you mean 'laptop'"),
        ({"data": "cmrc"}, "Did you mean 'cmrc2018'"),
        ({"data": "absent.csv"}, "no file absent.csv"),
        ({"norm": "batches"}, "Did you mean 'batch'"),
        ({"epsilon": -1}, "`epsilon` cannot be -1"),
        ({"epsilon": "nan"}, "`epsilon` cannot be"),
        ({"steps": "many"}, "`steps` cannot be 'many'"),
        ({"steps": None}, "`steps` or `epochs`"),
        ({"rounds": 1}, "unlabelled questions"),
        ({"accumulation": 999}, "cannot exceed"),
        ({"threshold": 1.5}, "probability"),
    ],
)
def test_a_bad_setting_is_named(settings, message):
    with pytest.raises(BadInput, match=message):
        Config(**settings)


def test_values_may_arrive_as_text():
    text = {"learning_rate": "3e-5", "restart": "false", "crop": "None", "layers": "['gru', 'gru']"}
    assert Config(**text, adversarial=None) == Config(
        learning_rate=3e-5, restart=False, crop=None, layers=["gru", "gru"]
    )


@given(
    st.sampled_from(["smoke", "laptop", "paper"]),
    st.sampled_from(list(profiles.DATA)),
    st.floats(0.01, 5),
)
def test_a_config_survives_being_stored(profile, data, epsilon):
    config = Config(profile=profile, data=data, epsilon=epsilon, layers="gru")
    assert Config.stored(config.model_dump(mode="json")) == config
    assert config.but(seed=1).but(seed=0) == config


def test_a_config_is_frozen():
    with pytest.raises(ValidationError, match="frozen"):
        Config().seed = 1


def test_the_length_asked_for_is_not_cut_by_the_recipe():
    assert (Config(steps=5000).epochs, Config(epochs=2).steps) == (None, None)


def test_the_paper_profile_has_the_papers_settings():
    pert, fusion = (Config(profile="paper", data=name) for name in ("drcd", "cail2019"))
    assert (pert.learning_rate, pert.batch_size, pert.steps, pert.warmup) == (5e-5, 24, 3000, 0.11)
    assert (fusion.learning_rate, fusion.batch_size, fusion.epochs) == (2e-5, 20, 3)
    for config in (pert, fusion):
        assert (config.window, config.dropout, config.split) == (512, 0.1, "official")
        assert not any((config.crop, config.sample, config.skip_below, config.freeze_layers))


@pytest.mark.parametrize(
    ("context", "answer", "encoder", "head"),
    [
        ("水库建于1987年。", "1987年", profiles.CHINESE, "span"),
        ("The mill was shut in May.", "YES", profiles.ENGLISH, "fusion"),
        ("Die Mühle schloss im Mai.", "Mai", "google-bert/bert-base-multilingual-cased", "span"),
    ],
)
def test_defaults_suit_a_user_s_data(context, answer, encoder, head):
    config = Config(data=pd.DataFrame([{"question": "?", "context": context, "answer": answer}]))
    assert (config.encoder, config.head, config.epochs) == (encoder, head, None)


def test_the_docs_name_every_setting():
    page = (Path(__file__).parents[1] / "docs" / "settings.md").read_text(encoding="utf-8")
    assert not [name for name in Config.model_fields if f"`{name}`" not in page]


def test_a_built_in_name_cannot_be_taken():
    with pytest.raises(BadInput, match="built-in"):
        register("perturber", "fgm")(object)


def notebook(injected):
    cells = ["# Parameters: ours\nprofile = 'laptop'\nseeds = None", f"# Parameters\n{injected}"]
    namespace = {"In": cells, "unrelated": 1}
    exec("\n".join(cells), namespace)
    return Parameters.of_notebook(namespace)


def test_a_notebook_s_parameters_are_read_from_its_cells():
    found = notebook("profile = 'smoke'\nseeds = '[0, 2]'\nrows = 'a + b, c'\nepsilon = '3e-1'")
    assert (found.profile, found.seeds, found.rows) == ("smoke", [0, 2], ["a + b", "c"])
    assert found.settings == {"epsilon": "3e-1"}
    assert notebook("seed = 0").seeds == [0]


@pytest.mark.parametrize(
    ("injected", "message"),
    [
        ("profil = 'paper'", "'profile'"),
        ("train = 'mising'", "'missing'"),
        ("seeds = 'x'", "`seeds`"),
        ("epsilon = 0", "`epsilon`"),
    ],
)
def test_a_bad_parameter_stops_a_notebook(injected, message):
    with pytest.raises(BadInput, match=message):
        notebook(injected)


@pytest.mark.parametrize(("count", "answer", "bias"), [(50, "", -4), (800, "", 0), (50, "YES", 0)])
def test_a_small_file_s_reader_is_held_back_from_saying_none(count, answer, bias):
    rows = [{"question": "?", "context": f"{i} of the", "answer": answer} for i in range(count)]
    assert Config(data=rows).null_bias == bias
