"""The simple learning model with an ability: g = logistic(slope · θ + intercept), θ ~ N(0, 1).

θ is summed over equally spaced nodes. Given θ, an item without any pair is independent of all
others, so such lone items cost one matrix product. The linked ones need their circuit at each node.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from itajax.kernels import circuits
from itajax.kernels.answers import by_answer, column_sums, evidence, lifted, sum_over_chunks
from itajax.kernels.circuits import BLOCKED, MASTERED, READY, Circuit
from itajax.kernels.likelihood import (
    Evaluation,
    Slope,
    chunk_room,
    error_slopes,
    summed_log_likelihood,
    total_log_likelihood,
)
from itajax.kernels.slm import Counts, by_class_or_item
from itajax.kernels.underflow import where_not_underflowed

if TYPE_CHECKING:
    from jaxtyping import Array, Bool, Float, Int

# The search for the likeliest state starts so many standard errors from the mean ability.
_STARTS, _STEPS = (-2.0, 0.0, 2.0), 2


class Network(NamedTuple):
    """A relation, split into its lone items and a circuit for the others; and the nodes."""

    nodes: Any
    class_index: Any  # Of each item
    is_lone: Any  # For each item
    circuit: Circuit | None  # Its items and classes are the next two.
    items: Any  # Padding points past the last item,
    classes: Any  # and past the last class.


class Posterior(NamedTuple):
    mastery: Float[Array, "item row"]
    ready: Float[Array, "item row"]
    log_likelihood: Float[Array, " row"]
    ability: Float[Array, " row"]
    ability_se: Float[Array, " row"]
    entropy: Float[Array, " row"]  # Given the ability
    state: Bool[Array, "item row"]
    outer_fringe: Bool[Array, "item row"]
    probability: Float[Array, " row"]


def grid(n_nodes: int) -> np.ndarray:
    return np.linspace(-1, 1, n_nodes) * min(math.sqrt(n_nodes), 5.5)


def _dot(left: Array, right: Array) -> Array:
    return jnp.matmul(left, right, precision=lax.Precision.HIGHEST)


def _taken(values: Array, rows: Array) -> Array:
    return values.at[rows].get(mode="fill", fill_value=0)


def added(values: Array, rows: Array, more: Array) -> Array:
    return values.at[rows].add(more, mode="drop")


def logits_at(at: dict[str, Array], abilities: Array) -> Float[Array, "class node"]:
    return at["slope"][:, None] * abilities[None] + at["intercept"][:, None]


class _Given(NamedTuple):
    """What some rows' answers say."""

    log_likelihood: Float[Array, " row"]
    nodes: Float[Array, "node row"]  # The posterior of the ability
    flows: Float[Array, "3 class node row"]  # The linked classes' posterior, jointly with it


class AtNodes:
    """A model at each node. If the answers are `complete`, the wrong ones follow from the right."""

    def __init__(
        self, beta: Array, eta: Array, logits: Array, network: Network, complete: bool = False
    ) -> None:
        self._complete = complete
        self.beta, self.eta, self.logits, self.network = beta, eta, logits, network
        self.log_weights = _log_weights(network.nodes.astype(beta.dtype))
        g, not_g = (jax.nn.sigmoid(x[network.class_index]) for x in (logits, -logits))
        # For a lone item: P(answer, mastered) and P(answer, not), right answers first
        has = jnp.vstack([g * lifted(1 - beta)[:, None], g * lifted(beta)[:, None]])
        lacks = jnp.vstack([not_g * lifted(eta)[:, None], not_g * lifted(1 - eta)[:, None]])
        is_lone = jnp.tile(network.is_lone, 2)[:, None]
        self.log_answer = is_lone * jnp.log(has + lacks)
        self.has, self.lacks = is_lone * has / (has + lacks), is_lone * lacks / (has + lacks)

    def one_hot(self, answers: Array) -> Float[Array, "answer row"]:
        signs = jnp.array([1] if self._complete else [1, -1], answers.dtype)
        is_given = answers[None] == signs[:, None, None]
        return is_given.reshape(-1, answers.shape[1]).astype(self.beta.dtype)

    def of_lone_items(self, answers: Array) -> Float[Array, "node row"]:
        """Give log P(node, the answers to the lone items)."""
        by_answer, base = self.log_answer, self.log_weights
        if self._complete:
            right, wrong = jnp.split(by_answer, 2)
            by_answer, base = right - wrong, base + wrong.sum(0)
        return _dot(by_answer.T, self.one_hot(answers)) + base[:, None]

    def linked_evidence(self, answers: Array) -> tuple[Float[Array, "class row"], Array]:
        network = self.network
        beta, eta, own = (_taken(x, network.items) for x in (self.beta, self.eta, answers))
        given = evidence(beta, eta, own)
        return circuits.by_class(network.circuit, len(network.classes), given.gain), given.base  # type: ignore[arg-type]

    def given(self, answers: Array) -> _Given:
        logs = self.of_lone_items(answers)
        top = lax.stop_gradient(logs.max(0))
        logs -= top[None]
        if (circuit := self.network.circuit) is None:
            total = (joint := jnp.exp(logs)).sum(0)
            return _Given(jnp.log(total) + top, joint / total[None], None)  # type: ignore[arg-type]
        gain, base = self.linked_evidence(answers)
        scale = lax.stop_gradient(jnp.maximum(gain, 0))
        logits = _taken(self.logits, self.network.classes)[:, :, None]
        of_rows = (gain - scale)[:, None], -scale[:, None]

        def evaluated(semiring: circuits.Semiring, into: Callable, g: Callable) -> Any:
            has, lacks = map(into, of_rows)
            terms = semiring.times(has, g(logits)), semiring.times(lacks, g(-logits)), lacks
            inputs = jnp.stack(jnp.broadcast_arrays(*terms))
            totals, flows = circuits.evaluate(semiring, circuit, inputs.reshape(3, len(gain), -1))
            return totals.reshape(logs.shape), flows.reshape(inputs.shape)

        def in_logarithms() -> _Given:
            totals, flows = evaluated(circuits.LOG_SUM, lambda x: x, jax.nn.log_sigmoid)
            return _Given(
                jax.nn.logsumexp(totals + logs, 0), jax.nn.softmax(totals + logs, 0), flows
            )

        totals, flows = evaluated(circuits.SUM, jnp.exp, jax.nn.sigmoid)
        total = (joint := totals * jnp.exp(logs)).sum(0)
        quick = _Given(jnp.log(lifted(total)), joint / lifted(total)[None], flows)
        log_total, nodes, flows = where_not_underflowed(total, quick, in_logarithms)
        return _Given(log_total + top + base + scale.sum(0), nodes, flows * nodes[None, None])


