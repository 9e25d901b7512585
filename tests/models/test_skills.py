import json
import pickle
from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import itajax
from itajax import BLIM, SLM, AbilitySLM, InputError, SkillMap
from itajax.kernels.population import normal_nodes
from tests import samples

# "e" can be solved in two ways, and "z" shows only beside "x".
WAYS = {"a": "x", "b": "y", "c": {"x", "y"}, "d": {"x", "z"}, "e": [{"w"}, {"y", "z"}], "f": "w"}
SKILLS = SkillMap(WAYS, skills=list("wxyz"), relation=[("x", "y")])
BETA, ETA = np.linspace(0.05, 0.2, 6), np.linspace(0.25, 0.1, 6)
G, SLOPE, INTERCEPT = np.array([[0.6, 0.8, 0.7, 0.3], [1, 1.5, 0.7, 2], [0.2, 1, 0.5, -0.4]])
MODELS = {
    "slm": lambda: SLM(SKILLS, BETA, ETA, G),
    "blim": lambda: SLM(SKILLS, BETA, ETA, G).to_blim(),
    "ability": lambda: AbilitySLM(SKILLS, BETA, ETA, SLOPE, INTERCEPT, 24),
}


def literal(kind, row):
    """Give the profiles, their states, the nodes, and the joint probabilities with the answers."""
    nodes = normal_nodes(24) if kind == "ability" else np.zeros(1)
    g = expit(SLOPE[:, None] * nodes + INTERCEPT[:, None]) if kind == "ability" else G[:, None]
    profiles, states, joint = [], [], []
    for w, x, y, z in product((False, True), repeat=4):
        if y and not x:
            continue
        terms = [g[k] if has else 1 - g[k] for k, has in enumerate((w, x, y, z)) if k != 2 or x]
        state = np.array([x, y, x and y, x and z, w or (y and z), w])
        right = np.where(state, 1 - BETA, ETA)
        likelihood = np.prod(np.where(row == 1, right, np.where(row == 0, 1 - right, 1)))
        weights = np.exp(-(nodes**2) / 2) / np.exp(-(nodes**2) / 2).sum()
        profiles.append((w, x, y, z))
        states.append(state)
        joint.append(likelihood * weights * np.prod(terms, axis=0))
    return np.array(profiles), np.array(states), nodes, np.array(joint)


@pytest.mark.parametrize("kind", MODELS)
def test_scores_are_those_of_a_literal_sum_over_the_profiles(kind, tmp_path):
    MODELS[kind]().save(tmp_path / "model.json")
    model = pickle.loads(pickle.dumps(itajax.load_model(tmp_path / "model.json")))
    answers = samples.simulated(model, 40, missing=0.3)
    scores = model.score(answers)
    for number, row in enumerate(answers):
        profiles, states, nodes, joint = literal(kind, row)
        posterior = joint.sum(axis=1) / joint.sum()
        ready = ~profiles & np.c_[
            np.ones((len(profiles), 2)), profiles[:, 1], np.ones(len(profiles))
        ].astype(bool)
        assert scores.log_likelihood[number] == pytest.approx(np.log(joint.sum()), abs=1e-9)
        assert scores.skills[number] == pytest.approx(posterior @ profiles)
        assert scores.skills_ready[number] == pytest.approx(posterior @ ready)
        assert scores.mastery[number] == pytest.approx(posterior @ states)
        assert scores.profile_probability[number] == pytest.approx(posterior.max())
        assert (scores.profile[number] == profiles[posterior.argmax()]).all()
        assert (scores.next_skills[number] == ready[posterior.argmax()]).all()
        if kind == "ability":
            assert scores.ability[number] == pytest.approx(joint.sum(axis=0) @ nodes / joint.sum())
    assert model.predict(answers) == pytest.approx(ETA + (1 - BETA - ETA) * scores.mastery)
    assert list(scores.to_frame("skill_*")) == [f"skill_{name}" for name in "wxyz"]


@pytest.mark.exhaustive
@pytest.mark.parametrize("ability", [False, True])
def test_a_fit_recovers_the_parameters_of_the_skills(ability):
    needs = np.vstack([np.eye(4)] * 3 + [np.tri(4)])
    skills = SkillMap(needs, skills=list("wxyz"), relation=[("x", "y")])
    truth = (
        AbilitySLM(skills, 0.1, 0.15, SLOPE, INTERCEPT) if ability else SLM(skills, 0.1, 0.15, G)
    )
    fit = itajax.fit_slm(truth.simulate(20_000), skills, 1, ability=ability, method="ml")
    assert fit.converged
    assert samples.flat(fit.model) == pytest.approx(samples.flat(truth), rel=0.2, abs=0.03)
    assert "\n  skill " in fit.summary()
    assert list(fit.accuracy().to_frame().index) == list("wxyz")


def test_skills_are_fixed_by_name():
    data = MODELS["ability"]().simulate(300)
    fit = itajax.fit_slm(data, SKILLS, 1, ability=True, fixed_slope={"z": 1.25})
    assert fit.slope[3] == 1.25


