"""Runs the tests on the GPU, then times it beside the CPU and PyTorch."""

import os
import subprocess
import sys
from collections.abc import Callable
from functools import partial
from typing import Any

os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")

import jax
import numpy as np

import itajax
from benchmarks import practice_worlds, simulated
from benchmarks.harness import timed

passed = True


def best(function: Callable[[], Any], runs: int = 3) -> tuple[Any, float]:
    found = [timed(lambda: jax.block_until_ready(function())) for _ in range(runs + 1)]
    return found[-1].answer, min(run.seconds for run in found[1:])


def row(
    job: str, gpu: float, cpu: float, torch: float | None, error: float, targets: dict[str, bool]
) -> None:
    global passed
    passed &= all(targets.values())
    times = ("" if seconds is None else f"{seconds * 1e3:,.0f} ms" for seconds in (gpu, cpu, torch))
    verdicts = ", ".join(f"{name} {'met' if met else 'MISSED'}" for name, met in targets.items())
    print(f"| {job} | {' | '.join(times)} | {error:.0e} | {verdicts} |", flush=True)


def counts(n_rows: int = 10**7, n_items: int = 1024) -> None:
    import torch

    block = simulated.answers(n_rows // 100, n_items)
    host = np.concatenate([np.roll(block, shift, axis=1) for shift in range(100)])
    data = jax.device_put(host)
    found, seconds = best(lambda: itajax.contingency(data).a)
    with itajax.using("cpu"):
        expected, cpu = best(lambda: itajax.contingency(host).a, 1)
    tensor = torch.from_dlpack(data)

    def plain() -> Any:
        chunks = (chunk.float() for chunk in tensor.split(2**19))
        return sum((chunk.T @ chunk).long() for chunk in chunks).cpu().numpy()

    theirs, by_torch = best(plain)
    error = max(np.abs(found - expected).max(), np.abs(theirs - expected).max())
    row(
        f"Counts, {n_rows:,} × {n_items:,}",
        seconds,
        cpu,
        by_torch,
        error,
        {"100 ms": seconds < 0.1, "equal": not error},
    )


def likelihood(n_rows: int = 10**6, n_items: int = 64, n_states: int = 2**14) -> None:
    import torch

    rng = np.random.default_rng(0)
    states = rng.random((n_states, n_items)) < 0.5
    answers = states[rng.integers(0, n_states, n_rows)] ^ (rng.random((n_rows, n_items)) < 0.15)
    point = *rng.uniform(0.05, 0.2, (2, n_items)), rng.dirichlet(np.ones(n_states))
    step = jax.jit(jax.value_and_grad(itajax.kernels.blim_log_likelihood, (0, 1, 2)))
    given = jax.device_put((*point, states, answers))
    found, seconds = best(lambda: step(*given))
    with jax.enable_x64(True):
        wide = jax.device_put((*point, states, answers))
        expected, wide_seconds = best(lambda: jax.tree.map(np.asarray, step(*wide)))
        # A fiftieth of the rows, scaled up
        few = (*point, states, answers[: n_rows // 50])
        on_gpu = jax.tree.map(np.asarray, step(*few))
        with itajax.using("cpu"):
            on_cpu, cpu = best(lambda: jax.tree.map(np.asarray, step(*few)), 1)
    flags, rows = torch.tensor(states).cuda().float(), torch.tensor(answers).cuda()
    beta, eta, pi = (torch.tensor(x).cuda().float().requires_grad_() for x in point)

    def plain() -> None:
        for chunk in rows.split(2**14):
            right = flags * (1 - beta) + (1 - flags) * eta
            wrong = torch.log1p(-right)
            logits = torch.addmm(wrong.sum(1) + pi.log(), chunk.float(), (right.log() - wrong).T)
            torch.logsumexp(logits, 1).sum().backward()
        torch.cuda.synchronize()

    def error(ours: Any, exact: Any) -> float:
        pairs = zip(jax.tree.leaves(ours), jax.tree.leaves(exact), strict=True)
        return max(float(np.abs(np.asarray(x) - y).max() / np.abs(y).max()) for x, y in pairs)

    by_torch, job = (
        best(plain)[1],
        f"Likelihood and gradient, {n_rows:,} × {n_items}, {n_states:,} states",
    )
    targets = {"200 ms": seconds < 0.2, "2x PyTorch": by_torch > 2 * seconds}
    row(f"{job}, float32", seconds, 50 * cpu, by_torch, error(found, expected), targets)
    row(
        "The same in float64",
        wide_seconds,
        50 * cpu,
        None,
        error(on_gpu, on_cpu),
        {"equal": error(on_gpu, on_cpu) < 1e-10},
    )


def whole_calls() -> None:
    blim, slm = simulated.blim(30, 2_000), simulated.curriculum(6)
    wide = simulated.answers(10**6, 200)
    alone, linked = (simulated.with_ability(100, has_pairs) for has_pairs in (False, True))
    sizes = {blim: 10**6, slm: 10**6, alone: 10**6, linked: 50_000}
    learners = [model.simulate(n).to_numpy().astype(np.int8) for model, n in sizes.items()]
    jobs = {
        "ita, 1,000,000 × 200": lambda: itajax.ita(wide).levels["consistent"].to_numpy(),
        "BLIM score, 1,000,000 × 30, 2,000 states": lambda: blim.score(learners[0]).probability,
        "SLM score, 1,000,000 × 120": lambda: slm.score(learners[1]).probability,
        "Score with an ability, 1,000,000 × 100": lambda: alone.score(learners[2]).ability,
        "The same with pairs, 50,000 × 100": lambda: linked.score(learners[3]).ability,
    }
    for job, function in jobs.items():
        found, seconds = best(function, 1)
        with itajax.using("cpu"):
            expected, cpu = best(function, 1)
        error = np.abs(found - expected).max()
        row(f"{job}, from the host", seconds, cpu, None, error, {"equal": error < 1e-10})


def tracing() -> None:
    """The fits search in float32, so they agree only to about its rounding."""
    for n_learners in (2_000, 100_000):
        log = itajax.Attempts(practice_worlds.simulate("full", n_learners, 100, 200).log)
        fit, seconds = best(partial(itajax.fit_tracing, log), 1)
        chances, predicting = best(partial(fit.model.predict, log), 1)
        with itajax.using("cpu"):
            on_cpu, cpu = best(partial(itajax.fit_tracing, log), 1)
            expected, cpu_predicting = best(partial(fit.model.predict, log), 1)
        size = f"{len(log):,} attempts"
        error = abs(fit.log_likelihood / on_cpu.log_likelihood - 1)
        row(f"fit_tracing, {size}", seconds, cpu, None, error, {"equal": error < 1e-4})
        error = np.abs(chances - expected).max()
        row(f"predict, {size}", predicting, cpu_predicting, None, error, {"equal": error < 1e-10})


def main(arguments: list[str]) -> int:
    with itajax.using("gpu"):
        print(f"{jax.devices()[0].device_kind}, {os.cpu_count()} CPU cores, JAX {jax.__version__}")
    tests = [sys.executable, "-m", "pytest", "-q", "-n", "8", "-p", "no:benchmark", "--tb=short"]
    tests += ["-m", "slow or not slow"]
    failed = "--no-tests" not in arguments and subprocess.run(tests).returncode
    print("| Job | GPU | CPU | PyTorch | Error | Target |\n" + "|---" * 6 + "|")
    counts()
    likelihood()
    whole_calls()
    tracing()
    return int(failed or not passed)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