def expected_counts(
    beta: Float[Array, " item"],
    eta: Float[Array, " item"],
    logits: Float[Array, "class node"],
    network: Network,
    answers: Int[Array, "chunk item row"],
    weights: Float[Array, "chunk row"],
    n_chunks: Int[Array, ""] | None = None,
    complete: bool = False,
) -> tuple[Float[Array, "chunk row"], Counts]:
    """Like the SLM's, with the counts of learning at each node."""
    model = AtNodes(beta, eta, logits, network, complete)

    def count_chunk(answers: Array, weights: Array) -> tuple[Array, Any]:
        given = model.given(answers)
        at_nodes = (
            _dot(model.one_hot(answers), (given.nodes * weights[None]).T),
            _dot(given.nodes, weights),
        )
        if network.circuit is None:
            return given.log_likelihood, (at_nodes, ())
        flows, index = given.flows.sum(2), network.circuit.class_index
        has, lacks = flows[MASTERED][index], (flows[READY] + flows[BLOCKED])[index]
        errors = by_answer(_taken(answers, network.items), has, lacks, weights)
        return given.log_likelihood, (at_nodes, (*errors, *_dot(given.flows[:BLOCKED], weights)))

    rows, ((at_nodes, everyone), linked) = sum_over_chunks(count_chunk, answers, weights, n_chunks)
    at_nodes = jnp.vstack([at_nodes, everyone[None] - at_nodes]) if complete else at_nodes
    (solves, slips), (guesses, fails) = (
        jnp.split(at_nodes * x, 2) for x in (model.has, model.lacks)
    )
    learning = (
        added(0 * logits, network.class_index, x) for x in (solves + slips, guesses + fails)
    )
    counts = [*(x.sum(1) for x in (slips, solves, guesses, fails)), *learning]
    for index, more in enumerate(linked):
        counts[index] = added(counts[index], network.items if index < 4 else network.classes, more)
    return rows, Counts(*counts)


def evaluate(
    at: dict[str, Array], network: Network, answers: Array, *data: Any, **options: Any
) -> Evaluation:
    logits = logits_at(at, nodes := network.nodes.astype(at["beta"].dtype))
    rows, counts = expected_counts(
        at["beta"], at["eta"], logits, network, answers, *data, **options
    )
    slopes = _slopes(logits, nodes, counts.learnt, counts.only_ready)
    return Evaluation((rows * data[0]).sum(), error_slopes(at, counts) | slopes)


def _slopes(logits: Array, nodes: Array, learnt: Array, only_ready: Array) -> dict[str, Slope]:
    g, not_g = jax.nn.sigmoid(logits), jax.nn.sigmoid(-logits)
    by_logit, information = learnt * not_g - only_ready * g, (learnt + only_ready) * g * not_g / 4
    return {
        "slope": Slope(_dot(by_logit, nodes), _dot(information, nodes**2)),
        "intercept": Slope(by_logit.sum(1), information.sum(1)),
    }


