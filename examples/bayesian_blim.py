"""Draw from a BLIM's posterior, with NumPyro.

The likelihood has mirror images in which masters fail an item and others solve it. A prior that
keeps β and η below a half rules them out, and so the chain stays in the right mode.
"""

import jax
import numpy as np
import numpyro
from numpyro import distributions
from numpyro.infer import MCMC, NUTS

import itajax

states = [set(state) for state in ("", "abc", "def", "abcdef", "abcghi", "abcdefghi")]
truth = itajax.BLIM(itajax.KnowledgeStructure(states), beta=0.1, eta=0.15)
patterns, counts = np.unique(truth.simulate(2000).to_numpy(), axis=0, return_counts=True)
start = itajax.BLIM(truth.structure, beta=0.2, eta=0.2)


def blim():
    with numpyro.plate("items", len(start.items)):
        beta = numpyro.sample("beta", distributions.Uniform(0, 0.5))
        eta = numpyro.sample("eta", distributions.Uniform(0, 0.5))
    pi = numpyro.sample("pi", distributions.Dirichlet(np.ones(len(states))))
    numpyro.factor("answers", start.replace(beta=beta, eta=eta, pi=pi).log_prob(patterns) @ counts)


chain = MCMC(NUTS(blim), num_warmup=200, num_samples=300, progress_bar=False)
chain.run(jax.random.key(0))
draws = chain.get_samples()
for name in ("beta", "eta"):
    values = np.asarray(draws[name], float)
    print(f"{name}: {values.mean(axis=0).round(2)} ± {values.std(axis=0).round(2)}")
