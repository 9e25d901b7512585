import os
from pathlib import Path

import jax
import pytest
from hypothesis import HealthCheck, settings

from itajax.data import sources

# Compiling would take most of the tests' time. The commands that they start inherit this.
_QUICK = "jax_disable_most_optimizations"
_IS_QUICK = os.environ.setdefault(_QUICK.upper(), "1") == "1"
jax.config.update(_QUICK, _IS_QUICK)
# The workers share what they compile, and a later run finds it there.
jax.config.update("jax_compilation_cache_dir", str(Path(__file__).parents[1] / ".jax_cache"))
jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
jax.config.update("jax_numpy_rank_promotion", "raise")
settings.register_profile(
    "quick",
    max_examples=40,
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def reference():
    """The folder of public data sets and independently computed results."""
    if not (folder := os.environ.get("ITAJAX_REFERENCE_DATA")):
        pytest.skip("ITAJAX_REFERENCE_DATA is not set")
    return Path(folder)


@pytest.fixture
def small_batches(monkeypatch):
    """Call this to have arrays and frames cut into batches of 37 rows from then on."""
    return lambda: monkeypatch.setattr(sources, "batch_rows", lambda n_items: 37)


@pytest.fixture
def optimised():
    """For tests that compute for longer than they compile"""
    jax.config.update(_QUICK, False)
    yield
    jax.config.update(_QUICK, _IS_QUICK)