def _log_weights(nodes: Array) -> Array:
    return jax.nn.log_softmax(-jnp.square(nodes) / 2)


def _with_nodes(at: dict[str, Array], flags: Any) -> Float[Array, "state node"]:
    """Give the joint probabilities of listed states and the nodes, as the SLM's kernels do."""
    logits = logits_at(at, flags.nodes)
    logs = _dot(
        jnp.hstack([flags.learnt, flags.ready]), jax.nn.log_sigmoid(jnp.r_[logits, -logits])
    )
    return lifted(jnp.exp(logs + _log_weights(flags.nodes)[None]))


def state_probabilities(at: dict[str, Array], flags: Any) -> Float[Array, " state"]:
    return flags.is_state * _with_nodes(at, flags).sum(1)


def state_slopes(at: dict[str, Array], flags: Any, counts: Array) -> dict[str, Slope]:
    joint = _with_nodes(at, flags)
    at_nodes = joint * (counts / joint.sum(1))[:, None]
    sums = (_dot(x.T, at_nodes) for x in (flags.learnt, flags.ready))
    return _slopes(logits_at(at, flags.nodes), flags.nodes, *sums)


def state_moments(at: dict[str, Array], flags: Any) -> Float[Array, "state 2"]:
    joint = _with_nodes(at, flags)
    return _dot(joint, jnp.c_[flags.nodes, flags.nodes**2]) / joint.sum(1, keepdims=True)


def posterior(at: dict[str, Array], network: Network, answers: Int[Array, "item row"]) -> Posterior:
    nodes = network.nodes.astype(at["beta"].dtype)
    model = AtNodes(at["beta"], at["eta"], logits_at(at, nodes), network)
    given, of_items = model.given(answers), evidence(at["beta"], at["eta"], answers)
    ability = _dot(nodes, given.nodes)
    error = jnp.sqrt((given.nodes * jnp.square(nodes[:, None] - ability[None])).sum(0))

    # A lone item's chance of mastery, and its entropy, for each answer at each node
    g = network.is_lone[:, None] * jax.nn.sigmoid(model.logits[network.class_index])
    chances = jnp.vstack([model.has, g])
    entropies = jax.scipy.special.entr(chances) + jax.scipy.special.entr(1 - chances)
    right, wrong, missing = jnp.split(_dot(chances, given.nodes), 3)
    mastery = jnp.where(answers > 0, right, jnp.where(answers < 0, wrong, missing))
    answered, unanswered = jnp.split(entropies, [2 * len(g)])
    at_nodes = _dot((answered - jnp.tile(unanswered, (2, 1))).T, model.one_hot(answers))
    entropy = (given.nodes * (at_nodes + unanswered.sum(0)[:, None])).sum(0)
    ready = network.is_lone[:, None] * (1 - mastery)
    if network.circuit is not None:
        flows, (gain, base) = given.flows.sum(2), model.linked_evidence(answers)
        mastery, ready = (
            added(x, network.items, flows[stand][network.circuit.class_index])
            for x, stand in ((mastery, MASTERED), (ready, READY))
        )
        # The entropy is the mean of log P(answers, θ) - log P(answers, θ, state).
        logits = _taken(model.logits, network.classes)
        log_g = jax.nn.log_sigmoid(jnp.stack([logits, -logits]))[..., None]
        others = model.of_lone_items(answers)
        entropy += given.log_likelihood - base - (given.nodes * others).sum(0)
        entropy -= jax.scipy.special.entr(given.nodes).sum(0) + (flows[MASTERED] * gain).sum(0)
        entropy -= (given.flows[:BLOCKED] * log_g).sum((0, 1, 2))
    starts = ability[None] + jnp.array(_STARTS, error.dtype)[:, None] * error[None]
    state, fringe, log_best = _likeliest(at, model, of_items.gain, starts)
    return Posterior(
        jnp.clip(mastery, 0, 1),
        jnp.clip(ready, 0, 1),
        given.log_likelihood,
        ability,
        error,
        jnp.maximum(entropy, 0) / math.log(2),
        state,
        fringe,
        jnp.minimum(jnp.exp(log_best + of_items.base - given.log_likelihood), 1),
    )


