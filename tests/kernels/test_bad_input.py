"""Under `jit` nothing can be refused, so what is impossible gives NaN."""

import jax
import numpy as np
import pytest

from itajax import SurmiseRelation, kernels

CHAIN = SurmiseRelation.from_pairs([("a", "b")])
STATES = CHAIN.structure().states
SOUND = {
    "beta": [0.1, 0.0],
    "eta": [0.1, 0.2],
    "pi": [0.5, 0.5, 0.0],
    "g": [0.5, 1.0],
    "slope": [1.0, -1.0],
    "answers": [[1, 0], [np.nan, 1]],
    "weights": [1.0, 0.0],
}
KERNELS = {
    "blim": lambda x: kernels.blim_log_likelihood(
        x["beta"], x["eta"], x["pi"], STATES, x["answers"], x["weights"]
    ),
    "slm": lambda x: kernels.slm_log_likelihood(
        x["beta"], x["eta"], x["g"], CHAIN.circuit, x["answers"], x["weights"]
    ),
    "ability": lambda x: kernels.ability_log_likelihood(
        x["beta"], x["eta"], x["slope"], x["slope"], None, x["answers"], x["weights"]
    ),
}
FAULTS = [
    *({"answers": [[1, 0], [cell, 1]]} for cell in (0.5, 2, -1, 9, np.inf)),
    {"beta": [-0.1, 0.1]},
    {"eta": [0.1, 1.1]},
    {"weights": [1.0, -1.0]},
    {"pi": [0.6, 0.6, -0.2], "g": [-0.1, 0.5], "slope": [np.inf, 1.0]},
    {"pi": [0.6, 0.6, 0.1], "g": [0.5, 1.1], "slope": [np.nan, 1.0]},
]


def arrays(values):
    return {name: np.array(own, np.float32) for name, own in values.items()}


@pytest.mark.slow
@pytest.mark.parametrize("kind", KERNELS)
def test_the_value_and_the_gradient_are_nan(kind):
    evaluate = jax.jit(jax.value_and_grad(KERNELS[kind]))
    value, gradient = evaluate(arrays(SOUND))
    assert np.isfinite([value, *gradient["eta"]]).all()
    for fault in FAULTS:
        value, gradient = evaluate(arrays(SOUND | fault))
        assert np.isnan([value, *gradient["eta"]]).all(), fault
    assert np.isnan(KERNELS[kind](arrays(SOUND | FAULTS[0])))
