import json
import pickle
import re
import runpy
from dataclasses import replace
from functools import partial
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import itajax
from itajax.analysis import contenders, findings, holdout, preparing
from itajax.analysis.search.trials import is_degenerate
from itajax.cli import app
from itajax.data.patterns import Patterns
from itajax.structures.known_pairs import KnownPairs
from tests.samples import answers, blim, simulated

NAMES = ["<script>", 'a"b', "=1+1", "Úloha 3", "$x^2$"]
CHAIN = itajax.SurmiseRelation(np.triu(np.ones((5, 5))), NAMES)
TABLE = itajax.SLM(CHAIN, 0.04, 0.04, 0.75).simulate(2400).to_frame().astype(int)
TABLE.index = pd.Index([f"secret{k}" for k in range(2400)][::-1], name="student")


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.texts, self.links = [], [], []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.links += [value for name, value in attributes if re.search("href|src", name)]

    def handle_data(self, text):
        self.texts.append(text)


@pytest.fixture(scope="module")
def analysis():
    return itajax.analyze(TABLE)


@pytest.mark.slow
def test_the_true_chain_wins_on_held_out_rows(analysis):
    table = analysis.comparison
    assert analysis.relation == CHAIN
    assert table["method"].tolist() == [
        "ability",
        "search",
        "independent",
        "ita",
        "iita",
        "discover",
    ]
    held_out = table.set_index("method")["held_out"]
    shares = TABLE.mean().to_numpy()
    independent = np.sum(shares * np.log(shares) + (1 - shares) * np.log1p(-shares))
    assert held_out["independent"] == pytest.approx(independent, abs=0.08)
    assert held_out["search"] == pytest.approx(analysis.fit.log_likelihood / 2400, abs=0.08)
    assert (analysis.method, table["chosen"][1]) == ("search", True)
    assert sorted(map(tuple, analysis.pairs[["prerequisite", "item"]].to_numpy())) == sorted(
        CHAIN.covering_pairs
    )
    assert analysis.pairs["evidence"].min() > 5
    np.testing.assert_array_equal(analysis.support > 0.9, CHAIN.matrix)
    np.testing.assert_allclose(analysis.readiness["mastered"], analysis.scores.mastery.mean(axis=0))
    assert analysis.commonest_states()[0][0] == ()
    json.dumps(analysis.to_dict(), allow_nan=False)


@pytest.mark.slow
def test_the_command_writes_files_that_keep_names_as_text(tmp_path):
    pytest.importorskip("pygraphviz")
    TABLE.to_csv(tmp_path / "answers.csv")
    arguments = [
        "analyze",
        str(tmp_path / "answers.csv"),
        "--out",
        str(out := tmp_path / "a" / "b"),
    ]
    assert CliRunner().invoke(app, arguments, catch_exceptions=False).exit_code == 0
    assert {p.name for p in out.iterdir()} == {
        "report.html",
        "learners.html",
        "relation.csv",
        "model.json",
        "scores.csv",
    }
    html = (out / "report.html").read_text("utf-8")
    page, scores = Page(html), pd.read_csv(out / "scores.csv", keep_default_na=False)
    assert "script" not in page.tags
    assert all(page.texts.count(name) >= 3 for name in NAMES)  # The diagram and two tables
    assert all(link.startswith(("#", "data:", "learners.html")) for link in page.links)
    assert "secret" not in html
    learners = (out / "learners.html").read_text("utf-8")
    content = json.loads(learners.split('application/json">')[1].split("</script>")[0])
    assert (content["ids"], sorted(content["names"])) == (list(TABLE.index), sorted(NAMES))
    assert learners.count("</script>") == 2
    assert "<" not in learners.split('application/json">')[1].split("</script>")[0]
    assert scores.iloc[:, 0].tolist() == TABLE.index.tolist()
    assert not any(str(cell).startswith("=") for cell in scores.to_numpy().ravel())
    assert itajax.read_relation(out / "relation.csv") == CHAIN
    mastery = itajax.load_model(out / "model.json").score(TABLE).mastery
    np.testing.assert_allclose(scores.filter(like="mastery_"), mastery, atol=1e-14)


