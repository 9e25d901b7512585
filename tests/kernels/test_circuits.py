from functools import partial

import jax
import numpy as np
import pytest

from itajax import SurmiseRelation
from itajax.kernels import circuits
from itajax.structures import gates

RELATIONS = {
    "one item": np.eye(1),
    "one class": np.ones((2, 2)),
    "no pairs": np.eye(5),
    "a chain": np.tri(40).T,
    "dense": np.triu(np.random.default_rng(0).random((18, 18)) < 0.25),
}


def by_listing(relation, inputs):
    """Give the log of the sum over the states, the inputs' posterior, and the best state."""
    states = relation.structure().states
    has, ready = (x[:, relation.first_of_classes] for x in (states, relation.ready(states)))
    stands = np.stack([has, ready, ~has & ~ready], axis=1)
    logs = np.einsum("swc,wcr->sr", stands, inputs)
    total = np.logaddexp.reduce(logs)
    posterior = np.einsum("swc,sr->wcr", stands, np.exp(logs - total))
    return total, posterior, np.moveaxis(stands[logs.argmax(axis=0)], 0, -1)


@pytest.mark.slow
@pytest.mark.parametrize("name", RELATIONS)
@pytest.mark.parametrize("form", ["planned", "padded", "coarse", "for a GPU"])
def test_circuits_give_what_listing_the_states_gives(name, form, monkeypatch):
    monkeypatch.setattr(gates, "on_cpu", lambda: form != "for a GPU")
    monkeypatch.setattr(gates, "_FEW_GATES", 0 if form == "coarse" else gates._FEW_GATES)
    relation = SurmiseRelation.closure(RELATIONS[name])
    circuit, n = relation.circuit, len(relation.classes)
    if form != "planned":
        circuit = gates.standardised(circuit, 40 if form == "coarse" else None)
    inputs = np.random.default_rng(1).normal(size=(3, len(circuit.first_items), 5))
    total, posterior, best = by_listing(relation, inputs[:, :n])

    def evaluate(semiring, values):
        with jax.enable_x64(True):
            root, flows = jax.jit(partial(circuits.evaluate, semiring))(circuit, values)
            return np.asarray(root), np.asarray(flows)[:, :n]

    for semiring, into in ((circuits.SUM, np.exp), (circuits.LOG_SUM, np.array)):
        root, flows = evaluate(semiring, into(inputs))
        np.testing.assert_allclose(root, into(total))
        np.testing.assert_allclose(flows, posterior, atol=1e-12)
    np.testing.assert_array_equal(evaluate(circuits.LOG_MAX, inputs)[1], best)
