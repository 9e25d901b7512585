import os
import subprocess
import sys
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest

import itajax
from itajax import InputError, kernels
from itajax.data import on_device
from itajax.data.codebooks import Codebook
from itajax.derivation.discovery import network, strata
from itajax.derivation.discovery.evidence import evidence_of
from itajax.kernels.dependence import dependence_kernel
from itajax.kernels.discovery.beliefs import believe
from itajax.kernels.mixture import evaluate
from itajax.kernels.parts import listed
from itajax.kernels.parts.base import Mode
from itajax.kernels.posterior import posterior_kernel
from itajax.models.inference.jacobians import BOUNDARY
from tests.samples import answers, blim, ml_blim, ml_slm, simulated

FOUR_DEVICES = """
import jax, numpy as np, pandas as pd, itajax
from itajax.data import on_device, sources
from itajax.data.patterns import Patterns
from itajax.models.fitting import expectation
from itajax.models.inference.derivatives import observed_information
from itajax.runtime import sharding
from tests.samples import blim, simulated

sources.batch_rows = lambda n_items: 150
expectation.CELLS_WORTH_A_THREAD = 100
model, cut = blim(), itajax.BLIM(itajax.SurmiseRelation(np.kron(np.eye(4), np.tri(3))), 0.1, 0.2)
assert cut.summation.mixture.parts[0].halves
assert len(sharding.shard(np.zeros(9)).devices()) == 4

def results(data):
    relation = itajax.ita(data).relation
    fits = itajax.fit_blim(data, model.structure, starts=1), itajax.fit_slm(data, relation, 1)
    tables = itajax.ita(data).levels, itajax.iita(data).candidates
    numbers = [[fit.log_likelihood for fit in fits], model.score(data).mastery]
    weighted = itajax.Responses(data, weights=np.linspace(0.5, 3, len(data)))
    able = itajax.fit_slm(data, relation, 1, ability=True, max_passes=4)
    numbers += [
        itajax.contingency(weighted).c,
        itajax.discover(data).confidence,
        itajax.stability(data, replicates=3).support,
        itajax.SLM(relation, 0.1, 0.2, 0.7).score(data).ready,
        relation.distance_to_states(data),
        model.structure.distances(data).total,
        able.model.score(data).ability,
        cut.score(np.tile(data, 2)).mastery,
        itajax.fit_blim(np.tile(data, 2), cut.structure, "ml", 1, max_passes=3).pi,
        observed_information(model, model.layout({}), Patterns.of(data)),
    ]
    return [table.to_numpy(float) for table in tables] + numbers

for n_rows in (1013, 3):  # Uneven shares, and empty ones
    data = simulated(model, n_rows, missing=0.05)
    with itajax.using("cpu:0"):
        alone = results(data)
    for together, expected in zip(results(data), alone):
        np.testing.assert_allclose(together, expected, atol=1e-5)

on_device._HOST = None
data = simulated(model, 1000, missing=0.05)
mesh = jax.make_mesh((4,), ("rows",))
with jax.set_mesh(mesh):
    assert itajax.ita(data).tables.n == len(model.score(data)) == 1000
by_columns = jax.device_put(data[:, :4], jax.NamedSharding(mesh, jax.P(None, "rows")))
np.testing.assert_array_equal(itajax.contingency(by_columns).c, itajax.contingency(data[:, :4]).c)
for axes in (("rows", None), (None, None)):
    layout = jax.NamedSharding(mesh, jax.P(*axes))
    there = jax.device_put(data, layout)
    np.testing.assert_array_equal(itajax.contingency(there).c, itajax.contingency(data).c)
    np.testing.assert_allclose(model.score(there).mastery, model.score(data).mastery)
"""


@pytest.mark.exhaustive
def test_four_devices_give_one_devices_results():
    environment = os.environ | {"JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": "4"}
    root = Path(__file__).parents[2]
    run = subprocess.run(
        [sys.executable, "-c", FOUR_DEVICES],
        env=environment,
        cwd=root,
        capture_output=True,
        text=True,
    )
    assert run.returncode == 0, run.stderr


