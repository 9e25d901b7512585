"""`itajax trace`, and `itajax score` as a nightly job."""

import json
import re
from pathlib import Path

import pandas as pd
import pytest
from typer.testing import CliRunner

import itajax
from itajax.cli import app
from tests import naive_tracing as naive

EXAMPLES = Path(__file__).parents[2] / "examples"
PLAIN = ["--no-ability", "--no-forgetting", "--no-item-effects"]


def run(*arguments, status=0):
    result = CliRunner().invoke(app, list(map(str, arguments)))
    assert result.exit_code == status, result.output + repr(result.exception)
    return result


@pytest.mark.slow
def test_the_example_beats_plain_tracing_and_all_files_agree(tmp_path):
    log = EXAMPLES / "practice.csv"
    relation = ["--relation", EXAMPLES / "practice_map.csv"]
    printed = json.loads(run("trace", log, *relation, "--out", tmp_path, "--json").stdout)
    assert "better than plain tracing" in " ".join(printed["findings"])
    model = itajax.load_model(tmp_path / "model.json")
    scores = pd.read_csv(tmp_path / "scores.csv")
    for again in (
        model.score(itajax.read_attempts(log)),
        model.load_scores(tmp_path / "state.parquet"),
    ):
        pd.testing.assert_frame_equal(again.to_frame(), scores, check_dtype=False)
    report = (tmp_path / "report.html").read_text()
    assert report.count("<polyline") == 6
    assert not re.search(r"\bL\d{3}\b", report)
    page = re.search(r'json">(.*?)</script>', (tmp_path / "learners.html").read_text())
    content = json.loads(page[1])
    for row in scores.itertuples():
        learner = content["ids"].index(row.learner)
        skill = content["names"].index(row.skill)
        shown = (ord(content["known"][learner][skill]) - ord("a")) / content["steps"]
        assert (shown >= content["threshold"]) == (row.mastery >= 0.7)
        assert (skill in content["next"][learner]) == (row.recommended > 0)


def test_users_text_stays_text_and_coin_flips_claim_nothing(tmp_path):
    log = naive.random_log(n_learners=60, n_rows=1500)
    hostile = {"skill": log["skill"].replace({"a": "<script>x"}), "learner": "=" + log["learner"]}
    log.assign(**hostile).to_csv(tmp_path / "log.csv", index=False)
    printed = run("trace", tmp_path / "log.csv", *PLAIN, "--out", tmp_path / "out").stdout
    assert "does not show that these scores tell learners apart" in " ".join(printed.split())
    for page in ("report.html", "learners.html"):
        assert "<script>x" not in (tmp_path / "out" / page).read_text()
    assert pd.read_csv(tmp_path / "out/scores.csv")["learner"].str.startswith("'=").all()


def test_a_nightly_job_goes_on_from_its_state(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    log = naive.random_log(n_learners=30, n_rows=200)
    model = itajax.TracingModel.from_chances(list("abc"), 0.3, 0.2, 0.1, 0.2)
    model.save("model.json")
    Path("parts").mkdir()
    log[:90].to_parquet("parts/0.parquet")
    log[90:180].to_parquet("parts/1.parquet")
    log[180:].to_csv("today.csv", index=False)
    run("score", "parts", "model.json", "--out", "old.csv", "--state", "old.parquet")
    today = ["score", "today.csv", "model.json", "--out", "scores.parquet", "--start"]
    run(*today, "old.parquet", "--state", "new.parquet", "--predictions", "each.csv")
    scores = pd.read_parquet("scores.parquet").sort_values(["learner", "skill"], ignore_index=True)
    pd.testing.assert_frame_equal(scores, model.score(log).to_frame())
    each = pd.read_csv("each.csv").sort_values("row")
    assert each["p_right"].tolist() == pytest.approx(model.predict(log)[180:])

    log[:0].to_csv("empty.csv", index=False)
    quiet = ["--start", "new.parquet", "--state", "same.parquet", "--predictions", "none.csv"]
    run("score", "empty.csv", "model.json", "--out", "same.csv", *quiet)
    assert model.load_scores("same.parquet").to_json() == model.load_scores("new.parquet").to_json()

    before = {path: path.read_bytes() for path in Path().glob("*.*")}
    assert "scored already" in run(*today, "new.parquet", "--state", "x.parquet", status=2).output
    assert "an input" in run(*today, "old.parquet", "--state", "old.parquet", status=2).output
    assert "only `itajax score`" in run("plan-test", "model.json", status=2).output
    assert {path: path.read_bytes() for path in Path().glob("*.*")} == before


def test_the_question_about_repeats_offers_the_command():
    printed = run("analyze", EXAMPLES / "practice.csv", "--item-column", "item", status=2).output
    assert re.search(r"^  (itajax \w+)", printed, re.M)[1] == "itajax trace"
