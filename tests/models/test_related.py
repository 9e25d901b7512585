"""Related items and guessers, against a literal sum over abilities, factors and states."""

from itertools import product

import jax
import numpy as np
import pytest
from scipy.special import expit

import itajax
from itajax import AbilitySLM, InputError, SurmiseRelation
from itajax.kernels.population import Population
from tests import samples

# "c" needs "b" within a set, "h" hangs on that set from outside, and "g" needs "f" apart from it.
ITEMS = list("abcdefghi")
RELATION = SurmiseRelation.from_pairs([("b", "c"), ("a", "h"), ("f", "g")], ITEMS)
SETS = [["a", "b", "c"], ["d", "e"]]
RNG = np.random.default_rng(0)
MODEL = AbilitySLM(
    RELATION,
    *RNG.uniform(0.05, 0.2, (2, 9)),
    RNG.uniform(0.8, 2, 9),
    RNG.normal(0.5, 1, 9),
    16,
    related=SETS,
    loading=RNG.uniform(0.8, 2, 9),
    guesser_share=0.1,
    guesser_chance=0.3,
)
ANSWERS = samples.simulated(MODEL, 12, missing=0.2)


def literal(row):
    """Give the states, and their joint probabilities with the answers and each ability."""
    ability, factor = Population.normal(16), Population.normal(7)
    states = RELATION.structure().states
    ready = RELATION.ready(states)
    joint = np.zeros((len(states), 16))
    for first, second in product(range(7), repeat=2):
        u = np.r_[[factor.nodes[first]] * 3, [factor.nodes[second]] * 2, np.zeros(4)]
        g = expit(
            np.outer(MODEL.slope, ability.nodes) + (MODEL.intercept + MODEL.loading * u)[:, None]
        )
        weights = np.exp(ability.log_weights + factor.log_weights[[first, second]].sum())
        joint += np.exp(states @ np.log(g) + ready @ np.log(1 - g)) * weights
    right = np.where(states, 1 - MODEL.beta, MODEL.eta)
    likelihood = np.where(row == 1, right, np.where(row == 0, 1 - right, 1)).prod(axis=1)
    return states, joint * likelihood[:, None], ability.nodes


@pytest.mark.slow
def test_scores_are_those_of_the_literal_sum(tmp_path):
    MODEL.save(tmp_path / "model.json")
    model = itajax.load_model(tmp_path / "model.json")
    assert model.related == [tuple(names) for names in SETS]
    scores, predicted = model.score(ANSWERS), model.predict(ANSWERS)
    for number, row in enumerate(ANSWERS):
        states, joint, nodes = literal(row)
        by_guessing = 0.1 * 0.3 ** np.sum(row == 1) * 0.7 ** np.sum(row == 0)
        total = by_guessing + 0.9 * joint.sum()
        posterior = joint.sum(axis=1) / joint.sum()
        assert scores.log_likelihood[number] == pytest.approx(np.log(total))
        assert scores.guessing[number] == pytest.approx(by_guessing / total)
        assert scores.mastery[number] == pytest.approx(posterior @ states)
        assert scores.ready[number] == pytest.approx(posterior @ RELATION.ready(states))
        assert scores.ability[number] == pytest.approx(joint.sum(axis=0) @ nodes / joint.sum())
        (chosen,) = posterior[(states == scores.state[number]).all(axis=1)]
        assert scores.probability[number] == pytest.approx(chosen)
        assert chosen > 0.6 * posterior.max()
        right = posterior @ np.where(states, 1 - MODEL.beta, MODEL.eta)
        assert predicted[number] == pytest.approx(right + by_guessing / total * (0.3 - right))


@pytest.mark.slow
def test_the_gradient_is_that_of_finite_differences():
    with jax.enable_x64(True):
        gradient = jax.grad(lambda model: model.log_prob(ANSWERS).sum())(MODEL)
    for name, values in MODEL.parameters.items():
        step = np.random.default_rng(1).normal(size=len(values)) * values
        moved = (MODEL.with_parameters(**{name: values + h * step}) for h in (1e-6, -1e-6))
        above, below = (each.score(ANSWERS).log_likelihood.sum() for each in moved)
        assert gradient.parameters[name] @ step == pytest.approx((above - below) / 2e-6, 1e-5)


@pytest.mark.exhaustive
def test_a_fit_recovers_loadings_and_guessers_and_a_refit_keeps_them(optimised):
    sets = [[0, 1, 2, 3], [4, 5, 6], [7, 8]]
    truth = AbilitySLM(
        SurmiseRelation.empty(tuple(range(20))), 0.03, 0.06, 1.8, np.linspace(-2, 3, 20)[::-1],
        related=sets, loading=1.5, guesser_share=0.1, guesser_chance=0.3,
    )  # fmt: skip
    fit = itajax.fit_slm(truth.simulate(6000), None, 1, related=sets, guessers=True)
    assert fit.converged
    assert fit.loading == pytest.approx(truth.loading, abs=0.6)
    assert fit.loading[7] == fit.loading[8]
    assert [*fit.guesser_share, *fit.guesser_chance] == pytest.approx([0.1, 0.3], abs=0.025)
    again = itajax.fit_slm(truth.simulate(6000, 1), start=fit.model).model
    assert again.related == truth.related and again.has_guessers
    # Answers that share a factor say less about the ability than separate ones would.
    learners = truth.simulate(300, 2)
    errors = [
        x.score(learners).ability_se.mean() for x in (fit.model, fit.model.replace(loading=0))
    ]
    assert errors[0] > 1.03 * errors[1]


@pytest.mark.parametrize(
    ("related", "message"),
    [
        (["a", "b"], "takes lists of items"),
        ([["a", "d"], ["d", "e"]], '"d" is in several'),
        ([["a", "b"], ["c", "d"]], "join two related sets"),
        ([["a", "nothing"]], "nothing"),
    ],
)
def test_bad_sets_are_refused(related, message):
    with pytest.raises(InputError, match=message):
        AbilitySLM.initial(RELATION, related=related)


def test_loadings_stay_within_their_sets_and_tied_in_a_set_of_two():
    assert MODEL.replace(loading=2).loading.tolist() == [2] * 5 + [0] * 4
    assert MODEL.layout({"tied_loading": ["a", "b"]}).blocks["loading"].group[:5].tolist() == [
        0,
        0,
        1,
        2,
        2,
    ]
    with pytest.raises(InputError, match="needs sets of related items"):
        AbilitySLM(RELATION, 0.1, 0.1, 1, 0, loading=2)


def test_a_long_set_lies_apart_from_the_short_ones(monkeypatch):
    def model():
        sets = [[0, 1], [2, 3, 4, 5], [6, 7]]
        return AbilitySLM(SurmiseRelation(np.eye(8)), 0.1, 0.1, 1, 0, related=sets, loading=1)

    together = model()
    answers = together.simulate(20).to_numpy()
    expected = together.score(answers)
    monkeypatch.setattr("itajax.models.units.related._MOST_ITEMS_OF_SHORT_SET", 3)
    apart = model()
    assert len(apart.summation.mixture.parts) == len(together.summation.mixture.parts) + 1
    assert apart.score(answers).mastery == pytest.approx(expected.mastery)
    assert apart.score(answers).log_likelihood == pytest.approx(expected.log_likelihood)
