import json
import runpy
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection
from itertools import pairwise
from pathlib import Path

import jax
import numpy as np
import pytest

import itajax
from itajax import SLM, AbilitySLM, InputError, SkillMap, SurmiseRelation

NAMES = list("abcdefgh")
CHAIN = SurmiseRelation.from_pairs(pairwise(NAMES))
MODELS = {
    "slm": SLM(CHAIN, 0.05, 0.05, 0.85),
    "blim": SLM(CHAIN, 0.05, 0.05, 0.85).to_blim(),
    "ability": AbilitySLM(CHAIN, 0.05, 0.05, 1.0, 2.0),
    "skills": SLM(SkillMap(np.eye(8), NAMES, NAMES, CHAIN), 0.05, 0.05, 0.85),
}


def taken(test, known="abc"):
    while not test.done:
        test.answer(item := test.next_item(), int(item in known))
    return test


@pytest.mark.parametrize("kind", MODELS)
def test_the_next_step_of_a_chain_is_recommended(kind):
    scores = MODELS[kind].score(np.tri(9, 8, -1))
    assert list(scores.learn_next) == [(name,) for name in NAMES] + [()]
    assert list(scores.to_frame("learn_next")["learn_next"]) == [*NAMES, ""]


def test_a_doubtful_or_uncertain_prerequisite_leaves_no_learner_without_advice():
    doubtful = SLM(CHAIN, [0.5] + [0.05] * 7, [0.45] + [0.05] * 7, 0.85)
    assert doubtful.score(np.zeros(8)).learn_next[0] == ("b",)
    assert len(MODELS["slm"].score({"a": 1, "g": 0}).learn_next[0]) == 1
    assert MODELS["slm"].score({}).learn_next[0] == ()


def test_a_test_ends_when_no_item_can_tell_more():
    skills = SkillMap({name: {"x", name} for name in NAMES} | {"i": "x", "j": "x", "k": "x"})
    test = taken(SLM(skills, 0.02, 0.02, 0.5).adaptive_test(), known="")
    assert test.reason == "nothing to gain"
    assert len(test.answers) <= 5


@pytest.mark.parametrize("given", [SkillMap(np.eye(4)[[0, 1, 2, 3] * 2], NAMES), CHAIN.structure()])
def test_a_refit_drops_a_retired_item_from_any_structure(given):
    model = itajax.BLIM(given, 0.1, 0.1)
    data = model.simulate(300).to_frame()
    assert itajax.fit_blim(data[NAMES[1:]], start=model, retire=True).items == tuple(NAMES[1:])
    if model.skills:
        with pytest.raises(InputError, match="skill map has no place for z"):
            itajax.fit_blim(data.rename(columns={"a": "z"}), start=model, retire="a")


def test_weak_learners_are_sent_to_easier_items():
    model = AbilitySLM(SurmiseRelation.empty(range(24)), 0.03, 0.1, 1.5, np.linspace(3, -3, 24))
    answers = model.simulate(400).to_numpy()
    answers[:, ::2] = np.nan
    scores = model.score(answers)
    first = scores.recommended[:, 0]
    assert first[scores.ability < -1].min() >= 0
    assert first[scores.ability < -1].mean() + 8 < first[(scores.ability > 1) & (first >= 0)].mean()


def test_doubtful_items_are_neither_recommended_nor_asked(tmp_path):
    lone = SurmiseRelation.empty(tuple(NAMES))
    data = AbilitySLM(lone, 0.03, 0.05, 2.0, 0.0).simulate(600).to_frame()
    data["a"], data["b"] = 1 - data["a"], np.r_[np.zeros(5), np.full(595, np.nan)]
    itajax.fit_slm(data, None, 1, ability=True).model.save(tmp_path / "model.json")
    model = itajax.load_model(tmp_path / "model.json")
    assert model.doubtful_items == ("a", "b")
    assert set().union(*model.score(data).learn_next) == set("cdefgh")
    assert set(taken(model.adaptive_test(min_items=8)).answers) == set("cdefgh")


def test_few_answers_are_counted_and_marked():
    scores = MODELS["slm"].score(np.where(np.tri(9, 8, -1), 1, np.nan))
    assert not MODELS["slm"].score({"a": 0, "b": 0}).few_answers
    assert scores.n_answers.tolist() == list(range(9))
    assert scores.few_answers.tolist() == [True] * 4 + [False] * 5
    assert list(scores.to_frame(["few_answers", "state"])) == ["few_answers", "state"]
    with pytest.raises(InputError, match='no column is named "stat"'):
        scores.to_frame("stat")


@pytest.mark.exhaustive
@pytest.mark.parametrize("kind", MODELS)
def test_a_test_finds_the_state_with_few_questions_and_resumes(kind):
    model = MODELS[kind]
    whole = taken(model.adaptive_test(seed=3))
    assert (whole.reason, whole.next_item()) == ("accuracy", None)
    assert len(whole.answers) <= 5
    assert whole.scores.state[0].tolist() == [name in "abc" for name in NAMES]
    assert whole.scores.mastery == pytest.approx(model.score(whole.answers).mastery)
    test = model.adaptive_test(seed=3)
    while not test.done:
        test.answer(item := test.next_item(), item in "abc")
        test = model.adaptive_test(state=json.dumps(test.state))
    assert list(test.answers.items()) == list(whole.answers.items())


