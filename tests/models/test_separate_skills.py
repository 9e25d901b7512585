"""Skills that no item or pair joins are summed apart, and must give what one list of all gives."""

import json
from dataclasses import replace

import numpy as np
import pytest

import itajax
from itajax import SLM, AbilitySLM, SkillMap
from itajax.models.units.skills import ListedSkills, SeparateSkills
from itajax.structures import skill_sets
from tests import samples

WAYS = {
    "a": "x", "b": "y", "c": {"x", "y"}, "d": [{"w"}, {"z"}], "e": "w", "f": "z",
    "g": "p", "h": "q", "i": "q", "j": "r", "k": "s",
}  # fmt: skip


def both_ways(family, monkeypatch, has_circuit):
    skills = SkillMap(WAYS, relation=[("p", "q"), ("q", "r")])
    model = family.initial(skills)
    layout = model.layout({})
    point = layout.drawn(np.random.default_rng(0), 1, generic=True)[0]
    listed = model.with_parameters(**layout.parameters(point))
    assert isinstance(listed.units, ListedSkills)
    if has_circuit:
        monkeypatch.setattr(skill_sets, "FEW_PROFILES", 3)
    units = SeparateSkills(skills.changed())
    assert any(each.profiles is None for each in units.given.sets) == has_circuit
    return listed, listed._copy(replace(listed.summation, units=units))


@pytest.mark.exhaustive
@pytest.mark.parametrize("has_circuit", [False, True])
@pytest.mark.parametrize("family", [SLM, AbilitySLM])
def test_separate_sets_score_as_one_list_does(family, has_circuit, monkeypatch):
    listed, separate = both_ways(family, monkeypatch, has_circuit)
    answers = samples.simulated(listed, 200, missing=0.3)
    expected, scores = listed.score(answers), separate.score(answers)
    for name in ("log_likelihood", "mastery", "skills", "skills_ready", "ability", "ability_se"):
        if getattr(expected, name) is not None:
            assert getattr(scores, name) == pytest.approx(getattr(expected, name)), name
    # With an ability, the likeliest state and profile are searched for.
    for flags, chance in (("state", "probability"), ("profile", "profile_probability")):
        is_same = (getattr(scores, flags) == getattr(expected, flags)).all(axis=1)
        assert is_same.mean() >= (0.9 if family is AbilitySLM else 1)
        assert (getattr(scores, chance) > 0.75 * getattr(expected, chance)).all()
        assert getattr(scores, chance)[is_same] == pytest.approx(getattr(expected, chance)[is_same])
    is_same = (scores.state == expected.state).all(axis=1)
    for name in ("inner_fringe", "outer_fringe"):
        own, whole = getattr(scores, name)[is_same], getattr(expected, name)[is_same]
        # A set whose items move only together has a fringe of its own, whatever the others have.
        assert (own >= whole).all()
        assert (own[:, 6:] == whole[:, 6:]).all()
    assert separate.relation == listed.relation


@pytest.mark.exhaustive
def test_a_bank_of_many_skills_is_fitted_stored_and_recommended(tmp_path):
    rng = np.random.default_rng(0)
    skills = SkillMap(np.eye(40).repeat(3, axis=0), skills=[f"s{k}" for k in range(40)])
    truth = AbilitySLM(skills, 0.1, 0.15, 1.5, rng.normal(size=40))
    answers = samples.simulated(truth, 1500, missing=0.6)
    fit = itajax.fit_slm(answers, skills, ability=True)
    assert fit.converged
    assert np.corrcoef(fit.intercept, truth.intercept)[0, 1] > 0.95
    fit.model.save(tmp_path / "model.json")
    assert json.loads((tmp_path / "model.json").read_text())["version"] == 3
    scores = itajax.load_model(tmp_path / "model.json").score(answers)
    assert (scores.skills == fit.model.score(answers).skills).all()
    assert set(scores.recommended.ravel()) >= set(range(40))
    assert "40 skills in 40 separate sets" in fit.model.summary()