def test_pictures_save_as_svg_and_png(analysis, tmp_path):
    pytest.importorskip("pygraphviz")
    pictures = [
        itajax.draw(analysis, analysis.support),
        itajax.plot_levels(itajax.ita(TABLE)),
        itajax.plot_rates(analysis.fit),
        itajax.plot_comparison(analysis),
        itajax.plot_readiness(analysis),
    ]
    for picture in pictures:
        picture.save(tmp_path / "picture.png")
        assert (tmp_path / "picture.png").read_bytes().startswith(b"\x89PNG")
        assert Page(picture._repr_svg_()).tags[0] == "svg"


def test_a_method_that_is_asked_for_is_kept_and_compared_with_ability_alone():
    kept = itajax.analyze(TABLE, method="discover")
    assert (kept.method, kept.relation, kept.stability) == ("discover", CHAIN, None)
    assert set(kept.comparison["method"]) == {"ability", "independent", "discover"}
    assert len(kept.comparison) == 5
    np.testing.assert_allclose(kept.support, itajax.discover(TABLE).confidence, atol=1e-9)
    # A steep ability can mimic so short a chain.
    assert "no clear difference from general ability alone" in kept.findings()[1]


def by_ability(n, n_items, seed=0):
    rng = np.random.default_rng(seed)
    return rng.logistic(size=(n, n_items)) < 2 * (
        rng.normal(size=(n, 1)) - rng.normal(size=n_items)
    )


@pytest.mark.slow
def test_an_ability_alone_gives_no_prerequisites_and_still_scores(tmp_path):
    found = itajax.analyze(data := by_ability(3000, 8))
    assert itajax.iita(data).relation.n_pairs > 5
    assert (found.method, found.relation.n_pairs, len(found.pairs)) == ("ability", 0, 0)
    for library in ("jinja2", "matplotlib"):
        pytest.importorskip(library)
    found.write(tmp_path)
    assert "no prerequisites beyond general ability" in (tmp_path / "report.html").read_text(
        "utf-8"
    )
    scores = pd.read_csv(tmp_path / "scores.csv")
    assert scores["row"].tolist() == list(range(1, 3001))
    assert np.corrcoef(scores["ability"], data.sum(axis=1))[0, 1] > 0.97


def test_independent_items_give_no_prerequisites():
    found = itajax.analyze(np.random.default_rng(0).random((2400, 5)) < 0.5)
    assert found.relation.n_pairs == 0
    assert "hardly go together" in found.findings()[0]


def test_all_items_equivalent_is_no_finding():
    everything = itajax.SurmiseRelation(np.ones((8, 8)))
    best = holdout.Trial("iita", "SLM", 0, 0, 56, 7, 0)
    assert is_degenerate(everything)
    assert "nothing about prerequisites" in findings.of_kept(everything, best, 0.1)[0]


@pytest.mark.slow
def test_the_example_gives_its_true_relation():
    examples = Path(__file__).parents[1] / "examples"
    needs = runpy.run_path(examples / "make_arithmetic.py")["NEEDS"]
    truth = itajax.SurmiseRelation.from_pairs([(k, item) for item in needs for k in needs[item]])
    assert itajax.analyze(itajax.read_responses(examples / "arithmetic.csv")).relation == truth


def test_a_sample_of_patterns_keeps_each_respondent_alike():
    patterns = Patterns.of(answers(20_000, 14))
    sample = patterns.sample(500, 0)
    assert len(sample.codes) == pytest.approx(500, abs=60)
    np.testing.assert_allclose(*(p.weighted_count(1) / p.n for p in (sample, patterns)), atol=0.05)


