import re
import runpy
import shutil
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).parents[1]
PAGES = [
    page
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    if "```python" in page.read_text("utf-8")
]


@pytest.mark.slow
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_code_of_each_page_runs(page, tmp_path, monkeypatch, capsys):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    exec("\n".join(re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.S)), {})
    assert capsys.readouterr().out


def test_the_example_file_is_what_its_script_makes():
    simulate = runpy.run_path(ROOT / "examples" / "make_arithmetic.py")["simulate"]
    assert simulate().to_csv() == (ROOT / "examples" / "arithmetic.csv").read_text()
    script = runpy.run_path(ROOT / "examples" / "make_fractions.py")
    for name, make in {"fractions": "simulate", "fractions_skills": "experts_map"}.items():
        assert script[make]().to_csv() == (ROOT / "examples" / f"{name}.csv").read_text()


@pytest.mark.slow
def test_the_example_log_is_what_its_script_makes_and_dask_scores_it(capsys):
    simulate = runpy.run_path(ROOT / "examples" / "make_practice.py")["simulate"]
    assert simulate().to_csv(index=False) == (ROOT / "examples" / "practice.csv").read_text()
    example = runpy.run_path(str(ROOT / "examples" / "dask_tracing.py"))
    whole = example["model"].score(example["log"].compute()).to_frame()
    in_parts = example["scores"].compute().sort_values(["learner", "skill"])
    expected = whole.sort_values(["learner", "skill"])["mastery"].to_numpy()
    assert in_parts["mastery"].to_numpy() == pytest.approx(expected)


@pytest.mark.exhaustive
@pytest.mark.parametrize("name", ["workflow", "batch_scoring", "dask_scoring", "own_gradient_loop"])
def test_each_example_runs(name, tmp_path, monkeypatch, capsys):
    pytest.importorskip({"workflow": "pygraphviz", "dask_scoring": "dask"}.get(name, "jax"))
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(ROOT / "examples" / f"{name}.py"), run_name="__main__")
    printed = capsys.readouterr().out
    assert printed
    assert "nan" not in printed


@pytest.mark.exhaustive
def test_the_regression_with_optax_recovers_the_effects():
    example = runpy.run_path(str(ROOT / "examples" / "ability_regression.py"))
    assert example["effects"] == pytest.approx(example["true_effects"], abs=0.1)


@pytest.mark.exhaustive
def test_the_chain_of_numpyro_stays_in_the_right_mode():
    example = runpy.run_path(str(ROOT / "examples" / "bayesian_blim.py"))
    for name, values in example["truth"].parameters.items():
        draws = np.asarray(example["draws"][name])
        assert np.all(np.abs(draws.mean(axis=0) - values) < 4 * draws.std(axis=0))
        assert draws.std(axis=0).max() < 0.03
