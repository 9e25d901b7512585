"""Commands lose no data, and their advice runs."""

import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import itajax
from itajax import errors
from itajax.derivation.discovery import method as discovery
from tests.advice import calls_in, in_one_line
from tests.samples import answers

ITEMS = list("abcd")
TABLE = pd.DataFrame(answers(60, 4).astype(int), columns=ITEMS)


def files():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def offered(refusal):
    return [shlex.split(call)[1:] for call in calls_in(refusal.stderr)]


@pytest.mark.parametrize(
    "command",
    [
        "score a.csv m.json --key key.csv --out key.csv",
        "score a.csv m.json --key key.csv --out link.csv",
        "score a.csv m.json --key key.csv --out ./folder/../a.csv",
        "fit a.csv --key key.csv --start m.json --out m.json",
        "fit a.csv pairs.csv --key key.csv --out pairs.csv",
        "fit parts --ability --out parts/0.parquet",
        "ita a.csv --key key.csv --edges key.csv",
        "iita a.csv --key key.csv --dot key.csv",
        "discover a.csv --key key.csv --forbidden pairs.csv --out pairs.csv",
        "review a.csv pairs.csv --key key.csv --out key.csv",
        "analyze a.csv --key folder/scores.csv --out folder",
        "simulate m.json --out m.json",
    ],
)
def test_no_output_replaces_an_input(run, command):
    for folder in ("folder", "parts"):
        Path(folder).mkdir()
    TABLE.replace({0: "A", 1: "B"}).to_csv("a.csv", index=False)
    TABLE.to_parquet("parts/0.parquet")
    Path("key.csv").write_text("a,b,c,d\nB,B,B,B\n")
    Path("pairs.csv").write_text("prerequisite,item\na,b\n")
    shutil.copy("key.csv", "folder/scores.csv")
    os.link("key.csv", "link.csv")
    itajax.SLM(itajax.SurmiseRelation.empty(tuple(ITEMS)), 0.1, 0.1, 0.5).save("m.json")
    before = files()
    assert "an input" in run(*command.split(), status=2).stderr
    assert files() == before


@pytest.mark.exhaustive
def test_nor_does_one_in_python(tmp_path):
    TABLE.to_csv(path := tmp_path / "scores.csv", index=False)
    data = itajax.read_responses(path)
    for write in (lambda: itajax.analyze(data).write(tmp_path), lambda: itajax.write(data, path)):
        with pytest.raises(itajax.InputError, match="an input"):
            write()
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.exhaustive
def test_a_pipe_that_lacks_greek_letters_gets_the_whole_result(run):
    TABLE.sample(3000, replace=True, random_state=0)[ITEMS[:3]].to_csv("a.csv", index=False)
    command = [sys.executable, "-m", "itajax", "fit", "a.csv", "--model", "slm", "--bootstrap", "9"]
    environment = run.environment | {"PYTHONIOENCODING": "cp1252"}
    done = subprocess.run(command, env=environment, capture_output=True, check=True)
    assert "by chi² with" in in_one_line(done.stdout.decode("cp1252"))


@pytest.mark.parametrize(
    ("text", "on_windows", "elsewhere"),
    [
        ("a.csv", "a.csv", "a.csv"),
        ("Q* (1 pt) & more", '"Q* (1 pt) & more"', '"Q* (1 pt) & more"'),
        ("", '""', '""'),
        (r"C:\data\a.csv", r"C:\data\a.csv", r"'C:\data\a.csv'"),
        ('$say "hi"', '"$say ""hi"""', "'$say \"hi\"'"),
        ("%d/%m", '^%"d/"^%"m"', '"%d/%m"'),
    ],
)
def test_offered_commands_are_quoted_for_the_shell(text, on_windows, elsewhere, monkeypatch):
    for platform, expected in {"win32": on_windows, "linux": elsewhere}.items():
        monkeypatch.setattr(sys, "platform", platform)
        assert errors.shell_word(text) == expected
    assert shlex.split(elsewhere) == [text]


def test_no_call_is_offered_that_would_fail_on_a_limit(run, monkeypatch):
    monkeypatch.setattr(discovery, "MAX_ITEMS", 6)
    log = TABLE.stack().rename_axis(["user_id", "skill"]).reset_index(name="correct")
    log.insert(1, "problem_id", log["skill"] + (log["user_id"] % 3).astype(str))
    log.assign(user_id="s" + log["user_id"].astype(str)).to_csv("a.csv", index=False)
    (call,) = offered(run("discover", "a.csv", status=2))
    assert "4 items" in run(*call).stdout


@pytest.mark.slow
def test_scoring_reads_marks_as_the_fit_did(run):
    (1 + 2 * TABLE).to_csv("a.csv", index=False)
    fitted = run("fit", "a.csv", "--model", "slm", "--full-marks", 3, "--out", "m.json")
    assert "Full marks: 3 for every item" in fitted.stdout
    Path("weak.csv").write_text("a,b,c,d\n1,1,1,1\n0,1,0,0\n")
    Path("mixed.csv").write_text("a,b,c,d\n1,1,1,1\n0,1,0,0\n3,2,3,3\n")
    _, as_marks = offered(run("score", "weak.csv", "m.json", "--out", "1.csv", status=2))
    run(*as_marks)
    assert "Full marks: 3" in run("score", "mixed.csv", "m.json", "--out", "2.csv").stdout
    run("score", "weak.csv", "m.json", "--out", "3.csv", "--right", "max")
    weak, mixed, by_max = (pd.read_csv(f"{k}.csv")["mastery_a"][0] for k in (1, 2, 3))
    assert weak == mixed == by_max < 0.5


@pytest.mark.exhaustive
def test_every_summary_says_one_pair_in_words(run):
    TABLE.to_csv("a.csv", index=False)
    Path("map.csv").write_text("topic,Vorwissen\nb,a\nc,b\n")
    for command in (
        "review a.csv map.csv",
        "fit a.csv map.csv",
        "check map.csv",
        "analyze a.csv --structure map.csv",
        "analyze a.csv --required map.csv",
        "discover a.csv --forbidden map.csv",
    ):
        first, *_ = offered(run(*command.split(), status=2))
        assert '"a" must be mastered before "b"' in in_one_line(run(*first).stdout)


def test_a_refit_keeps_or_retires_what_the_answers_lack(run):
    itajax.SLM(itajax.SurmiseRelation.empty(tuple(ITEMS)), 0.1, 0.1, 0.5).save("m.json")
    TABLE[ITEMS[:3]].to_csv("a.csv", index=False)
    for more, n_items in (([], 4), (["--retire", "d"], 3), (["--retire-unseen"], 3)):
        shown = run("fit", "a.csv", "--start", "m.json", "--out", "n.json", *more).stdout
        assert ("Retired 1 item: d" if more else "unchanged: d") in in_one_line(shown)
        np.testing.assert_equal(len(itajax.load_model("n.json").items), n_items)