def test_the_rules_of_a_test():
    model = MODELS["slm"]
    assert len(taken(model.adaptive_test(min_items=7)).answers) == 7
    assert taken(model.adaptive_test(max_items=1)).reason == "max_items"
    assert set(taken(model.adaptive_test(exclude=NAMES[2:])).answers) <= {"a", "b"}
    assert model.adaptive_test().next_item() == model.next_item({})
    firsts = {model.adaptive_test(seed=seed, variety=0.2).next_item() for seed in range(30)}
    assert 1 < len(firsts) < 8
    test = model.adaptive_test()
    test.answer(skipped := test.next_item(), None)
    assert test.next_item() != skipped
    assert test.scores.n_answers == 0


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda model: model.adaptive_test(min_items=5, max_items=2), "max_items must be .* 5"),
        (lambda model: model.adaptive_test(accuracy=95), "accuracy must lie between"),
        (lambda model: model.adaptive_test(exclude=["z"]), "Unknown items: z"),
        (lambda model: model.adaptive_test(state="[1"), "not the state"),
        (lambda model: model.adaptive_test(state={"version": 1}), "not the state"),
        (lambda model: model.adaptive_test().answer("a", 2), "1, 0 or None"),
        (lambda model: taken(model.adaptive_test(min_items=8)).answer("a", 1), "already"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(InputError, match=message):
        call(MODELS["slm"])


def test_simulated_tests_are_those_of_single_learners():
    model = MODELS["ability"]
    answers = model.simulate(30).to_numpy()
    found = model.simulate_tests(answers)
    for row, asked, n_questions in zip(answers, found.asked, found.n_questions, strict=True):
        test = taken(model.adaptive_test(), np.compress(row, NAMES).tolist())
        assert list(test.answers) == [NAMES[k] for k in asked[:n_questions]]
    plan = model.simulate_tests(500)
    assert 0 < plan.questions_for(0.85) < plan.questions_for(0.95) <= 8
    assert plan.questions_for(1) is None


def test_the_service_compiles_nothing_and_serves_threads(caplog):
    example = runpy.run_path(Path(__file__).parents[2] / "examples" / "adaptive_service.py")
    server = example["server_for"](model := MODELS["ability"])
    # A class connects before the service has accepted anyone.
    waiting = [socket.create_connection(server.server_address, timeout=0.5) for _ in range(30)]
    for connection in waiting:
        connection.close()
    threading.Thread(target=server.serve_forever, daemon=True).start()

    def post(request):
        connection = HTTPConnection(*server.server_address)
        connection.request("POST", "/", json.dumps(request))
        return json.load(connection.getresponse())

    def learner(n_known):
        reply = post({})
        while not reply["done"]:
            reply = post(reply | {"answer": int(reply["item"] in NAMES[:n_known])})
        return reply["learn_next"]

    with server, ThreadPoolExecutor(4) as pool:
        assert list(pool.map(learner, range(1, 7))) == [[name] for name in NAMES[1:7]]
        for faulty in ({"state": 1}, {"state": None}, {"item": "a", "answer": 1}, [], 0):
            assert "error" in post(faulty)
        nested = HTTPConnection(*server.server_address)
        nested.request("POST", "/", "[" * 5000)
        assert nested.getresponse().status == 400
        server.shutdown()
    with jax.log_compiles():
        taken(model.adaptive_test(min_items=8), "bdfh").scores.to_frame()
    assert "Compiling" not in caplog.text


@pytest.mark.parametrize("kind", ["slm", "ability", "blim"])
def test_a_refit_starts_from_a_model_whose_items_differ(kind):
    data = MODELS[kind].simulate(3_000).to_frame()
    old, new = data[NAMES[:-1]], data[NAMES[:0:-1]]

    def fit(answers, **options):
        relation = CHAIN.among(tuple(answers))
        if kind == "blim":
            return itajax.fit_blim(answers, relation, "ml", 1, **options)
        return itajax.fit_slm(answers, relation, 1, ability=kind == "ability", **options)

    earlier, fresh = fit(old), fit(new)
    refit = fit(new, start=earlier.model)
    assert refit.items == tuple(new)
    assert refit.log_likelihood == pytest.approx(fresh.log_likelihood, abs=0.1)
    assert fit(old, start=earlier.model).passes < earlier.passes


def test_a_start_lends_its_relation_and_must_be_of_the_same_kind():
    data = MODELS["ability"].simulate(300).to_frame().rename(columns={"d": "new"})
    model = itajax.fit_slm(data, start=MODELS["ability"], retire="d").model
    assert isinstance(model, AbilitySLM)
    assert ("c", "e") in model.relation.edges
    assert not model.relation.is_linked[-1]
    with pytest.raises(InputError, match="same kind of model"):
        itajax.fit_slm(data, start=MODELS["blim"], relation=model.relation)
