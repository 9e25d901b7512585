"""A refit changes only what the new answers bear on, and says what it did."""

from itertools import pairwise

import numpy as np
import pytest

import itajax
from itajax import SLM, AbilitySLM, InputError, SkillMap, SurmiseRelation
from itajax.models.notes import Doubts, ItemNotes
from tests.advice import in_one_line

NAMES = list("abcdefgh")
CHAIN = SurmiseRelation.from_pairs(pairwise(NAMES))
RATES = np.linspace(0.03, 0.17, 8)
SKILLS = SkillMap(np.eye(4).repeat(2, axis=0), NAMES, list("wxyz"))
MODELS = {
    "slm": SLM(CHAIN, RATES, RATES[::-1], 1 - RATES),
    "blim": SLM(CHAIN, RATES, RATES[::-1], 1 - RATES).to_blim(),
    "ability": AbilitySLM(CHAIN, RATES, RATES[::-1], 1 + RATES, 2 - RATES),
    "skills": SLM(SKILLS, RATES, RATES[::-1], [0.3, 0.4, 0.5, 0.6]),
}


def refit(model, answers, **options):
    fit = itajax.fit_blim if model.kind == "blim" else itajax.fit_slm
    return fit(answers, start=model, **options)


@pytest.mark.slow
@pytest.mark.parametrize("kind", MODELS)
@pytest.mark.parametrize("is_column_kept", [False, True])
def test_items_without_answers_stay_as_they_were(kind, is_column_kept):
    earlier = MODELS[kind]
    today = earlier.simulate(400).to_frame().assign(g=np.nan, h=np.nan)
    fit = refit(earlier, today if is_column_kept else today[NAMES[:6]])
    model = fit.model
    assert (model.items, model.relation) == (earlier.items, earlier.relation)
    assert (fit.changes.unseen, model.doubtful_items) == (("g", "h"), ())
    np.testing.assert_array_equal(model.to_frame()[6:], earlier.to_frame()[6:])
    assert (model.beta[:6] != earlier.beta[:6]).all()
    if kind == "skills":
        assert model.g[-1] == earlier.g[-1]
    if kind == "blim":
        top, before = model.pi[6:], earlier.pi[6:]
        np.testing.assert_allclose(top / top.sum(), before / before.sum())
    summary = in_one_line(fit.summary())
    assert "Kept 2 items without new answers unchanged: g, h." in summary
    assert "respondents answered g" not in summary


def test_new_items_are_named_and_old_ones_retired_only_on_request():
    earlier = MODELS["slm"]
    today = earlier.simulate(400).to_frame().rename(columns={"d": "new"}).drop(columns="h")
    assert refit(earlier, today).items == (*NAMES, "new")
    assert refit(earlier, today, retire=True).changes.retired == ("d", "h")
    fit = refit(earlier, today, retire=["a", "d"])
    assert fit.to_dict()["changes"] == {"added": ("new",), "unseen": ("h",), "retired": ("a", "d")}
    assert "Added 1 item: new." in in_one_line(fit.summary())
    with pytest.raises(InputError, match='no item is named "z"'):
        refit(earlier, today, retire="z")
    with pytest.raises(InputError, match="needs an earlier model"):
        itajax.fit_slm(today, retire="a")


def test_a_new_list_of_pairs_keeps_the_unseen_items_too():
    today = MODELS["slm"].simulate(400).to_frame()[NAMES[:4]]
    fit = itajax.fit_slm(today, SurmiseRelation.from_pairs([("a", "h")]), start=MODELS["slm"])
    assert fit.changes.unseen == tuple("efgh")


def test_a_name_in_another_letter_case_is_refused():
    today = MODELS["slm"].simulate(400).to_frame().rename(columns={"d": "D"})
    with pytest.raises(InputError, match=r'"D", and the earlier model "d".*retire=\[.d.\]'):
        refit(MODELS["slm"], today)
    assert refit(MODELS["slm"], today, retire=["d"]).changes.added == ("D",)


def test_doubts_outlast_copies_and_refits():
    model = MODELS["slm"].with_notes(ItemNotes(Doubts(np.isin(NAMES, ["d", "h"]))))
    again = refit(model, model.simulate(400).to_frame()[NAMES[:6]]).model
    assert again.doubtful_items == ("h",)
    for other in (model, model.to_blim()):
        assert other.doubtful_items == ("d", "h")
        assert other.next_item(dict.fromkeys("abcef", 1)) == "g"
        assert other.next_item(dict.fromkeys("abcefg", 1)) is None


def test_ties_may_be_generators():
    data = MODELS["slm"].simulate(400)
    for ties in ((x for x in "abc"), ((x for x in tie) for tie in ["abc"])):
        fit = itajax.fit_slm(data, CHAIN, 1, tied_beta=ties)
        for model in (fit.model, fit.maximised.model):
            assert len(set(model.beta[:3])) == 1
