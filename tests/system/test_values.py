"""A typed value arrives as it was meant, or is refused with the cause."""

import json
import shutil
from math import inf

import pytest
import toy_envs
import yaml
from helpers import small
from hypothesis import example, given, settings
from hypothesis import strategies as st

import tf1rl
from algos import DQN
from tf1rl.agents.setup import set_up
from tf1rl.cli import train
from tf1rl.readers.formats.sidecars import _zoo_config
from tf1rl.run_folder.config import RunConfig
from tf1rl.system.files import decoded
from tf1rl.system.settings import declared

KEYWORDS = declared(DQN.Settings)["env_kwargs"]
PARSER = train._parser(DQN, "train")


def from_flags(*words):
    return KEYWORDS.read(train.read_flags(PARSER, ["--env-kwargs", *words])["env_kwargs"])


def from_file(folder, text, **options):
    (folder / "settings.yml").write_bytes(text if isinstance(text, bytes) else text.encode())
    return train.read_config(folder / "settings.yml", **options)


@pytest.fixture
def received(monkeypatch):
    """The keywords that the environment toy_envs:recording was last made with."""
    keywords = {}

    def make(**given):
        keywords.clear()
        keywords.update(given)
        return toy_envs.Constant()

    monkeypatch.setattr(toy_envs, "recording", make, raising=False)
    return keywords


MEANINGS = {
    "010": 10,
    "-7": -7,
    "1_000": 1000,
    "0x1F": 31,
    "1e3": 1000.0,
    "-.5": -0.5,
    "inf": inf,
    "-.inf": -inf,
    "no": False,
    "off": False,
    "On": True,
    "True": True,
    "None": None,
    "null": None,
    **{word: word for word in ("12:30", "2024-01-02", "y", "n", "none", "4x4", "12e4567", "it's", "a#b", "(draft)")},
    **{word: word for word in ("C:\\new\\table", "http://host/a?b=c", "two words", "é")},
    "'010'": "010",
    '"no"': "no",
    "'it''s'": "it's",
    "'C:\\new'": "C:\\new",
    "'a, b=c'": "a, b=c",
    "''": "",
    "(3,4)": (3, 4),
    "(3, 4)": (3, 4),
    "(1,)": (1,),
    "[(0, 1), (2, inf)]": [(0, 1), (2, inf)],
    "(a, no)": ("a", False),
    "{0: 1.0, '0': 2}": {0: 1.0, "0": 2},
    "{on: 1, off: [010, a/b]}": {"on": 1, "off": [10, "a/b"]},
}


@pytest.mark.parametrize("text", MEANINGS)
def test_a_flag_a_settings_file_and_a_grid_agree(text, tmp_path):
    expected = repr({"first": 1, "it": MEANINGS[text], "last": 2})
    assert repr(from_flags("first=1", f"it={text}", "last=2")) == expected
    assert repr(from_flags(f"first=1,it={text},last=2")) == expected
    assert repr(from_flags(f"{{first: 1, it: {text}, last: 2}}")) == expected
    block = f"env_kwargs:\n    first: 1\n    it: {text}\n    last: 2\n"
    assert repr(KEYWORDS.read(from_file(tmp_path, block)["env_kwargs"])) == expected
    grid = from_file(tmp_path, "grid:\n  " + block.replace("    first", "  - first"), is_sweep=True)["grid"]
    assert repr(KEYWORDS.read(grid["env_kwargs"][0])) == expected


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a=1 a=2", "a is given twice"),
        ('{"a": {"b": 1, "b": 2}}', "b is given twice"),
        ("a={1: 1, 1.0: 2}", "is given twice"),
        ("a=1 b", "a has several values"),
        ("gravity=-9,81", "a decimal point"),
        ("a=", "a has no value"),
        ("{a, b}", "does not begin with NAME="),
        ("a=(1 b=2", "brackets do not match"),
        ("a=[1 b=2]]", "brackets do not match"),
        ("a=[x, &", "brackets do not match"),
        ("a={b: 1, c}", "not JSON, Python or YAML"),
        ("a=" + "[" * 5000 + "]" * 5000, "plain values"),
    ],
    ids=range(12),
)
def test_a_flag_without_one_meaning_is_refused(text, cause):
    with pytest.raises(tf1rl.Error, match=cause):
        from_flags(text)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("env_kwargs:\n  a: 1\n  a: 2", "line 3: a is given twice"),
        ("env_kwargs: {a:1}", "a:1 has no value"),
        ("env_kwargs: {g: -9,81}", "81 has no value"),
        ("env_kwargs: {goal: (3, 4), path: a/b}", "not a Python literal"),
        ('{"seed": 1, "seed": 2}', "seed is given twice"),
        ("env_kwargs: &a {a: *a}", "not a YAML text file"),
        ("a0: &a0 [1]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40)), "200,000 values"),
    ],
    ids=range(7),
)
def test_a_file_without_one_meaning_is_refused(text, cause, tmp_path):
    with pytest.raises(tf1rl.Error, match=cause):
        from_file(tmp_path, text)


