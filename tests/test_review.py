import json
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import itajax
from itajax import InputError, SurmiseRelation
from itajax.cli import app

EXAMPLES = Path(__file__).parents[1] / "examples"
ARITHMETIC, FRACTIONS = EXAMPLES / "arithmetic.csv", EXAMPLES / "fractions.csv"
SKILLS = EXAMPLES / "fractions_skills.csv"


def run(*arguments):
    result = CliRunner().invoke(app, [*map(str, arguments), "--json"])
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)


@pytest.mark.parametrize(
    "text",
    [
        "prerequisite,item\na,b\nb,c\n",
        "from;to\r\n a ; b\r\nb;c\r\n;\r\na;c\r\n",
        "Topic,Requires\nb,a\nc,b\na,\n",
        "a,b\nb,c\n",
        "note,item,prerequisite\nsure,b,a\n,c,b\n",
        '"","from","to"\n"1","a","b"\n"2","b","c"\n',
    ],
)
def test_forms_of_an_edge_list(text, tmp_path):
    (path := tmp_path / "map.csv").write_text(text)
    found = itajax.read_relation(path)
    assert found == SurmiseRelation.from_pairs([("a", "b"), ("b", "c")])
    assert found.spanning(tuple("dcba")).is_linked.tolist() == [False, True, True, True]
    with pytest.raises(InputError, match="Only in the relation: c"):
        found.spanning(tuple("abd"))


def test_the_data_tell_a_first_pair_from_a_header(tmp_path):
    (path := tmp_path / "map.csv").write_text("7,8\n1,2\n")
    assert itajax.read_relation(path, items=list("1278")).pairs == [("7", "8"), ("1", "2")]
    with pytest.raises(InputError, match="does not say which column"):
        itajax.read_relation(path, items=list("123"))


def test_a_first_line_is_neither_lost_nor_misread(tmp_path):
    (path := tmp_path / "map.csv").write_text("add,source\ncount,add\n")
    assert itajax.read_relation(path).edges == [("add", "source"), ("count", "add")]
    path.write_text("a,b\n")
    assert itajax.read_relation(path).pairs == [("a", "b")]
    path.write_text("typo,b\nc,d\n")
    with pytest.raises(InputError, match="Only in the relation: typo"):
        itajax.read_relation(path, items=list("abcd")).spanning(tuple("abcd"))


def test_pairs_in_other_forms():
    turned = pd.DataFrame({"topic": ["b"], "requires": ["a"]})
    assert SurmiseRelation.from_pairs(turned).pairs == [("a", "b")]
    assert SurmiseRelation.from_pairs([(0, 1)]).spanning((0, 1, 2)).items == (0, 1, 2)
    data, cycle = (
        pd.read_csv(ARITHMETIC),
        [("count", "add"), ("add", "divide"), ("divide", "count")],
    )
    assert set(itajax.review(cycle, data).verdicts) == set(cycle)
    forbidden = SurmiseRelation.from_pairs([*cycle[:2], ("count", "divide")])
    assert not set(itajax.discover(data, forbidden=forbidden).relation.pairs) & set(forbidden.pairs)


def test_a_wrong_order_of_skills_is_named_and_blames_no_cell():
    skills = itajax.read_skills(SKILLS, [("borrow", "add")])
    found = itajax.review(skills, pd.read_csv(FRACTIONS).assign(add_fifths=np.nan))
    assert found.contradicted == [("borrow", "add")]
    assert found.changes["item"].tolist() == ["add_eighths"]


def test_an_edge_list_is_written_and_read_back(tmp_path):
    relation = SurmiseRelation.from_pairs([("=a", "b;c"), ("b;c", "item"), ("item", "b;c")])
    itajax.write(relation, tmp_path / "map.csv", "edges")
    assert "'=a" in (tmp_path / "map.csv").read_text()
    assert itajax.read_relation(tmp_path / "map.csv") == relation


def test_the_review_of_the_example_map(tmp_path):
    out, diagram = tmp_path / "verdicts.csv", tmp_path / "verdicts.svg"
    found = run(
        "review", ARITHMETIC, EXAMPLES / "arithmetic_map.csv", "--out", out, "--diagram", diagram
    )
    doubted = {
        (x["prerequisite"], x["item"], x["verdict"])
        for x in found["pairs"]
        if x["verdict"] != "supported"
    }
    assert doubted == {
        ("multiply", "negative_numbers", "contradicted"),
        ("percentages", "equations", "contradicted"),
    }
    missing = {(x["prerequisite"], x["item"]) for x in found["missing"]}
    assert missing >= {("multiply", "divide"), ("subtract", "negative_numbers")}
    table, answers = pd.read_csv(out), pd.read_csv(ARITHMETIC)
    for row in table.itertuples():
        assert row.counterexamples == (answers[row.item] > answers[row.prerequisite]).sum()
    assert diagram.read_text().count('title="contradicted"') == 2


def test_an_ability_alone_supports_no_pair_and_few_answers_decide_nothing():
    lone, chain = SurmiseRelation.empty(range(10)), [(k, k + 1) for k in range(9)]
    answers = (
        itajax.AbilitySLM(lone, 0.02, 0.1, 1.5, np.linspace(2, -2, 10)).simulate(2_000).to_numpy()
    )
    assert "supported" not in itajax.review(chain, answers).verdicts.values()
    assert set(itajax.review(chain, answers[:15]).verdicts.values()) == {"no evidence"}


