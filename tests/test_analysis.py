import json
import re
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import itajax
from itajax.analysis import contenders, holdout, workflow
from itajax.cli import app
from itajax.data.patterns import Patterns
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


def test_the_true_chain_wins_on_held_out_rows(analysis):
    table = analysis.comparison
    assert analysis.relation == CHAIN
    assert table["method"].iloc[0] == "independent"
    assert table.loc[table["chosen"], "held_out"].item() == table["held_out"].max()
    shares = TABLE.mean().to_numpy()
    independent = np.sum(shares * np.log(shares) + (1 - shares) * np.log1p(-shares))
    assert table["held_out"].iloc[0] == pytest.approx(independent, abs=0.08)
    assert table["held_out"].max() == pytest.approx(analysis.fit.log_likelihood / 2400, abs=0.08)
    np.testing.assert_allclose(analysis.readiness["mastered"], analysis.scores.mastery.mean(axis=0))
    assert analysis.commonest_states()[0][0] == ()
    json.dumps(analysis.to_dict(), allow_nan=False)


def test_the_command_writes_four_files_that_keep_names_as_text(tmp_path):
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
        "relation.csv",
        "model.json",
        "scores.csv",
    }
    html = (out / "report.html").read_text("utf-8")
    page, scores = Page(html), pd.read_csv(out / "scores.csv", keep_default_na=False)
    assert "script" not in page.tags
    assert all(page.texts.count(name) >= 4 for name in NAMES)  # The diagram, two plots and a table
    assert all(link.startswith(("#", "data:")) for link in page.links)
    assert "secret" not in html
    assert scores.iloc[:, 0].tolist() == TABLE.index.tolist()
    assert not any(str(cell).startswith("=") for cell in scores.to_numpy().ravel())
    assert itajax.read_relation(out / "relation.csv") == CHAIN
    mastery = itajax.load_model(out / "model.json").score(TABLE).mastery
    np.testing.assert_allclose(scores.filter(like="mastery_"), mastery, atol=1e-14)


def test_pictures_save_as_svg_and_png(analysis, tmp_path):
    pytest.importorskip("pygraphviz")
    pictures = [
        itajax.draw(analysis, analysis.stability),
        itajax.plot_levels(itajax.ita(TABLE)),
        itajax.plot_rates(analysis.fit),
        itajax.plot_comparison(analysis),
        itajax.plot_readiness(analysis),
    ]
    for picture in pictures:
        picture.save(tmp_path / "picture.png")
        assert (tmp_path / "picture.png").read_bytes().startswith(b"\x89PNG")
        assert Page(picture._repr_svg_()).tags[0] == "svg"


def test_discover_is_compared_and_can_be_kept(analysis):
    assert "discover" in set(analysis.comparison["method"])
    assert "confirms 10 of the 10." in " ".join(analysis.findings())
    kept = itajax.analyze(TABLE, method="discover")
    assert (kept.method, kept.relation, kept.stability) == ("discover", CHAIN, None)
    np.testing.assert_allclose(kept.support, itajax.discover(TABLE).confidence, atol=1e-9)
    assert "10 of its pairs have a confidence of at least 90%." in kept.findings()


def test_independent_items_win_where_there_is_no_structure(tmp_path):
    found = itajax.analyze(np.random.default_rng(0).random((2400, 5)) < 0.5)
    assert (found.method, found.relation.n_pairs) == ("independent", 0)
    for library in ("jinja2", "matplotlib"):
        pytest.importorskip(library)
    found.write(tmp_path)
    assert "No prerequisites were found" in (tmp_path / "report.html").read_text("utf-8")
    assert pd.read_csv(tmp_path / "scores.csv")["row"].tolist() == list(range(1, 2401))


def test_a_method_that_finds_no_pairs_gets_the_baselines_model(monkeypatch):
    def only_on_parts(method, data, *arguments):
        is_part = data.weights.sum() < len(TABLE)
        return derive(method if is_part else "independent", data, *arguments)

    derive = contenders.derive
    monkeypatch.setattr(contenders, "derive", only_on_parts)
    found = itajax.analyze(TABLE, method="iita")
    assert found.comparison["gain"].tolist() == [0] * 4
    assert (found.method, found.best.model, found.model.beta.max()) == ("iita", "SLM", 0)


def test_overrides_and_sampling(monkeypatch):
    model = blim()
    data = pd.DataFrame(simulated(model, 6000, missing=0.1), columns=model.items).iloc[:, ::-1]
    monkeypatch.setattr(workflow, "MOST_RESPONDENTS", 3000)
    given = itajax.analyze(data, structure=model.structure)
    assert (given.method, given.model.structure) == ("given", model.structure)
    assert given.fit.n == pytest.approx(3000, abs=150)
    assert "all were scored" in given.summary()
    assert itajax.analyze(TABLE, method="iita").method == "iita"


def test_parts_are_disjoint_and_cover_everyone():
    patterns = Patterns.of(itajax.Responses(answers(90, 4), weights=np.linspace(0.5, 4, 90)))
    np.testing.assert_allclose(sum(holdout.splits(patterns, 0)), patterns.weights)


def test_a_choice_too_large_to_fit_gives_way(monkeypatch):
    data = itajax.Responses(answers(2000, 12))
    monkeypatch.setattr(
        itajax.SurmiseRelation, "is_within", lambda relation, most: relation.n_pairs < 20
    )
    derived = contenders.derive("iita", data, 100, None)
    small = derived.result.candidates.query("n_pairs < 20")
    assert derived.rank > 0
    assert derived.structure == derived.result.candidate(small["diff"].idxmin())


def test_too_few_respondents():
    with pytest.raises(itajax.InputError, match="at least 12 respondents"):
        itajax.analyze(answers(5, 3))