@pytest.mark.parametrize("method", ["map", "ml"])
def test_the_order_of_the_skills_decides_nothing(method):
    table = pd.DataFrame({"p": [1, 1, 0, 0], "q": [1, 1, 0, 0], "r": [0, 0, 1, 1]}, list("abcd"))
    data = SLM(SkillMap(table), 0.1, 0.1, 0.7).simulate(400).to_frame()
    fits = [itajax.fit_blim(data, SkillMap(table[list(x)]), method, 1) for x in ("pqr", "rqp")]
    first, second = (fit.model.score(data) for fit in fits)
    assert first.skills == pytest.approx(second.skills[:, ::-1], abs=1e-4)
    assert first.skills[:, 0] == pytest.approx(first.skills[:, 1], abs=1e-4)
    assert (first.profile == second.profile[:, ::-1]).all()
    assert (first.profile[:, 0] >= first.profile[:, 1]).all()  # Of p and q, p comes first.
    assert list(first.learn_next) == list(second.learn_next)
    assert "No item tells these skills apart: p, q." in fits[0].summary()
    assert SkillMap(table).confounded_skills == ("p", "q")
    assert [(), ("p",), ("q",)] in SkillMap(table).confounded_profiles()


def test_too_many_skills_are_refused_with_a_remedy():
    with pytest.raises(InputError, match=r"40 skills have more than .* Merge some skills"):
        itajax.fit_blim(np.eye(40), SkillMap(np.eye(40)))
    chain = SkillMap(np.eye(40), relation=[(k, k + 1) for k in range(39)])
    assert len(BLIM(chain, 0.1, 0.1).pi) == 41


def test_forms_of_a_map():
    table = pd.DataFrame({"x": [1, 0], "y": [1, 1]}, [101, 102])
    expected = SkillMap({101: {"x", "y"}, 102: "y"})
    assert SkillMap(table) == SkillMap(table.to_dict("index")) == expected
    assert SkillMap(table.reset_index(names="question").set_axis([7, 3])) == expected
    with pytest.raises(InputError, match="rows of 0 and 1 as a table"):
        SkillMap({"a": [1, 0], "b": [0, 1]})


def test_a_map_is_written_and_read_back(tmp_path):
    skills = SkillMap({"=a": "x", "b;c": [{"x"}, {"y"}]})
    skills.to_csv(tmp_path / "skills.csv")
    assert itajax.read_skills(tmp_path / "skills.csv") == skills
    assert skills.structure() == itajax.read_structure(tmp_path / "skills.csv", "skills")


@pytest.mark.parametrize("name", ["ecpe", "fraction_subtraction"])
def test_the_dina_model_reaches_the_reference(reference, name):
    folder = reference.parent / "classroom"
    expected = json.loads((folder / "expected_skills.json").read_text())[name]
    data = itajax.read_responses(reference / f"{name}.csv")
    fit = itajax.fit_blim(data, itajax.read_skills(folder / f"{name}.skills.csv"), "ml", 1)
    assert fit.log_likelihood == pytest.approx(expected["log_likelihood"], abs=0.01)
    if name == "ecpe":
        skills, accuracy = fit.model.score(data).skills, fit.accuracy()
        assert np.r_[fit.beta, fit.eta] == pytest.approx(
            expected["beta"] + expected["eta"], abs=0.005
        )
        assert skills.mean(axis=0) == pytest.approx(expected["skill_share"], abs=0.005)
        assert skills[:5] == pytest.approx(np.array(expected["first_five_learners"]), abs=0.005)
        assert accuracy.by_skill == pytest.approx(expected["accuracy_of_skills"], abs=0.02)
        assert accuracy.profile == pytest.approx(expected["accuracy_of_profile"], abs=0.02)


@pytest.mark.parametrize(
    "call",
    [
        lambda q: itajax.SkillMap(q, relation=[("a", "z")]),
        lambda q: itajax.SkillMap(q, relation=itajax.SurmiseRelation.from_pairs([("a", "z")])),
        lambda q: itajax.SkillMap(q, relation=itajax.SurmiseRelation(np.eye(2), ["a", "z"])),
        lambda q: itajax.SLM(itajax.SkillMap(q), 0.1, 0.1, {"z": 0.5}),
        lambda q: itajax.fit_slm([[1, 0], [0, 1]], itajax.SkillMap(q), fixed_g={"z": 0.5}),
        lambda q: itajax.fit_slm([[1, 0], [0, 1]], itajax.SkillMap(q), tied_g=["a", "z"]),
    ],
)
def test_an_unknown_skill_is_called_a_skill(call):
    with pytest.raises(itajax.InputError, match=r"^(Unknown skills|The skills do not match).* z"):
        call({"one": ["a"], "two": ["b"]})


def test_files_of_scores_tell_the_readiness_for_each_skill():
    model = itajax.SLM(itajax.SkillMap({"one": ["a"], "two": ["a", "b"]}), 0.1, 0.1, 0.6)
    scores = model.score([[1, 0], [0, 0]])
    np.testing.assert_array_equal(scores.to_frame(["ready_a", "ready_b"]), scores.skills_ready)


def test_of_tied_profiles_the_likeliest_is_a_real_one():
    for skills in (["x", "y"], ["y", "x"]):
        either = SkillMap({"a": [["x"], ["y"]], "b": [["x"], ["y"]]}, skills=skills)
        scores = SLM(either, 0.001, 0.001, 0.5).score([[1, 1]])
        assert scores.to_frame()["profile"].tolist() == ["x"]
        assert scores.profile_probability == pytest.approx(1 / 3, abs=1e-3)


def test_a_skill_has_the_evidence_of_all_its_items():
    rng = np.random.default_rng(0)
    bank = SkillMap(np.eye(3).repeat([150, 150, 2], axis=0), skills=["x", "y", "rare"])
    answers = SLM(bank, 0.1, 0.1, 0.5).simulate(500).to_numpy()
    answers[rng.random(answers.shape) > 0.02] = np.nan
    model = itajax.fit_slm(answers, bank, 1).model
    assert model.doubtful_items == (300, 301)
    assert {skill for row in model.score(answers).learn_next for skill in row} == {"x", "y"}