@pytest.mark.exhaustive
def test_a_map_of_more_items_than_discover_takes(monkeypatch):
    monkeypatch.setattr("itajax.derivation.discovery.method.MAX_ITEMS", 18)
    chain, wrong = [(k, k + 1) for k in range(19) if k % 5 < 4], [(1, 8), (11, 18)]
    model = itajax.SLM(SurmiseRelation.from_pairs(chain), 0.03, 0.03, 0.8)
    verdicts = itajax.review(chain + wrong, model.simulate(3_000)).verdicts
    assert [verdicts[pair] for pair in wrong] == ["contradicted"] * 2
    assert "contradicted" not in [verdicts[pair] for pair in chain]
    assert [verdicts[pair] for pair in chain].count("supported") >= 10


@pytest.mark.slow
def test_analyze_with_a_skill_map(tmp_path):
    found = run("analyze", FRACTIONS, "--structure", SKILLS, "--kind", "skills", "--out", tmp_path)
    advice = found["skill_review"]
    assert [list(x.values())[:3] for x in advice["changes"]] == [["add_eighths", "simplify", "add"]]
    assert [list(x.values())[:2] for x in advice["prerequisites"]] == [
        ["add", "common_denominator"]
    ]
    assert "better than general ability alone" in found["findings"][1]
    assert len(found["comparison"]) == 5
    assert "seems\n    also to need simplify" in (tmp_path / "report.html").read_text()
    columns = ["--columns", "learn_next", "--columns", "skill_*"]
    run("score", FRACTIONS, tmp_path / "model.json", "--out", tmp_path / "new.csv", *columns)
    new, old = (pd.read_csv(tmp_path / name) for name in ("new.csv", "scores.csv"))
    assert list(new)[:3] == ["student", "learn_next", "skill_simplify"]
    pd.testing.assert_frame_equal(new, old[list(new)])
    refit = run("fit", FRACTIONS, "--start", tmp_path / "model.json")
    assert (refit["skills"][0], refit["starts"]) == ("simplify", 1)
    assert 2 < run("plan-test", tmp_path / "model.json", "-n", 200)["mean_questions"] < 12


@pytest.mark.slow
@pytest.mark.parametrize("method", [itajax.discover, itajax.analyze])
def test_required_and_forbidden_pairs_hold(method):
    data = itajax.read_responses(ARITHMETIC)
    known = {"required": [("negative_numbers", "percentages")], "forbidden": [("count", "divide")]}
    pairs = method(data, **known).relation.pairs
    assert {("negative_numbers", "percentages"), ("divide", "fractions")} <= set(pairs)
    assert ("count", "divide") not in pairs
    with pytest.raises(InputError, match="count -> add -> divide"):
        method(data, required=[("count", "add"), ("add", "divide")], forbidden=known["forbidden"])


def test_forbidden_pairs_from_a_file_are_taken_one_by_one(tmp_path):
    (path := tmp_path / "no.csv").write_text(
        "prerequisite,item\nadd,count\nfractions,percentages\n"
    )
    found = run("discover", ARITHMETIC, "--forbidden", path, "--edges", tmp_path / "edges.csv")
    assert ["fractions", "percentages"] not in found["pairs"]
    assert ("count", "add") in itajax.read_relation(tmp_path / "edges.csv").edges


def test_a_large_diagram_is_laid_out_in_rows_and_keeps_names_as_text(tmp_path):
    pairs = [(f"<b>topic {k}</b>", f"step {k}.{j}") for k in range(40) for j in range(3)]
    pairs += [("root", f"leaf number {k}") for k in range(60)]
    items = [
        *dict.fromkeys(end for pair in pairs for end in pair),
        *(f"<lone{k}>" for k in range(90)),
    ]
    picture = itajax.draw(SurmiseRelation.from_pairs(pairs, items))
    svg = ElementTree.fromstring(picture.to_svg())
    text = " ".join(node.text for node in svg.iterfind(".//{*}text"))
    assert float(svg.get("width")[:-2]) < 1_200
    assert "<b>topic 39</b>" in text
    assert "In no pair: <lone0>, <lone1>" in text
    picture.save(tmp_path / "diagram.pdf")
    assert (tmp_path / "diagram.pdf").read_bytes().startswith(b"%PDF")


def test_a_plot_exposes_its_figure(tmp_path):
    plot = itajax.plot_levels(itajax.ita(itajax.read_responses(ARITHMETIC)))
    plot.figure.suptitle("My own title")
    plot.save(tmp_path / "levels.pdf")
    assert "My own title" in plot.to_svg()
    assert (tmp_path / "levels.pdf").read_bytes().startswith(b"%PDF")


def test_a_misspelt_item_is_the_only_one_named():
    pairs = itajax.SurmiseRelation.from_pairs([("count", "add"), ("add", "subtrac")])
    with pytest.raises(itajax.InputError, match=r"Only in the relation: subtrac\.$"):
        pairs.spanning(("count", "add", "subtract", "divide"))


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(2))
def test_one_ability_suggests_nothing_about_a_skill_map(seed):
    skills, rng = itajax.read_skills(SKILLS), np.random.default_rng(seed)
    shape = 2000, len(skills.items)
    answers = rng.logistic(size=shape) < 1.5 * (
        rng.normal(size=(2000, 1)) - rng.normal(size=shape[1])
    )
    found = itajax.review(skills, itajax.Responses(answers, skills.items))
    assert found.suggested == skills and found.changes.empty and found.prerequisites.empty
    assert "One general ability describes" in found.findings()[0]