@pytest.mark.slow
@pytest.mark.parametrize(("missing", "dtype"), [(0, jnp.int8), (0, bool), (0.1, jnp.float32)])
def test_arrays_are_packed_where_they_lie(monkeypatch, missing, dtype):
    monkeypatch.setattr(on_device, "_HOST", None)
    monkeypatch.setattr(on_device, "accelerator_cells", lambda: 200)
    data = answers(1003, 11, missing=missing)
    pd.testing.assert_frame_equal(
        itajax.ita(jnp.asarray(data, dtype)).levels, itajax.ita(data).levels
    )
    with pytest.raises(InputError, match="Row 900, column 4: found 7"):
        itajax.contingency(jnp.asarray(data).at[900, 4].set(7))


def test_weights_missing_codes_and_scoring_leave_arrays_where_they_lie(monkeypatch):
    monkeypatch.setattr(on_device, "_HOST", None)
    monkeypatch.setattr(on_device, "accelerator_cells", lambda: 100)
    model = blim()
    data = np.nan_to_num(simulated(model, 700, missing=0.1), nan=9)
    options = {"weights": np.linspace(0, 2, 700), "ids": np.arange(700), "missing": 9}
    on_host, there = (itajax.Responses(x, **options) for x in (data, jnp.asarray(data)))
    monkeypatch.setattr(Codebook, "of_array", None)  # The host's way to read cells
    found = itajax.contingency(there).c, model.score(there), model.next_item(there)
    monkeypatch.undo()
    np.testing.assert_allclose(found[0], itajax.contingency(on_host).c)
    pd.testing.assert_frame_equal(found[1].to_frame(), model.score(on_host).to_frame())
    np.testing.assert_array_equal(found[2], model.next_item(on_host))


def test_sizes_that_differ_a_little_share_compiled_programs(caplog):
    def work(n_rows, n_items):
        relation = itajax.SurmiseRelation.from_pairs(
            [(item, item + 1) for item in range(2, n_items - 1)], range(n_items)
        )
        data = simulated(itajax.SLM(relation, 0.1, 0.1, 0.8), n_rows)
        itajax.ita(data), itajax.iita(data), relation.distance_to_states(data)
        for fit in (ml_slm, ml_blim):
            fit(data, relation, starts=1, max_passes=3).model.score(data)

    work(1000, 11)
    with jax.log_compiles():
        work(1100, 12)
    assert not [message for message in caplog.messages if message.startswith("Compiling")]


def test_a_fit_in_float32_ends_close_to_the_maximum():
    model = blim()
    data = simulated(model, 2000, missing=0.1)
    with itajax.using(precision="float32"):
        narrow = ml_blim(data, model.structure, starts=1)
    wide = ml_blim(data, model.structure, starts=1)
    assert narrow.converged
    assert 0 < abs(wide.log_likelihood - narrow.log_likelihood) < 1e-3
    assert narrow.log_likelihood == pytest.approx(
        narrow.model.score(data).log_likelihood.sum(), abs=1e-7
    )
    np.testing.assert_allclose(narrow.beta, wide.beta, atol=1e-3)


def test_float32_finds_the_same_boundaries_and_maxima():
    truth = itajax.BLIM(blim().structure, 0, 0)
    data = itajax.Responses(
        simulated(truth, 300), weights=np.full(300, 30_000), weight_kind="counts"
    )
    with itajax.using(precision="float32"):
        narrow = ml_blim(data, truth.structure)
    assert np.r_[narrow.beta, narrow.eta].max() < BOUNDARY
    assert narrow.starts == ml_blim(data, truth.structure).starts


@pytest.mark.parametrize("precision", ["float32", "float64"])
def test_padding_and_states_of_probability_0_take_no_share(precision):
    states = np.arange(20) < np.array([[0], [16], [20]])
    with itajax.using(precision=precision):
        far = itajax.BLIM(states, 0.05, 0.05, [0, 0.5, 0.5]).score(np.zeros(20))
        impossible = itajax.BLIM(states, 0, 0, [0, 0.5, 0.5]).score(np.zeros(20))
    assert far.state.sum() == 16
    assert far.log_likelihood == pytest.approx(np.log(0.5 * 0.05**16 * 0.95**4), abs=1e-4)
    assert impossible.probability == pytest.approx(1)


def test_the_default_device_gives_the_cpus_results():
    model = blim()
    data = simulated(model, 500, missing=0.1)
    with itajax.using("cpu"):
        expected = ml_blim(data, model.structure)
    assert ml_blim(data, model.structure).log_likelihood == pytest.approx(expected.log_likelihood)