def test_no_key_is_dropped_in_silence(tmp_path, capsys, monkeypatch):
    assert from_flags("a=1", "--env-kwargs", '{"b": 2}') == from_flags("a=1;b=2") == {"a": 1, "b": 2}
    assert from_flags("a=x", "max-steps=2") == {"a": "x", "max-steps": 2}
    from_file(tmp_path, "seed: 4", is_sweep=True)
    assert "does not use the seed" in capsys.readouterr().err
    from_file(tmp_path, "env_kwargs: {a: 1, b: 2}")
    monkeypatch.chdir(tmp_path)
    with pytest.raises(tf1rl.Error, match="Unknown environment"):
        train.train("dqn", ["--config", "settings.yml", "--env-kwargs", "b=3", "--env", "Nothing-v0"], "train")
    assert "those of --config, so these are not set: a." in capsys.readouterr().err


@pytest.mark.parametrize(
    ("name", "encoding"),
    [
        ("实验/运行", "gbk"),
        ("実験結果", "cp932"),
        ("실험", "cp949"),
        ("año", "cp1252"),
        ("Größe", "cp1252"),
        ("à", "cp1252"),
    ],
)
def test_a_path_in_a_code_page_of_windows(name, encoding, tmp_path, capsys):
    text = f"save_path: runs/{name}\r\nseed: 1\r\n"
    assert from_file(tmp_path, text.encode(encoding))["save_path"] == f"runs/{name}"
    assert f"its letters are a guess: save_path: runs/{name}" in capsys.readouterr().err
    for unicode in ("utf-8", "utf-8-sig", "utf-16"):
        assert from_file(tmp_path, text.encode(unicode))["save_path"] == f"runs/{name}"
    assert not capsys.readouterr().err


@pytest.mark.parametrize(
    "normalize",
    [
        "{norm_reward: false, clip_obs: 1e3}",
        "\"{'norm_reward': False, 'clip_obs': 1e3}\"",
        "dict(norm_reward=False, clip_obs=1e3)",
    ],
)
def test_the_settings_beside_a_model_of_the_zoo(normalize, tmp_path):
    pairs = f"- - - policy\n    - !!python/name:a.B ''\n  - - normalize\n    - {normalize}\n"
    (tmp_path / "config.yml").write_text("!!python/object/apply:collections.OrderedDict\n" + pairs)
    assert _zoo_config(tmp_path / "config.yml") == {
        "normalize": {"norm_obs": True, "norm_reward": False, "clip_obs": 1000}
    }


def test_utf_8_far_into_a_long_text():
    assert decoded(("1,2\n" * 100_000 + "é").encode()).endswith("2\né")


