import warnings

import pytest

from itajax import InputError
from itajax.cli import process
from itajax.runtime import hosts


def test_the_cache_heals_and_stays_bounded(tmp_path, monkeypatch):
    for name in ("jit_a-1-cache", "jit_b-1-cache", "jit_c-1-cache"):
        (tmp_path / name).write_bytes(bytes(100))
    damaged = "Error reading persistent compilation cache entry for 'jit_b': cut short"
    process._heal(tmp_path, warnings.warn, damaged)
    assert sorted(path.name[4] for path in tmp_path.iterdir()) == ["a", "c"]
    monkeypatch.setattr(process, "CACHE_BYTES", 150)
    process._prune(tmp_path)
    assert len(list(tmp_path.iterdir())) == 1


def test_slurm(monkeypatch):
    monkeypatch.setenv("SLURM_PROCID", "0")
    with pytest.raises(InputError, match="Slurm has not set SLURM_NTASKS"):
        hosts.join("127.0.0.1:1")
    given = {"STEP_TASKS_PER_NODE": "4(x2),2", "NODEID": "2", "LOCALID": "1", "NTASKS": "10"}
    for name, value in given.items():
        monkeypatch.setenv(f"SLURM_{name}", value)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0,1,2,3")
    monkeypatch.setenv("JAX_COORDINATOR_BIND_ADDRESS", "127.0.0.1:2")
    monkeypatch.setattr(
        hosts.jax.distributed, "initialize", lambda *_, **named: given.update(named)
    )
    hosts.join("127.0.0.1:1")
    assert (given["local_device_ids"], given["coordinator_bind_address"]) == ([1, 3], "127.0.0.1:2")