def test_absent_devices_are_named():
    for device, message in (("abacus", "must be cpu, gpu"), ("cpu:99", "no cpu:99")):
        with pytest.raises(InputError, match=message), itajax.using(device):
            pass
    if jax.default_backend() == "cpu":
        with pytest.raises(InputError, match=r"no GPU.*cuda13.*cuda12"), itajax.using("gpu"):
            pass


def test_float32_scores_only_when_asked():
    relation = itajax.SurmiseRelation.closure(
        np.triu(np.random.default_rng(0).random((12, 12)) < 0.2)
    )
    slm = itajax.SLM(relation, 0.1, 0.05, 0.7)
    data = simulated(slm, 300, missing=0.1)
    for model in (slm, slm.to_blim()):
        with itajax.using(precision="float32"):
            narrow = model.score(data)
        wide = model.score(data)
        assert (narrow.mastery.dtype, wide.mastery.dtype) == (np.float32, np.float64)
        np.testing.assert_allclose(narrow.mastery, wide.mastery, atol=1e-5)
        np.testing.assert_allclose(narrow.log_likelihood, wide.log_likelihood, atol=1e-4)


def test_both_lowerings_of_the_likelihood_agree():
    rng = np.random.default_rng(0)
    states = 1.0 * (rng.random((50, 9)) < 0.5)
    flags = np.vstack([states.T, np.ones(50)])
    operands = [
        jnp.asarray(x) for x in (states, rng.normal(size=(50, 1)), rng.normal(size=(9, 32)), flags)
    ]
    for split, plain in zip(
        listed._weigh_in_bfloat16(*operands), listed._weigh(*operands), strict=True
    ):
        np.testing.assert_allclose(split, plain, rtol=1e-4)


def test_the_kernels_lower_for_cuda():
    model, bits, ranks = blim(), np.zeros((64, 8), np.uint8), np.zeros((8, 8), np.int32)
    responses = itajax.Responses(answers(50, 4))
    tables = itajax.contingency(responses)
    predictor, _ = strata._regressions(tables, 4)
    calls = [
        (
            strata.stratified_tables,
            [predictor, np.ones((2, 4, 8), np.int8), *np.ones((2, 2, 8)), 2],
        ),
        (believe, [network.trained(), evidence_of(strata.stratify(responses, tables))]),
        (kernels.gram, [bits]),
        (kernels.first_contradiction, [bits, bits, ranks, ranks.ravel()]),
        (
            jax.grad(kernels.ability_log_likelihood),
            [
                model.beta,
                model.eta,
                model.beta,
                model.eta,
                model.relation.circuit,
                simulated(model, 9),
            ],
        ),
        (
            jax.grad(kernels.blim_log_likelihood),
            [model.beta, model.eta, model.pi, model.structure.states, simulated(model, 9)],
        ),
    ]
    for kernel, arguments in calls:
        assert jax.export.export(jax.jit(kernel), platforms=["cuda"])(*arguments).platforms == (
            "cuda",
        )


@pytest.mark.parametrize("on_skills", [False, True])
@pytest.mark.parametrize("family", [itajax.BLIM, itajax.SLM, itajax.AbilitySLM])
def test_the_sums_of_every_model_lower_for_cuda(family, on_skills):
    relation = itajax.SurmiseRelation.from_pairs([(0, 1), (0, 2)], range(9))
    model = family.initial(itajax.SkillMap(np.eye(9), relation=relation) if on_skills else relation)
    sums, answers = model.summation, np.ones((2, 12, 32), np.int8)

    def everything(at, mixture):
        found = [evaluate(mixture, Mode(), at, answers, jnp.ones((2, 32)), 2)]
        if model.has_ability and not on_skills:
            found.append(dependence_kernel(mixture, at, jnp.array([[0], [1]]))(answers[0]))
        return found, posterior_kernel(mixture, at)(answers[0])

    with jax.enable_x64(True):
        answers = jnp.array(answers)
        lowered = jax.jit(everything).trace(sums.padded(model.parameters), sums.mixture)
        assert "stablehlo.while" in lowered.lower(lowering_platforms=("cuda",)).as_text()
