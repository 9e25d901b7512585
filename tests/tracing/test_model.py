"""The tracing model against a literal sum over paths."""

import json
import pickle

import jax
import numpy as np
import pandas as pd
import pytest

import itajax
from itajax import InputError, TracingModel
from itajax.kernels.tracing.learners import evaluate
from itajax.models.tracing import batches
from itajax.models.tracing.logs import batches_of
from tests import naive_tracing as naive

MODEL = naive.random_model()
LOG = naive.random_log()
PLAIN = TracingModel.from_chances(["a"], 0.3, 0.2, 0.1, 0.25)


@pytest.fixture(autouse=True)
def short_lanes(monkeypatch):
    """Runs then cross lanes, and the log takes several batches."""
    monkeypatch.setattr(batches, "_ON_A_CPU", (3, 8))
    monkeypatch.setattr(batches, "_ON_A_GPU", (3, 8))


def literal(model):
    return np.log([naive.likelihood(model, rows) for rows in naive.by_learner(LOG).values()])


def test_the_likelihood_is_the_sum_over_paths():
    with jax.enable_x64(True):
        assert np.asarray(MODEL.log_prob(LOG)) == pytest.approx(literal(MODEL), abs=1e-11)
    scores = MODEL.score(LOG)
    order = np.argsort(LOG["learner"].unique())
    assert scores.log_likelihood == pytest.approx(literal(MODEL)[order], abs=1e-11)


def test_both_gradients_are_those_of_the_sum_over_paths():
    log = itajax.Attempts(LOG)
    with jax.enable_x64(True):
        by_autodiff = jax.grad(lambda model: model.log_prob(log).sum())(MODEL)
        passes = (
            jax.jit(evaluate, static_argnums=0)(MODEL.terms, MODEL.weights(), batch)[1]
            for _, batch in batches_of(MODEL, log.decoded, "float64")
        )
        by_backward_pass = jax.tree.map(lambda *x: np.sum(x, axis=0), *passes)
    for rows, table in zip(by_autodiff.rows_of_weights(), by_backward_pass, strict=True):
        expected = np.array(rows)
        assert table[..., : expected.shape[-1]] == pytest.approx(expected, abs=1e-10)
    rng = np.random.default_rng(0)
    for _ in range(3):
        way = jax.tree.map(lambda x: 1e-6 * rng.normal(size=np.shape(x)), MODEL)
        ahead, behind = (
            literal(jax.tree.map(move, MODEL, way)).sum() for move in (np.add, np.subtract)
        )
        rises = jax.tree.map(lambda x, y: np.sum(np.asarray(x) * y), by_autodiff, way)
        assert sum(jax.tree.leaves(rises)) == pytest.approx((ahead - behind) / 2, rel=1e-6)


def test_each_prediction_is_from_the_learners_earlier_rows_alone():
    history = MODEL.history(LOG)
    for rows in naive.by_learner(LOG).values():
        for k, row in enumerate(rows):
            expected = naive.prediction(MODEL, rows[:k], row)
            assert history.loc[row.Index].tolist() == pytest.approx(expected, abs=1e-12)
    changed = LOG.assign(correct=np.where(LOG.index >= 20, 1 - LOG["correct"], LOG["correct"]))
    assert MODEL.predict(changed)[:21] == pytest.approx(history["p_right"][:21], abs=1e-14)


def test_predictions_are_in_the_order_of_the_rows():
    shuffled = LOG.sample(frac=1, random_state=0)
    assert MODEL.predict(shuffled) == pytest.approx(MODEL.predict(LOG)[shuffled.index])


def test_present_mastery_is_that_of_a_further_attempt():
    now = LOG["time"].max() + pd.Timedelta(days=3)
    scores = MODEL.score(LOG, now=now, every_skill=True)
    table = scores.to_frame().set_index(["learner", "skill"])
    for learner, rows in naive.by_learner(LOG).items():
        for skill in "abcd":
            further = rows[-1]._replace(skill=skill, item="typical", time=now)
            stated = table.loc[(learner, skill), ["mastery", "p_right"]]
            assert stated.tolist() == pytest.approx(naive.prediction(MODEL, rows, further))
        on_item = naive.prediction(MODEL, rows, rows[-1]._replace(skill="b", item="b2", time=now))
        assert scores.of(learner).p_right_on("b2") == pytest.approx([on_item[1]])


def test_a_right_answer_is_never_evidence_against_mastery():
    for seed in range(5):
        model = naive.random_model(seed)
        for learner in LOG["learner"].unique():
            scores = model.score(LOG).of(learner)
            wrong, right = (
                scores.after("a1", answer, time=LOG["time"].max()).to_frame().set_index("skill")
                for answer in (0, 1)
            )
            assert right["mastery"]["a"] > wrong["mastery"]["a"]


def test_plain_tracing_follows_the_textbook_however_long_a_run_is():
    answers = np.r_[[0] * 1500, [1] * 10, np.random.default_rng(0).random(20) < 0.7].astype(int)
    expected = [0.3]
    for answer in answers:
        has = expected[-1] * (0.9 if answer else 0.1)
        has /= has + (1 - expected[-1]) * (0.25 if answer else 0.75)
        expected.append(has + (1 - has) * 0.2)
    log = pd.DataFrame({"learner": "x", "skill": "a", "correct": answers})
    assert PLAIN.history(log)["mastery"].tolist() == pytest.approx(expected[:-1], abs=1e-12)
    assert PLAIN.score(log[:1510]).to_frame()["mastery"].item() > 0.999


def test_the_model_file_restores_it_exactly(tmp_path):
    model = MODEL.with_relation([("a", "b"), ("b", "e")])
    model.save(tmp_path / "model.json")
    for other in itajax.load_model(tmp_path / "model.json"), pickle.loads(pickle.dumps(model)):
        assert other.to_json() == model.to_json()
        assert other.fingerprint == MODEL.fingerprint
        assert other.score(LOG).to_frame().equals(model.score(LOG).to_frame())


@pytest.mark.parametrize(
    "damage",
    [{"usual": [0.5]}, {"mean": {"start": None}}, {"by_item": {"level": [1]}}, {"time_unit": 0}],
)
def test_a_damaged_file_is_refused(damage, tmp_path):
    (tmp_path / "model.json").write_text(json.dumps(MODEL.to_dict() | damage))
    with pytest.raises(InputError, match="is damaged"):
        itajax.load_model(tmp_path / "model.json")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: TracingModel.from_chances(["a"], 0.3, 0.2, 0.6, 0.5), "speak against mastery"),
        (lambda: TracingModel.from_chances(["a"], 1.3, 0.2, 0.1, 0.1), "start must be a chance"),
        (lambda: MODEL.replace({"luck": 1}), "no term 'luck'"),
        (lambda: MODEL.predict(LOG.drop(columns="time")), "need times too"),
        (lambda: MODEL.predict(LOG.assign(skill=LOG["skill"].str.upper())), "spell them alike"),
        (lambda: PLAIN.score(LOG, now=5), "does not forget by time"),
        (lambda: MODEL.score(LOG, threshold=70), "1 at most"),
        (lambda: MODEL.score(LOG, relation=[("x", "y")]), "but the skills are"),
    ],
)
def test_bad_input_is_refused(call, message):
    with pytest.raises(InputError, match=message):
        call()
