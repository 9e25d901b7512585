import json

import numpy as np
import pandas as pd
import pytest

import itajax
from itajax import BLIM, InputError
from tests import naive_models as naive
from tests.samples import FIRM_STATES, NINE_STATES, blim, flat, simulated, structure_of

MODEL = blim(NINE_STATES)
DATA = simulated(MODEL, 700, missing=0.3)
FIELDS = [
    "state",
    "probability",
    "mastery",
    "inner_fringe",
    "outer_fringe",
    "entropy",
    "log_likelihood",
]


def joint(model, data):
    return naive.joint(model.structure.states, model.beta, model.eta, model.pi, data)


@pytest.mark.parametrize("states", [NINE_STATES, FIRM_STATES])
def test_scores_are_those_of_the_posterior(states):
    model = blim(states)
    data = simulated(model, 700, missing=0.3)
    scores, together = model.score(data), joint(model, data)
    posterior = together / together.sum(axis=1, keepdims=True)
    likeliest, (inner, outer) = posterior.argmax(axis=1), model.structure.fringes()
    expected = [
        model.structure.states[likeliest],
        posterior.max(axis=1),
        posterior @ model.structure.states,
    ]
    expected += [
        inner[likeliest],
        outer[likeliest],
        naive.entropy(posterior),
        np.log(together.sum(axis=1)),
    ]
    for field, values in zip(FIELDS, expected, strict=True):
        np.testing.assert_allclose(getattr(scores, field), values, atol=1e-12, err_msg=field)
    np.testing.assert_array_equal(scores.outer_fringe.any(axis=1), ~scores.state.all(axis=1))


def test_a_row_scores_alike_in_any_batch_even_with_ties(small_batches):
    model = BLIM(MODEL.structure, 0.1, 0.1)
    whole = model.score(DATA)
    small_batches()
    for rows in (slice(None, None, -1), slice(333, 334)):
        part = model.score(DATA[rows])
        for field in FIELDS:
            np.testing.assert_array_equal(getattr(part, field), getattr(whole, field)[rows])


def test_an_empty_row_gets_the_prior():
    scores = MODEL.score(np.full((1, 5), np.nan))
    np.testing.assert_allclose(scores.mastery[0], MODEL.pi @ MODEL.structure.states)
    assert scores.probability[0] == pytest.approx(MODEL.pi.max())
    assert scores.log_likelihood[0] == pytest.approx(0, abs=1e-12)


def test_no_rows_give_no_scores():
    assert MODEL.score(np.empty((0, 5))).to_frame().shape == (0, 15)


def test_impossible_answers_get_a_nearest_state():
    scores = BLIM(structure_of(["", "a", "abc"]), 0, 0).score([[0, 1, 1]])
    assert scores.state.tolist() == [[True] * 3]
    assert scores.log_likelihood[0] < -200


def test_frames_are_matched_by_name_and_keep_their_ids():
    frame = pd.DataFrame(DATA, columns=MODEL.items).iloc[:, ::-1].assign(id=np.arange(700)[::-1])
    scores = MODEL.score(frame)
    np.testing.assert_array_equal(scores.mastery, MODEL.score(DATA).mastery)
    assert scores.to_frame()["id"].tolist() == scores.ids.tolist() == frame["id"].tolist()
    with pytest.raises(InputError, match=r"Only in the data: f\."):
        MODEL.score(frame.rename(columns={"e": "f"}))


def test_one_learner_as_a_table():
    row = MODEL.score({"a": 1, "b": True, "c": 0, "d": 0}).to_frame().iloc[0]
    assert row[["state", "inner_fringe", "outer_fringe"]].tolist() == ["a;b", "a;b", "c;d"]


def test_next_item_leaves_the_least_expected_entropy():
    def entropy_after(row, item):
        rows = np.tile(row, (2, 1))
        rows[:, item] = 0, 1
        together = joint(MODEL, rows)
        chances = together.sum(axis=1)
        return chances @ naive.entropy(together / chances[:, None])

    for row, chosen in zip(DATA[:80], MODEL.next_item(DATA[:80]), strict=True):
        unanswered = np.flatnonzero(np.isnan(row))
        best = min(unanswered, key=lambda item: entropy_after(row, item), default=None)
        assert chosen == (None if best is None else MODEL.items[best])
        assert MODEL.next_item(row) == chosen
    assert MODEL.next_item({"c": 1}) == MODEL.next_item([np.nan, np.nan, 1, np.nan, np.nan])
    assert MODEL.next_item({}) in MODEL.items


def test_simulation_is_seeded_and_follows_the_model():
    answers, states = MODEL.simulate(50_000, seed=3, return_states=True)
    data = answers.to_numpy()
    np.testing.assert_array_equal(data, MODEL.simulate(50_000, seed=3))
    assert not np.array_equal(data, MODEL.simulate(50_000, seed=4))
    np.testing.assert_allclose(states.mean(axis=0), MODEL.pi @ MODEL.structure.states, atol=0.01)
    np.testing.assert_allclose(np.mean(data, axis=0, where=~states), MODEL.eta, atol=0.01)
    np.testing.assert_allclose(np.mean(1 - data, axis=0, where=states), MODEL.beta, atol=0.01)


@pytest.mark.parametrize("items", [None, ["Úloha 3", '"', "=1+1", "0", "1"]])
def test_the_model_file_round_trips_exactly(tmp_path, items):
    structure = itajax.KnowledgeStructure(MODEL.structure.states[::-1], items)
    model = BLIM(structure, MODEL.beta, MODEL.eta * 1e-200, MODEL.pi)
    model.save(tmp_path / "model.json")
    loaded = itajax.load_model(tmp_path / "model.json")
    assert loaded.items == model.items
    np.testing.assert_array_equal(loaded.structure.states, structure.states)
    np.testing.assert_array_equal(flat(loaded), flat(model))


VERSION_1 = {
    "format": "itajax-model",
    "version": 1,
    "model": "blim",
    "items": ["a", "b"],
    "beta": [0.1, 0.2],
    "eta": [0.3, 0.4],
    "states": ["00", "10", "11"],
    "pi": [0.5, 0.25, 0.25],
}


def test_format_version_1_opens(tmp_path):
    (tmp_path / "model.json").write_text(json.dumps(VERSION_1))
    scores = itajax.load_model(tmp_path / "model.json").score([1, 0])
    assert scores.probability[0] == pytest.approx(0.135 / (0.09 + 0.135 + 0.045))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (json.dumps(VERSION_1)[:-9], "not JSON"),
        ("[1]", "no itajax model"),
        (json.dumps(VERSION_1 | {"version": 99}), "version 99.*Upgrade"),
        (json.dumps(VERSION_1 | {"pi": [0.5, 0.5, 0.5]}), "damaged: pi must sum to 1"),
        (json.dumps(VERSION_1 | {"pi": None}), "damaged"),
        (json.dumps(VERSION_1 | {"beta": [0.1, 7]}), "between 0 and 1"),
        (json.dumps(VERSION_1 | {"states": ["0", "010", "11"]}), "one for each item"),
    ],
)
def test_bad_model_files(tmp_path, text, message):
    (tmp_path / "model.json").write_text(text)
    with pytest.raises(InputError, match=message):
        itajax.load_model(tmp_path / "model.json")
