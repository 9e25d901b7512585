import pickle

import numpy as np
import pandas as pd
import pytest

import itajax
from itajax import InputError, Responses
from itajax.analysis import preparing
from tests.advice import asked
from tests.samples import answers, blim, simulated

MODEL = blim()
DATA = simulated(MODEL, 400)
SURVEY = np.random.default_rng(0).lognormal(0, 1.2, 400)


@pytest.mark.parametrize(
    ("columns", "options", "kind"),
    [
        ({"freq": [2, 3]}, {}, "counts"),
        ({"weight": [1, 1]}, {}, "counts"),
        ({"weight": [2, 3.5]}, {}, "survey"),
        ({"weight": [2, 3], "id": ["x", "y"]}, {}, "survey"),
        ({"freq": [2, 3], "id": ["x", "y"]}, {}, "counts"),
        ({"weight": [2e18, 3e18]}, {}, "survey"),
        ({"weight": [2, 3]}, {"weight_kind": "survey"}, "survey"),
        ({"weight": [2, 3.5]}, {"weight_kind": "counts"}, "counts"),
    ],
)
def test_the_kind(columns, options, kind):
    responses = Responses(pd.DataFrame({"a": [1, 0], "b": [1, 1], **columns}), **options)
    assert responses.weight_kind == kind
    assert f"as {kind}" in responses.summary()


def test_refusals():
    with pytest.raises(InputError, match="needs weights"):
        Responses(DATA, weight_kind="survey")
    with pytest.raises(InputError, match="Counts may add up to"):
        Responses(DATA, weights=1e18 * SURVEY, weight_kind="counts")


@pytest.mark.slow
def test_no_result_depends_on_the_scale_of_survey_weights():
    def results(scale):
        data = Responses(DATA, weights=scale * SURVEY)
        fit = itajax.fit_slm(data, MODEL.relation, 1)
        assert (fit.n, itajax.iita(data).to_dict()["n_respondents"]) == (400, 400)
        numbers = fit.log_likelihood, fit.bic, itajax.iita(data).diff, itajax.ita(data).level
        errors, support = fit.standard_errors()["se"], itajax.stability(data, replicates=3).support
        return numbers, errors, support, fit.goodness_of_fit(3).replicates

    for found, expected in zip(results(1 / SURVEY.sum()), results(50), strict=True):
        np.testing.assert_allclose(found, expected, rtol=1e-3, atol=1e-6)


def test_survey_weights_give_independent_items_no_pairs():
    for seed in range(5):
        data = Responses(np.random.default_rng(seed).random((400, 8)) < 0.5, weights=50 * SURVEY)
        assert not itajax.iita(data).relation.n_pairs


def test_tables_with_survey_weights_add_up():
    parts = (Responses(DATA[rows], weights=SURVEY[rows]) for rows in (slice(90), slice(90, None)))
    whole = itajax.contingency(Responses(DATA, weights=SURVEY))
    np.testing.assert_allclose(sum(map(itajax.contingency, parts)).c, whole.c)
    assert whole.n == pytest.approx(SURVEY.sum() ** 2 / (SURVEY @ SURVEY))


def test_the_summary_of_scores_counts_rows_as_often_as_their_weights_say():
    rows = np.repeat([[1], [0]], len(MODEL.items), axis=1)
    weighted, repeated = (
        Responses(rows, weights=[99, 1], weight_kind="counts"),
        rows.repeat([99, 1], axis=0),
    )
    assert (
        MODEL.score(weighted).summary().split("\n")[-5:]
        == MODEL.score(repeated).summary().split("\n")[-5:]
    )
    assert "100 learners" in MODEL.score(weighted).summary()


def test_a_sample_of_counts_draws_respondents_and_not_rows(monkeypatch):
    monkeypatch.setattr(preparing, "MOST_RESPONDENTS", 300)
    rows = np.vstack([DATA, np.ones(DATA.shape[1])])
    data = Responses(rows, weights=[1] * 400 + [3600], weight_kind="counts")
    _, patterns, n = preparing.learning_sample(data, None, 0)
    assert n == 4000
    assert patterns.weights[patterns.codes.all(axis=1)] / patterns.n == pytest.approx(0.9, abs=0.05)


def test_answers_pickle_without_their_file(tmp_path):
    (path := tmp_path / "a.csv").write_text("id,a,b,weight\n007,1,,1.5\n008,0,1,2\n")
    stored = pickle.dumps(data := itajax.read_responses(path))
    summary, frame = data.summary(), data.to_frame()
    path.unlink()
    assert pickle.loads(stored).summary() == summary
    pd.testing.assert_frame_equal(pickle.loads(stored).to_frame(), frame)


def test_whole_weights_without_ids_are_a_question(tmp_path):
    whole = np.rint(20 + SURVEY)
    pd.DataFrame(DATA).add_prefix("q").assign(weight=whole).to_csv(tmp_path / "a.csv", index=False)
    survey, counts = asked(tmp_path / "a.csv", "are whole numbers")
    assert itajax.contingency(survey).n_respondents == 400
    assert itajax.contingency(counts).n_respondents == whole.sum()
    with pytest.raises(InputError, match="weight_kind='survey'"):
        Responses(DATA, weights=whole)
    assert Responses(DATA, weights=pd.Series(whole, name="count")).weight_kind == "counts"


def test_tables_with_survey_weights_come_apart_again():
    first, second = (
        itajax.contingency(Responses(DATA[rows], weights=scale * SURVEY[rows]))
        for rows, scale in ((slice(180), 1), (slice(180, None), 7))
    )
    rest = (first + second).without(second)
    assert (rest.n, rest.n_respondents) == pytest.approx((first.n, 180))
    np.testing.assert_allclose(rest.c, first.c, atol=1e-9)
    assert first.without(first).n == 0


@pytest.mark.exhaustive
@pytest.mark.parametrize("n_items", [5, 20])
def test_huge_counts_do_not_draw_every_respondent(n_items, optimised):
    data = Responses(answers(10, n_items, noise=0.3), weights=[10**8] * 10, weight_kind="counts")
    goodness = itajax.fit_slm(data, None, 1).goodness_of_fit(3)
    assert goodness.p_value < 0.01
    # Independent items' correlations have a standard error of 1 / √n.
    assert goodness.srmsr_by_chance == pytest.approx(10**-4.5, rel=0.4)


def test_copies_of_answers_keep_their_carried_columns(small_batches):
    small_batches()
    table = pd.DataFrame(DATA, columns=list(MODEL.items)).assign(room=np.arange(400) // 7)
    data = Responses(table, carry="room", weights=SURVEY)
    for other in (pickle.loads(pickle.dumps(data)), Responses(data), Responses(data, ignore="a")):
        assert MODEL.score(other).to_frame()["room"].tolist() == table["room"].tolist()
        assert other.weight_kind == "survey"
    assert Responses(data).summary() == data.summary()