@pytest.mark.slow
def test_overrides_and_sampling(monkeypatch):
    model = blim()
    data = pd.DataFrame(simulated(model, 6000, missing=0.1), columns=model.items).iloc[:, ::-1]
    monkeypatch.setattr(preparing, "MOST_RESPONDENTS", 3000)
    given = itajax.analyze(data, structure=model.structure)
    assert (given.method, given.model.structure) == ("given", model.structure)
    assert given.fit.n == pytest.approx(3000, abs=150)
    assert "all were scored" in given.summary()
    inductive = itajax.analyze(TABLE, method="iita")
    assert (inductive.method, inductive.relation) == ("iita", itajax.iita(TABLE).relation)
    assert inductive.support is inductive.stability.support


def test_parts_are_disjoint_and_cover_everyone():
    patterns = Patterns.of(itajax.Responses(answers(90, 4), weights=np.linspace(0.5, 4, 90)))
    np.testing.assert_allclose(
        sum(patterns.with_sizes(sizes).n for sizes in holdout.splits(patterns, 0)), patterns.n
    )


def test_a_choice_too_large_to_fit_gives_way(monkeypatch):
    data = Patterns.of(answers(2000, 12))
    monkeypatch.setattr(contenders, "is_affordable", lambda relation, most: relation.n_pairs < 20)
    derived = contenders.derive("iita", data, None, KnownPairs.of(data.items))
    small = derived.result.candidates.query("n_pairs < 20")
    assert derived.rank > 0
    assert derived.relation == derived.result.candidate(small["diff"].idxmin())


def test_too_few_respondents():
    with pytest.raises(itajax.InputError, match="at least 12 respondents"):
        itajax.analyze(answers(5, 3))


@pytest.mark.exhaustive
def test_a_miskeyed_item_is_named_first_and_never_recommended(analysis):
    found = itajax.analyze(TABLE.assign(**{NAMES[3]: 1 - TABLE[NAMES[3]]}))
    assert found.findings()[0].startswith(f"Check the key of {NAMES[3]}:")
    assert NAMES[3] not in found.readiness.index
    ready = f"{analysis.readiness['ready'].iloc[-1]:.1%}"
    assert analysis.scores.summary().endswith(ready)
    assert pickle.loads(pickle.dumps(analysis)).summary() == analysis.summary()


def test_pairs_get_no_credit_for_a_test_that_they_did_not_take(analysis):
    untested = analysis.best._replace(n_pairs=0, n_related_sets=0)
    assert "could not be tested" in replace(analysis, best=untested).findings()[1]


@pytest.mark.slow
def test_a_gain_within_two_standard_errors_is_no_clear_difference(analysis):
    def finding(gain, error):
        held_out = analysis.trials[0].log_likelihood + gain
        best = analysis.best._replace(log_likelihood=held_out, gain_se=error)
        return replace(analysis, best=best).findings()[1]

    assert "no clear difference" in finding(0.03, 0.02)
    assert "no clear difference" in finding(-0.03, 0.02)
    assert "does better" in finding(0.03, 0.01)
    assert "does worse" in finding(-0.03, 0.01)


def test_the_standard_error_of_a_gain_is_that_of_its_respondents():
    patterns = Patterns.of(answers(6000, 8))
    values = np.linspace(-1, 1, 8)

    def fitted(training):
        for name, factor in (("none", 0), ("some", 1)):
            total = partial(lambda k, test: k * test.weights @ (test.codes @ values), factor)
            yield holdout.Contender(name, ""), holdout.Judge(total)

    _, trial = holdout.compare(patterns, holdout.splits(patterns, 0), fitted)
    assert trial.gain_se == pytest.approx((answers(6000, 8) @ values).std() / 2000**0.5, rel=0.35)


def test_the_classical_relation_is_always_shown(analysis):
    classical = itajax.ita(TABLE)
    for text in (" ".join(analysis.summary().split()), analysis.to_html()):
        assert f"with a CA of {classical.ca:.3f}" in text
        assert "an order of difficulty, and no claim about learning" in text
