import json
import os
import runpy
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

import itajax
from itajax.cli import console
from itajax.files import parquet

EXAMPLE = Path(__file__).parents[2] / "examples" / "arithmetic.csv"


def test_summary_json_and_files_agree_with_the_library(run):
    result = itajax.ita(itajax.read_responses(EXAMPLE))
    assert run("ita", EXAMPLE).stdout == result.summary() + "\n"
    assert result.details() in run("ita", EXAMPLE, "--details").stdout
    printed = json.loads(run("ita", EXAMPLE, "--json", "--out", "r.csv", "--dot", "r.dot").stdout)
    assert (printed["level"], printed["ca"]) == (result.level, result.ca)
    assert itajax.SurmiseRelation(pd.read_csv("r.csv")) == result.relation
    assert Path("r.dot").read_text() == result.relation.to_dot()


def test_discover_finds_the_examples_true_relation(run):
    needs = runpy.run_path(EXAMPLE.with_name("make_arithmetic.py"))["NEEDS"]
    truth = itajax.SurmiseRelation.from_pairs((i, j) for j in needs for i in needs[j])
    result = itajax.discover(itajax.read_responses(EXAMPLE))
    printed = json.loads(
        run("discover", EXAMPLE, "--json", "--out", "r.csv", "--dot", "r.dot").stdout
    )
    assert itajax.read_relation("r.csv") == result.relation == truth
    assert printed["confidence"] == result.confidence.tolist()
    assert Path("r.dot").read_text() == truth.to_dot(support=result.confidence)
    assert (
        run("discover", EXAMPLE, "--details").stdout.split()
        == f"{result} {result.details()}".split()
    )
    assert "--min-confidence" in run("discover", EXAMPLE, "--min-confidence", 2, status=2).stderr


def test_bad_input_gives_one_message_whose_advice_works(run):
    Path("a.csv").write_text("add,subtract\n1,0\n1,1\n0,0\n1,0.5\n")
    failed = run("ita", "a.csv", "--out", "r.csv", status=2)
    assert failed.stdout == ""
    assert failed.stderr.splitlines() == [
        'Error: a.csv, line 5, column "subtract": found 0.5, but answers must be 0, 1 or empty.',
        'a.csv, column "add": the table does not state the full marks.',
        "If only full marks are right, and the full marks are 1 for every item:",
        "  itajax ita a.csv --out r.csv --full-marks 1",
        "If instead any credit is right:",
        "  itajax ita a.csv --out r.csv --right 0.5 --right 1",
        "If instead 0.5 means no answer:",
        "  itajax ita a.csv --out r.csv --missing 0.5",
        "The full marks are only judged by what learners got. If an item is worth more, "
        "change its number",
        "in --full-marks.",
    ]
    assert not Path("r.csv").exists()
    assert "4 respondents" in run("ita", "a.csv", "--missing", "0.5").stdout


def test_the_answers_are_never_overwritten(run):
    Path("a.csv").write_text("a,b\n1,0\n")
    assert "would replace" in run("ita", "a.csv", "--out", "./a.csv", status=2).stderr
    assert Path("a.csv").read_text() == "a,b\n1,0\n"


def test_progress_goes_to_standard_error(run, monkeypatch):
    monkeypatch.setattr(console, "_QUIET_SECONDS", 0)
    monkeypatch.setattr(parquet, "batch_rows", lambda n_items: 100)
    pd.read_csv(EXAMPLE).to_parquet("a.parquet")
    result = run("ita", "a.parquet", "--json")
    assert "Reading" in result.stderr
    assert "100%" in result.stderr
    assert json.loads(result.stdout)["n_pairs"]


@pytest.mark.slow
def test_every_public_data_set(run, reference):
    for path in reference.glob("*.csv"):
        if len(path.suffixes) == 1:
            found = json.loads(run("ita", path, "--json").stdout)
            assert found["n_respondents"] == len(pd.read_csv(path))


def imported_by(*arguments, cache):
    command = [sys.executable, "-X", "importtime", *map(str, arguments)]
    environment = os.environ | {"XDG_CACHE_HOME": str(cache)}
    log = subprocess.run(
        command, capture_output=True, text=True, check=True, env=environment
    ).stderr
    return {line.split("|")[-1].strip().split(".")[0] for line in log.splitlines()}


@pytest.mark.slow
def test_libraries_load_only_when_needed(tmp_path):
    assert "jax" not in imported_by("-m", "itajax", "--help", cache=tmp_path)
    assert "jax" not in imported_by("-m", "itajax", "inspect", EXAMPLE, cache=tmp_path)
    assert "pandas" not in imported_by("-m", "itajax", "ita", EXAMPLE, cache=tmp_path)
    arrays = "import itajax; itajax.ita([[1, 0], [1, 1]]).summary()"
    assert not {"pandas", "pyarrow"} & imported_by("-c", arrays, cache=tmp_path)
    assert (tmp_path / "itajax").stat().st_mode & 0o777 == 0o700


def test_iita_with_a_bootstrap(run):
    result = itajax.iita(itajax.read_responses(EXAMPLE), "corrected")
    arguments = "iita", EXAMPLE, "--method", "corrected", "--bootstrap", 20
    text = run(*arguments, "--details", "--out", "r.csv").stdout
    assert text.startswith(result.summary())
    assert "Stability in 20 bootstrap replicates" in text
    assert itajax.read_relation("r.csv") == result.relation
    found = json.loads(run(*arguments, "--json").stdout)
    assert (found["diff"], found["stability"]["replicates"]) == (result.diff, 20)
    assert "ca_interval" in run("ita", EXAMPLE, "--bootstrap", 5, "--json").stdout
