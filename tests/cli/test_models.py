import json
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import itajax
from tests.samples import NINE_STATES, blim, simulated

MODEL = blim(NINE_STATES)
EXAMPLE = Path(__file__).parents[2] / "examples" / "arithmetic.csv"


def test_from_answers_to_scores(run):
    run("ita", EXAMPLE, "--out", "relation.csv")
    arguments = "fit", EXAMPLE, "relation.csv"
    assert "--kind relation" in run(*arguments, status=2).stderr
    fitted = json.loads(run(*arguments, "--kind", "relation", "--out", "m.json", "--json").stdout)
    scored = json.loads(run("score", EXAMPLE, "m.json", "--out", "scores.csv", "--json").stdout)
    assert fitted["converged"]
    assert scored["log_likelihood"] == pytest.approx(fitted["log_likelihood"])
    assert pd.read_csv("scores.csv")["student"].equals(pd.read_csv(EXAMPLE)["student"])


def test_simulate_then_fit_with_constraints(run):
    MODEL.save("model.json")
    MODEL.structure.to_csv("states.csv")
    run("simulate", "model.json", "-n", 500, "--seed", 2, "--out", "a.parquet")
    np.testing.assert_array_equal(pd.read_parquet("a.parquet"), MODEL.simulate(500, 2))
    options = "--fixed-eta", "a=0.05", "--tied-beta", "all", "--bootstrap", 20, "--json"
    found = json.loads(run("fit", "a.parquet", "states.csv", *options).stdout)
    assert (found["eta"][0], len(set(found["beta"]))) == (0.05, 1)
    assert found["goodness_of_fit"]["replicates"] == 20


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_score_keeps_ids_and_order(run, suffix):
    MODEL.save("model.json")
    table = pd.DataFrame(simulated(MODEL, 300, missing=0.5), columns=MODEL.items).iloc[:, ::-1]
    table.insert(0, "id", ["=cmd()", "-5", *(f"{k:04}" for k in range(298))])
    getattr(table, f"to_{suffix}")(f"a.{suffix}", index=False)
    run("score", f"a.{suffix}", "model.json", "--out", f"s.{suffix}")
    found = pd.read_parquet("s.parquet") if suffix == "parquet" else pd.read_csv("s.csv")
    first = "=cmd()" if suffix == "parquet" else "'=cmd()"
    assert found["id"].tolist() == [first, *table["id"][1:]]
    np.testing.assert_allclose(
        found.filter(like="mastery_"), MODEL.score(table).mastery, atol=1e-15
    )


def test_a_late_fault_leaves_the_old_scores(run):
    MODEL.save("model.json")
    Path("a.csv").write_text("a,b,c,d,e\n" + "1,0,0,0,0\n" * 300_000 + "1,2,0,0,0\n")
    Path("s.parquet").write_text("old")
    assert (
        "line 300002" in run("score", "a.csv", "model.json", "--out", "s.parquet", status=2).stderr
    )
    assert Path("s.parquet").read_text() == "old"
    assert len(list(Path().iterdir())) == 3


@pytest.mark.exhaustive
@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGTERM])
def test_a_killed_command_leaves_no_output(run, how):
    MODEL.save("model.json")
    run("simulate", "model.json", "-n", 3_000_000, "--out", "a.parquet")
    arguments = "score", "a.parquet", "model.json", "--out", "s.csv"
    with subprocess.Popen(
        [sys.executable, "-m", "itajax", *arguments], env=run.environment
    ) as process:
        while not any(path.stat().st_size for path in Path().glob(".s.csv.*")):
            assert process.poll() is None
            time.sleep(0.01)
        process.send_signal(how)
    assert not Path("s.csv").exists()
    assert how == signal.SIGKILL or not list(Path().glob(".s.csv.*"))


def test_check(run):
    MODEL.structure.to_csv("states.csv")
    text = run("check", "states.csv").stdout
    assert "Rank 14 of 18" in text
    assert "a learning space" in text
    found = json.loads(run("check", "states.csv", "--fixed-eta", "0", "--json").stdout)
    assert found["blim"]["unidentified"] == ["beta[d]", "beta[e]"]
    assert found["crm"]["testable"]


def test_check_on_a_relation_too_large_to_list(run):
    itajax.SurmiseRelation(np.eye(40)).to_csv("relation.csv")
    text = run("check", "relation.csv", "--kind", "relation").stdout
    assert "Testable: no" in text
    assert "The BLIM was not analysed" in text


@pytest.mark.slow
def test_the_slm_from_the_command_line(run):
    run("iita", EXAMPLE, "--out", "relation.csv")
    text = run(
        "fit", EXAMPLE, "relation.csv", "--kind", "relation", "--model", "slm", "--out", "m.json"
    ).stdout
    assert text.startswith("SLM: 9 items")
    run("simulate", "m.json", "--out", "a.csv")
    run("score", "a.csv", "m.json", "--out", "scores.parquet")
    assert pd.read_parquet("scores.parquet").filter(like="ready_").shape == (1000, 9)


@pytest.mark.slow
def test_fitting_and_scoring_with_an_ability(run):
    model = itajax.AbilitySLM(itajax.SurmiseRelation(np.eye(6), list("abcdef")), 0, 0, 1.5, 0)
    model.simulate(800).to_frame().to_csv("answers.csv", index=False)
    options = "--fixed-beta", "0", "--fixed-eta", "0", "--tied-slope", "all", "--out", "model.json"
    found = json.loads(run("fit", "answers.csv", "--ability", *options, "--json").stdout)
    assert (found["model"], found["n_parameters"]) == ("ability", 7)
    assert found["slope"] == pytest.approx([1.5] * 6, abs=0.2)
    run("score", "answers.csv", "model.json", "--out", "scores.csv")
    assert pd.read_csv("scores.csv")["ability"].std() == pytest.approx(0.83, abs=0.07)