TEXTS = st.text(max_size=8) | st.text("ab1,:= #'\"\\()[]{}\n\t\xa0\x85", max_size=8) | st.sampled_from([*MEANINGS])
JSON_LEAVES = st.none() | st.booleans() | st.integers() | st.floats() | TEXTS
KEYS = st.integers() | st.booleans() | TEXTS | st.tuples(st.integers(), st.integers())
LITERALS = st.recursive(
    JSON_LEAVES | st.binary(max_size=4) | st.sets(st.integers(0, 7), max_size=3),
    lambda inner: (
        st.lists(inner, max_size=3) | st.lists(inner, max_size=3).map(tuple) | st.dictionaries(KEYS, inner, max_size=3)
    ),
    max_leaves=6,
)
JSON = st.recursive(
    JSON_LEAVES, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXTS, inner, max_size=3), max_leaves=6
)
seeded = settings(max_examples=50, derandomize=True, database=None, deadline=None)


@seeded
@given(LITERALS.filter(lambda value: "C:\\n" not in repr(value)))
def test_any_literal_survives_flag_config_and_resume(tmp_path_factory, value):
    folder, flag, made = tmp_path_factory.getbasetemp(), f"it={value!r}", []
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(toy_envs, "recording", lambda it: made.append(it) or toy_envs.Constant(), raising=False)
        first = set_up(DQN, "toy_envs:recording", None, None, {"env_kwargs": from_flags(flag)}, None, folder)
        first.config("DQN").write(folder)
        for again in ({}, {"env_kwargs": flag}):
            set_up(DQN, "toy_envs:recording", None, None, again, RunConfig.read(folder), folder)
    assert repr(made) == repr([value] * 3)
    assert yaml.safe_load((folder / "config.yml").read_bytes())["algorithm"] == "DQN"
    (folder / "config.yml").unlink()


@seeded
@given(JSON, st.booleans())
@example("\U0001f600", True)
def test_valid_json_is_never_altered(tmp_path_factory, value, is_ascii):
    text = json.dumps({"it": value}, ensure_ascii=is_ascii)
    assert repr(from_flags(text)) == repr({"it": value})
    in_file = from_file(tmp_path_factory.getbasetemp(), f'{{"env_kwargs":\t{text}}}')
    assert repr(KEYWORDS.read(in_file["env_kwargs"])) == repr({"it": value})


@pytest.mark.usefixtures("empty_curves")
def test_a_run_is_resumed_and_played_with_its_keywords(folder, received):
    keywords = {"goal": (3, 4), "rewards": {0: 1.0}, "name": "1e3"}
    small(DQN, "toy_envs:recording", folder, env_kwargs=keywords, preset="none").learn(5).close()
    received.clear()
    DQN("toy_envs:recording", folder).close()
    assert received == keywords == RunConfig.read(folder).settings["env_kwargs"]
    with pytest.raises(tf1rl.Error, match="other settings"):
        DQN("toy_envs:recording", folder, env_kwargs=keywords | {"goal": (3, 5)})


@pytest.mark.parametrize(
    ("typed", "saved"),
    [
        ("level=010 start=12:30 map=None", {"level": 8, "start": 750, "map": "None"}),
        ({"goal": (3, 4), "rewards": {0: 1.0}}, {"goal": [3, 4], "rewards": {"0": 1.0}}),
        (None, {"a": "1e3", "b": "y", "c": "(3, 4)", "d": "inf", "e": "089", "f": "a\xa0b", "g": 1e-8}),
    ],
)
def test_a_run_of_the_first_release_keeps_the_values_that_it_ran_with(typed, saved, tmp_path, received):
    shutil.copy(toy_envs.__file__.replace("toy_envs.py", "fixtures/format-1/dqn/config.yml"), tmp_path)
    entries = yaml.safe_load((tmp_path / "config.yml").read_bytes()) | {"env": "toy_envs:recording"}
    entries["settings"]["env_kwargs"] = saved
    (tmp_path / "config.yml").write_bytes(yaml.safe_dump(entries, sort_keys=False, allow_unicode=True).encode())
    for again in ({}, {"env_kwargs": typed or saved}):
        set_up(DQN, "toy_envs:recording", "auto", None, again, RunConfig.read(tmp_path), tmp_path)
        assert repr(received) == repr(saved)
