"""Jobs of two real processes on 127.0.0.1, over a folder of Parquet parts."""

import json
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest

import itajax
from tests.samples import NINE_STATES, blim, simulated

MODEL = blim(NINE_STATES)
TABLE = pd.DataFrame(simulated(MODEL, 900, missing=0.05), columns=MODEL.items).assign(id=range(900))


def write_parts(cuts):
    Path("parts").mkdir()
    for number, (start, end) in enumerate(zip([0, *cuts], [*cuts, 900], strict=True)):
        TABLE[start:end].to_parquet(f"parts/part{number}.parquet", index=False)
    MODEL.structure.to_csv("states.csv")
    MODEL.save("model.json")


@pytest.fixture
def start(run):
    started = []
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{probe.getsockname()[1]}"

    def start(rank, *arguments):
        job = "--coordinator", address, "--processes", "2", "--rank", str(rank), "--timeout", "10"
        command = [sys.executable, *arguments, *job, "--json"]
        # Hosts differ in their devices, and in how their libraries round.
        unlike = {"JAX_NUM_CPU_DEVICES": "2", "OPENBLAS_CORETYPE": "Nehalem"} if rank else {}
        environment = run.environment | {"JAX_PLATFORMS": "cpu"} | unlike
        started.append(
            subprocess.Popen(
                command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
            )
        )
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.communicate()


def together(start, *arguments):
    processes = [start(rank, "-m", "itajax", *arguments) for rank in range(2)]
    outputs = [process.communicate(timeout=120) for process in processes]
    assert [process.returncode for process in processes] == [0, 0], outputs
    assert outputs[1][0] == ""
    return json.loads(outputs[0][0])


@pytest.mark.exhaustive
@pytest.mark.parametrize(
    ("cuts", "arguments", "fields"),
    [
        ([100, 100, 750], ["ita"], ["level", "pairs", "levels", "trivial"]),
        ([], ["ita"], ["level", "pairs", "levels"]),  # The second process has no part at all.
        ([700], ["iita"], ["diff", "pairs"]),
        ([700], ["discover"], ["beta", "pairs"]),
        ([700], ["fit", "states.csv"], ["log_likelihood", "g2", "n_respondents"]),
        ([700], ["fit", "states.csv", "--ability", "--starts", "1"], ["log_likelihood"]),
        ([], ["fit", "states.csv", "--model", "slm"], ["log_likelihood"]),
    ],
)
def test_two_processes_give_the_result_of_one(run, start, cuts, arguments, fields):
    write_parts(cuts)
    arguments = [arguments[0], "parts", *arguments[1:]]
    shared, alone = (
        together(start, *arguments),
        json.loads(run(*arguments, "--device", "cpu", "--json").stdout),
    )
    for field in fields:
        assert shared[field] == (
            pytest.approx(alone[field], abs=1e-5)
            if np.asarray(alone[field]).dtype == float
            else alone[field]
        )


@pytest.mark.slow
def test_scoring_shares_the_parts_and_resumes(run, start):
    write_parts([100, 100, 750])
    arguments = "score", "parts", "model.json", "--out", "scores"
    first = together(start, *arguments)
    parts = sorted(Path("scores").iterdir())
    assert len({pq.read_schema(part).field("id").type for part in parts}) == 1
    scores = pd.read_parquet("scores")
    assert scores["id"].tolist() == list(range(900))
    np.testing.assert_allclose(scores.filter(like="mastery_"), MODEL.score(TABLE).mastery)

    def redone():
        before = [path.exists() and path.stat().st_mtime_ns for path in parts]
        found = json.loads(run(*arguments, "--json").stdout)
        return found, [
            path.stat().st_mtime_ns != old for path, old in zip(parts, before, strict=True)
        ]

    parts[2].unlink()
    resumed, changed = redone()
    assert changed == [False, False, True, False]
    assert (resumed["n_learners"], resumed["log_likelihood"]) == pytest.approx(
        (900, first["log_likelihood"])
    )
    itajax.BLIM(MODEL.structure, 0.2, 0.2).save("model.json")
    assert all(redone()[1])


KILLED_WHILE_READING = """
import os, signal, itajax.cli, itajax.files.parts
itajax.files.parts.PartsFolder.chunks = lambda self: os.kill(os.getpid(), signal.SIGKILL)
itajax.cli.main()
"""


@pytest.mark.exhaustive
@pytest.mark.parametrize("lost", [0, 1])
def test_a_killed_process_ends_the_job(start, lost):
    write_parts([400])
    arguments = "ita", "parts", "--out", "relation.csv"
    start(lost, "-c", KILLED_WHILE_READING, *arguments)
    survivor = start(1 - lost, "-m", "itajax", *arguments)
    assert survivor.communicate(timeout=90)[0] == ""
    assert survivor.returncode != 0
    assert not Path("relation.csv").exists()


def test_a_terminated_process_ends(start):
    write_parts([400])
    program = KILLED_WHILE_READING.replace("signal.SIGKILL)", "signal.SIGTERM) or signal.pause()")
    for process in [start(rank, "-c", program, "ita", "parts") for rank in range(2)]:
        assert process.wait(timeout=60)


def test_parts_are_scored_again_when_the_id_column_changes(tmp_path):
    (parts := tmp_path / "parts").mkdir()
    table = TABLE.drop(columns="id")[:50]
    for name, people in (("b", [f"p{k}" for k in range(50)]), ("a", ["p", "q"] * 25)):
        table.assign(who=people)[["who", *table]].to_parquet(parts / f"{name}.parquet", index=False)
        itajax.score_parts(MODEL, parts, tmp_path / "scores")
    first, second = (pq.read_schema(path).names for path in (tmp_path / "scores").iterdir())
    assert first == second


def test_other_files_are_never_overwritten_by_scores(run):
    write_parts([400])
    Path("other").mkdir()
    TABLE.to_parquet("other/part0.parquet")
    for out in ("parts", "other"):
        run("score", "parts", "model.json", "--out", out, status=2)
    assert len(pd.read_parquet("other/part0.parquet")) == 900