def _likeliest(
    at: dict[str, Array], model: AtNodes, gain: Array, starts: Float[Array, "start row"]
) -> tuple[Array, Array, Array]:
    """Alternate between the best state at an ability and the mean ability in that state.

    Give the best state that this meets, its outer fringe, and its log-probability less `base`.
    """
    network, index, n_rows = model.network, model.network.class_index, starts.shape[1]
    gain = jnp.tile(added(jnp.zeros_like(gain), index, gain), (1, len(starts)))
    is_lone = added(jnp.zeros(len(gain), int), index, network.is_lone.astype(int))[:, None] > 0
    nodes, log_not_g = network.nodes.astype(gain.dtype), jax.nn.log_sigmoid(-model.logits)
    at_nodes = model.log_weights + jnp.where(is_lone, log_not_g, 0).sum(0)

    def best_at(ability: Array) -> tuple[Array, Array]:
        """Flag what is mastered, and which linked classes have all their prerequisites."""
        logits = logits_at(at, ability)
        has = is_lone & (logits + gain > 0)
        if network.circuit is None:
            return has, has[:0]
        logits, own = _taken(logits, network.classes), _taken(gain, network.classes)
        log_not_g = jax.nn.log_sigmoid(-logits)
        inputs = circuits.log_inputs(own + logits + log_not_g, log_not_g)
        best = circuits.evaluate(circuits.LOG_MAX, network.circuit, inputs)[1] > 0
        is_open = best[MASTERED] | best[READY]
        return has.at[network.classes].set(best[MASTERED], mode="drop"), is_open

    def step(ability: Array, _: None) -> tuple[Array, tuple[Array, ...]]:
        has, is_open = best_at(ability)
        # log g is the logit plus log(1 - g), and the logits are linear in the ability.
        slope, intercept = _dot(jnp.stack([at["slope"], at["intercept"]]), has.astype(gain.dtype))
        logs = at_nodes[:, None] + nodes[:, None] * slope[None]
        if network.circuit is not None:
            logs += _dot(_taken(log_not_g, network.classes).T, is_open.astype(gain.dtype))
        top = logs.max(0)
        total, moment = _dot(jnp.stack([jnp.ones_like(nodes), nodes]), jnp.exp(logs - top[None]))
        value = jnp.log(total) + top + intercept + column_sums(jnp.where(has, gain, 0))
        return moment / total, (jnp.vstack([has, is_open]), value)

    stands, values = lax.scan(step, starts.ravel(), length=_STEPS)[1]
    stands, values = stands.reshape(_STEPS, -1, len(starts), n_rows), values.reshape(-1, n_rows)
    best, log_best = stands[0, :, 0], values[0]
    for number in range(1, len(values)):
        is_better = values[number] > log_best + 1e-9
        other = stands[number // len(starts), :, number % len(starts)]
        best = jnp.where(is_better[None], other, best)
        log_best = jnp.where(is_better, values[number], log_best)
    has, is_open = best[: len(gain)], jnp.broadcast_to(is_lone, (len(gain), n_rows))
    if network.circuit is not None:
        is_open = is_open.at[network.classes].set(best[len(gain) :], mode="drop")
    return has[index], (is_open & ~has)[index], log_best


def chunk_rows(network: Network, room: int | None) -> int:
    if network.circuit is None:
        return (
            256 if room is None else min(max(room >> len(network.is_lone).bit_length(), 32), 2**15)
        )
    lanes = 128 if room is None else circuits.chunk_rows(network.circuit, room) * 4
    return max(4, lanes >> (len(network.nodes) - 1).bit_length() & ~3)


_log_likelihood = summed_log_likelihood(
    expected_counts,
    lambda beta, eta, logits: (
        beta,
        1 - beta,
        eta,
        1 - eta,
        *map(jax.nn.sigmoid, (logits, -logits)),
    ),
)


def ability_log_likelihood(
    beta: Float[Array, " item"],
    eta: Float[Array, " item"],
    slope: Float[Array, " item"],
    intercept: Float[Array, " item"],
    circuit: Circuit | None,
    responses: Float[Array, "row item"],
    weights: Float[Array, " row"] | None = None,
    nodes: int = 48,
) -> Float[Array, ""]:
    """Like `slm_log_likelihood`, with `slope` and `intercept` in place of g.

    `circuit` is a relation's, or None for no pairs. `nodes`, such as a model's, must be a constant.
    """
    items = jnp.arange(np.shape(responses)[1])
    if circuit is None:
        network, first = (
            Network(jnp.asarray(grid(nodes)), items, items >= 0, None, None, None),
            items,
        )
    else:
        circuit = jax.tree.map(jnp.asarray, circuit)
        first, is_lone = circuit.first_items, jnp.zeros(len(circuit.class_index), bool)
        linked = circuit, items, jnp.arange(len(first))
        network = Network(jnp.asarray(grid(nodes)), circuit.class_index, is_lone, *linked)
    given = {"slope": slope, "intercept": intercept}
    at = {
        k: by_class_or_item(k, x, first, len(network.is_lone), responses) for k, x in given.items()
    }
    logits, size = (
        logits_at(at, network.nodes.astype(at["slope"].dtype)),
        chunk_rows(network, chunk_room()),
    )
    return total_log_likelihood(
        _log_likelihood,
        beta,
        eta,
        logits,
        network,
        responses,
        weights,
        size,
        jnp.isfinite(logits).all(),
    )
