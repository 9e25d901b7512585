"""Regress the ability on learners' covariates, with optax.

The ability is covariates @ effects, plus a standard normal rest. That shifts each learner's
intercepts, so the model gets a row of them for each learner. Unlike a regression of scores, this
does not shrink the effects towards 0.
"""

import jax
import numpy as np
import optax
from scipy.special import expit

import itajax

rng = np.random.default_rng(0)
covariates = np.c_[rng.normal(size=2000), rng.choice([-0.5, 0.5], 2000)]
true_effects = np.array([0.5, -0.3])
ability = covariates @ true_effects + rng.normal(size=2000)
is_mastered = rng.random((2000, 20)) < expit(1.5 * ability[:, None] + np.linspace(-2, 2, 20)[None])
answers = 1.0 * (rng.random((2000, 20)) < np.where(is_mastered, 0.95, 0.1))

model = itajax.fit_slm(answers, ability=True, starts=1).model
optimiser = optax.adam(0.05)


def loss(estimates):
    shift = (covariates @ estimates["effects"])[:, None]
    intercept = estimates["intercept"][None] + estimates["slope"][None] * shift
    return -model.replace(slope=estimates["slope"], intercept=intercept).log_prob(answers).mean()


@jax.jit
def step(estimates, state):
    updates, state = optimiser.update(jax.grad(loss)(estimates), state)
    return optax.apply_updates(estimates, updates), state


estimates = {"effects": np.zeros(2), "slope": model.slope, "intercept": model.intercept}
state = optimiser.init(estimates)
for _ in range(80):
    estimates, state = step(estimates, state)
effects = np.asarray(estimates["effects"])
print(f"The effects are {effects.round(2)}, and truly {true_effects}.")
