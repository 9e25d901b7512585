"""The BLIM's likelihood inside a model of your own: here all items share two error rates."""

from pathlib import Path

import jax
import jax.numpy as jnp

import itajax

data = itajax.read_responses(Path(__file__).with_name("arithmetic.csv"))
answers, states = data.to_numpy(), itajax.ita(data).relation.structure().states


def loss(logits):
    beta, eta = jax.nn.sigmoid(logits["errors"])
    pi = jax.nn.softmax(logits["states"])
    return -itajax.kernels.blim_log_likelihood(beta, eta, pi, states, answers) / len(answers)


@jax.jit
def step(logits):
    return jax.tree.map(lambda value, slope: value - slope, logits, jax.grad(loss)(logits))


logits = {"errors": jnp.full(2, -2.0), "states": jnp.zeros(len(states))}
for _ in range(500):
    logits = step(logits)
print(f"Loss {loss(logits):.4f}; slip and guess rates {jax.nn.sigmoid(logits['errors'])}")
