"""The search's three answers: a prerequisite, learnt together, or related in no order."""

import json
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import itajax
from itajax import AbilitySLM, InputError, SurmiseRelation
from itajax.analysis.search import direction
from itajax.analysis.search.links import Bar
from itajax.analysis.search.steps import Hints, search
from itajax.cli import app
from itajax.data.patterns import Patterns
from itajax.structures.known_pairs import KnownPairs

ITEMS = tuple("abcdefghijkl")
INTERCEPTS = np.random.default_rng(0).normal(0.6, 0.7, 12)
SETS = [("a", "b", "c", "d"), ("e", "f", "g")]


def learners(n=3000, pairs=(), seed=0, **further):
    relation = SurmiseRelation.from_pairs(pairs, ITEMS)
    intercepts = INTERCEPTS[relation.first_of_classes][relation.class_index]
    model = AbilitySLM(relation, 0.05, 0.06, 1.4, intercepts, **further)
    return model.simulate(n, seed).to_numpy()


def searched(answers, **hints):
    patterns = Patterns.of(itajax.Responses(answers, ITEMS))
    return search(patterns, Hints(KnownPairs.of(ITEMS), **hints), None, 0)


@pytest.mark.slow
def test_testlets_are_related_and_a_chain_beside_them_is_ordered():
    pairs = [("h", "i"), ("i", "j")]
    result = searched(learners(pairs=pairs, related=SETS, loading=2))
    assert result.model.related == SETS
    assert result.model.relation == SurmiseRelation.from_pairs(pairs, ITEMS)
    assert result.support[7, 8] > 0.5 > 0.1 > result.support[8, 7]
    assert not result.has_guessers and not result.is_rushed.any()


@pytest.mark.slow
def test_two_prerequisites_of_one_item_are_found_without_discover():
    pairs = [("a", "c"), ("b", "c"), ("c", "d")]
    assert searched(learners(pairs=pairs)).model.relation == SurmiseRelation.from_pairs(
        pairs, ITEMS
    )


@pytest.mark.exhaustive
def test_a_nested_pair_is_found_within_a_related_set():
    sets = [("a", "b", "c", "d", "e")]
    result = searched(learners(6000, [("a", "b")], related=sets, loading=1.5))
    assert result.model.relation.pairs == [("a", "b")]
    assert set(result.model.related[0]) >= set("acde")


@pytest.mark.parametrize(
    ("world", "truth"),
    [
        ({"pairs": [("b", "a")]}, direction.REVERSE),
        ({"pairs": [("a", "b")]}, direction.FORWARD),
        ({"pairs": [("a", "b"), ("b", "a")]}, direction.TOGETHER),
        ({"related": [("a", "b")], "loading": 1.3}, direction.RELATED),
    ],
)
def test_the_test_of_direction_picks_the_true_hypothesis(world, truth):
    patterns = Patterns.of(learners(30_000, **world))
    factors = AbilitySLM(
        SurmiseRelation.empty(patterns.items), 0.05, 0.06, 1.4, INTERCEPTS, 16, guesser_share=1e-6
    )
    assert direction.log_evidences(factors, patterns, np.array([[0, 1]])).argmax() == truth


def test_a_relation_of_discover_that_adds_nothing_to_an_ability_is_dropped():
    answers = learners()
    chain = SurmiseRelation(np.triu(np.ones((12, 12))), ITEMS)
    by_ease = answers[:, np.argsort(-answers.mean(axis=0))]
    assert not searched(
        by_ease, discovered=chain, confidence=1.0 * chain.matrix
    ).model.relation.n_pairs


@pytest.mark.slow
def test_weak_pairs_pass_as_a_whole_and_are_then_tentative():
    chain = SurmiseRelation(np.triu(np.ones((12, 12))), ITEMS)
    answers = itajax.SLM(chain, 0.1, 0.1, 0.85).simulate(400).to_numpy()
    result = searched(answers, discovered=chain, confidence=1.0 * chain.matrix)
    assert result.model.relation.n_pairs > 2 * searched(answers).model.relation.n_pairs
    assert result.support[*result.model.relation.direct_pairs.T].min() < 0.9


def test_the_bar_rises_with_the_candidates_and_the_respondents_and_falls_with_other_links():
    bar = Bar(np.ones((20, 20), bool), 100)
    assert bar.beside(0) == pytest.approx(np.log(190))
    assert bar.among(np.array([9, 8, 4.5, 1])) == pytest.approx(np.log(190 / 3))
    assert Bar(np.ones((20, 20), bool), 10**5).beside(0) == pytest.approx(150)


@pytest.mark.exhaustive
def test_guessers_make_no_pairs_and_are_marked():
    lone = SurmiseRelation.empty(tuple(range(24)))
    model = AbilitySLM(lone, 0.02, 0.05, 1.8, np.linspace(-2, 4, 24), guesser_share=0.2)
    answers = model.simulate(2000).to_numpy()
    answers[:100] = np.random.default_rng(0).random((100, 24)) < 0.35
    analysis = itajax.analyze(answers)
    assert not analysis.relation.n_pairs
    assert analysis.model.guesser_share == pytest.approx(0.24, abs=0.04)
    assert analysis.scores.guessing[:100].mean() > 0.75
    assert any("answered at random" in finding for finding in analysis.findings())
    assert "guessing" in analysis.scores.to_frame()


