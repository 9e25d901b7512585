"""Seeded answers and Hypothesis strategies."""

import numpy as np
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import itajax
from tests import naive


def answers(n_rows, n_items, seed=0, missing=0.0, noise=0.08):
    """Noisy answers to items that need enough of two correlated abilities."""
    rng = np.random.default_rng(seed)
    ability = rng.normal(size=(n_rows, 1, 1)) + 0.6 * rng.normal(size=(n_rows, 1, 2))
    mastered = (ability > rng.normal(-0.4, 0.9, (n_items, 2))).all(axis=2)
    data = (mastered ^ (rng.random(mastered.shape) < noise)).astype(float)
    data[rng.random(data.shape) < missing] = np.nan
    return data


@st.composite
def tiny_answers(draw, values=(0.0, 1.0), most_rows=14, most_items=6):
    """The first row is complete, so that there is always something to analyse."""
    shape = draw(st.integers(1, most_rows)), draw(st.integers(2, most_items))
    data = draw(arrays(float, shape, elements=st.sampled_from(values), fill=st.nothing()))
    data[0] = np.nan_to_num(data[0])
    return data


def matrices(n_items):
    elements = st.sampled_from([False, False, False, True])
    return arrays(bool, (n_items, n_items), elements=elements, fill=st.nothing())


def quasi_orders(most_items=7):
    return st.integers(1, most_items).flatmap(matrices).map(naive.closure)


def pack(flags):
    """Bits in the layout of itajax.kernels."""
    return np.packbits(np.reshape(flags, (8, -1, flags.shape[1])), axis=0, bitorder="little")[0]


# The example of Doignon & Falmagne (1999), chapter 7
NINE_STATES = ["", "a", "b", "ab", "abc", "abd", "abcd", "abce", "abcde"]
# Nothing in it is graded, so its BLIM is identifiable.
FIRM_STATES = ["", "ab", "cd", "abcd", "abef", "abcdef"]


def structure_of(states):
    return itajax.KnowledgeStructure([set(state) for state in states])


def blim(states=FIRM_STATES, seed=0):
    structure, rng = structure_of(states), np.random.default_rng(seed)
    beta, eta = rng.uniform(0.05, 0.2, (2, len(structure.items)))
    return itajax.BLIM(structure, beta, eta, rng.dirichlet(np.full(len(states), 10)))


def flat(model):
    return np.concatenate(list(model.parameters.values()))


def simulated(model, n, seed=0, missing=0.0):
    data = model.simulate(n, seed).to_numpy()
    data[np.random.default_rng(seed).random(data.shape) < missing] = np.nan
    return data


@st.composite
def state_matrices(draw, most_items=5, least_items=1):
    n_items = draw(st.integers(least_items, most_items))
    numbers = draw(st.sets(st.integers(0, 2**n_items - 1), max_size=16)) | {0, 2**n_items - 1}
    numbers = np.array(draw(st.permutations(sorted(numbers))))
    return (numbers[:, None] >> np.arange(n_items)[None] & 1).astype(bool)


def ml_blim(data, structure, method="ml", **options):
    return itajax.fit_blim(data, structure, method, **options)


def ml_slm(data, relation, starts=None, method="ml", **options):
    return itajax.fit_slm(data, relation, starts, method=method, **options)


def counted(data, weights):
    """Take the weights as numbers of respondents, as the naive definitions do."""
    return itajax.Responses(
        data, weights=weights, weight_kind=None if weights is None else "counts"
    )