@pytest.mark.slow
def test_running_out_of_time_is_named_and_makes_no_pairs():
    answers = learners()
    stops = np.where(np.arange(3000) < 1000, np.random.default_rng(0).integers(7, 12, 3000), 12)
    result = searched(answers * (np.arange(12) < stops[:, None]))
    assert result.is_rushed[8:].all() and not result.is_rushed[:5].any()
    assert not result.model.relation.n_pairs
    # Neither a last passage nor a chain at the end is taken for it.
    assert not searched(learners(related=[ITEMS[7:]], loading=2)).is_rushed.any()
    assert not searched(learners(pairs=pairwise(ITEMS[7:]))).is_rushed.any()


def test_unreached_items_can_be_read_as_missing(tmp_path):
    rows = np.array([[1, 0, 0, 0], [0, 0, 0, 1], [1, np.nan, 0, 0], [0, 0, 0, 0]])
    expected = np.where([[1, 1, 0, 0], [1, 1, 1, 1], [1, 0, 1, 0], [1, 0, 0, 0]], rows, np.nan)
    (frame := pd.DataFrame(rows, columns=list("abcd"))).to_csv(tmp_path / "x.csv", index=False)
    for data in (
        itajax.Responses(rows, unreached="missing"),
        itajax.Responses(frame, unreached="missing"),
        itajax.read_responses(tmp_path / "x.csv", unreached="missing"),
    ):
        np.testing.assert_array_equal(data.to_numpy(), expected)
        assert "read as missing" in data.summary()


@pytest.mark.parametrize(
    "text",
    [
        "item,passage\na,Owls\nb,Owls\nc,\nd,Tides\ne,Tides\n",
        "item,passage\na,1\nb,1\nc,NA\nd,2\ne,2\nf,NA\ng,-\nh,-\n",
        "Owls;a\r\nOwls;b\r\nTides;d\r\nTides;e\r\n",
        "Test 3\n\nPassage\tQuestion\n1\ta\n1\tb\n2\td\n2\te\n",
    ],
)
def test_forms_of_a_list_of_passages(text, tmp_path):
    (tmp_path / "passages.csv").write_text(text)
    assert itajax.read_related(tmp_path / "passages.csv", ITEMS) == [["a", "b"], ["d", "e"]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x,1\ny,1\n", "names none of the items"),
        ("item,passage\na,1\nzz,1\n", "the answers lack: zz"),
        ("item,passage\nzz,1\na,1\nb,1\n", "the answers lack: zz"),
        ("a,b\nc,d\n", "both columns"),
        ("a,1,x\nb,1,y\n", "two columns"),
    ],
)
def test_unclear_lists_of_passages_are_refused(text, message, tmp_path):
    (tmp_path / "passages.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        itajax.read_related(tmp_path / "passages.csv", ITEMS)


@pytest.mark.exhaustive
def test_declared_sets_reach_the_model_the_report_and_the_diagram(tmp_path):
    answers = pd.DataFrame(learners(related=SETS, loading=2), columns=ITEMS, dtype=int)
    answers.to_csv(tmp_path / "answers.csv", index=False)
    lines = (f"{item},passage {k}\n" for k, names in enumerate(SETS) for item in names)
    (tmp_path / "passages.csv").write_text("".join(lines))
    files = "answers.csv", "--related", "passages.csv", "--out", ""
    arguments = [x if x.startswith("--") else str(tmp_path / x) for x in files]
    result = CliRunner().invoke(app, ["analyze", *arguments, "--json"], catch_exceptions=False)
    printed = json.loads(result.stdout)
    assert printed["related"] == list(map(list, SETS)) and not printed["direct_pairs"]
    assert "does better than general ability alone" in printed["findings"][2]
    assert itajax.load_model(tmp_path / "model.json").related == SETS
    report = (tmp_path / "report.html").read_text("utf-8")
    assert "2 sets of related items" in report and report.count("stroke-dasharray") == 2


@pytest.mark.exhaustive
def test_declared_sets_hide_no_pair_and_give_way_to_none():
    answers = learners(pairs=[("h", "i"), ("i", "j"), ("j", "k")], related=SETS, loading=2)
    declared = [np.arange(4), np.arange(4, 7)]
    result = searched(answers, related=declared)
    assert result.model.related == SETS
    assert result.model.relation.edges == [("h", "i"), ("i", "j"), ("j", "k")]
    across = [np.array([0, 7]), np.array([1, 10])]
    result = searched(answers, related=across)
    assert result.model.related == [("a", "h"), ("b", "k")]
    assert ("h", "k") not in result.model.relation.pairs
