from itertools import islice

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import itajax
from itajax import InputError, KnowledgeStructure, SurmiseRelation
from tests import naive_models as naive
from tests.samples import NINE_STATES, answers, quasi_orders, state_matrices, structure_of

any_states = st.one_of(state_matrices(), quasi_orders(5).map(naive.down_sets))


@given(quasi_orders())
def test_the_states_of_a_relation_are_its_down_sets(matrix):
    structure = SurmiseRelation(matrix).structure()
    assert naive.as_sets(structure.states) == naive.as_sets(naive.down_sets(matrix))
    assert structure.is_quasi_ordinal
    np.testing.assert_array_equal(structure.relation().matrix, matrix)
    assert KnowledgeStructure.from_basis(structure.basis()) == structure


def test_listing_follows_the_states_not_the_items():
    chains = np.kron(np.eye(2), np.triu(np.ones((150, 150))))
    assert len(SurmiseRelation(chains).structure()) == 151**2
    skills = {f"q{k}": range(k + 1) for k in range(100)}
    assert len(KnowledgeStructure.from_skill_map(skills)) == 101


@pytest.mark.parametrize("matrix", [np.eye(2000), np.kron(np.eye(8), np.triu(np.ones((20, 20))))])
def test_too_many_states_are_refused(matrix):
    with pytest.raises(InputError, match=r"more than [\d,]+ states"):
        SurmiseRelation(matrix).structure()


@given(any_states)
def test_kinds_of_structure(states):
    structure, sets, items = (
        KnowledgeStructure(states),
        naive.as_sets(states),
        range(states.shape[1]),
    )
    is_space = all(a | b in sets for a in sets for b in sets)
    assert structure.is_space == is_space
    assert structure.is_quasi_ordinal == (
        is_space and all(a & b in sets for a in sets for b in sets)
    )
    assert structure.is_well_graded == naive.is_well_graded(sets)
    assert structure.is_learning_space == (is_space and naive.is_well_graded(sets))
    assert structure.forward_graded == tuple(q for q in items if all(s | {q} in sets for s in sets))
    assert structure.backward_graded == tuple(
        q for q in items if all(s - {q} in sets for s in sets)
    )
    if is_space:
        unions = {s: frozenset().union(*(t for t in sets if t < s)) for s in sets}
        assert naive.as_sets(structure.basis()) == {s for s in sets if unions[s] != s}
    np.testing.assert_array_equal(structure.states, states)


def test_a_well_graded_structure_need_not_be_a_space():
    structure = structure_of(["", "a", "b", "ac", "bc", "abc", "c"])
    assert (structure.is_well_graded, structure.is_space) == (True, False)


@given(any_states)
def test_fringes_are_the_smallest_steps(states):
    structure, sets = KnowledgeStructure(states), naive.as_sets(states)

    def smallest(changes):
        sizes = {change: len({states[:, q].tobytes() for q in change}) for change in changes}
        return set().union(*(c for c in sizes if sizes[c] == min(sizes.values())))

    for state in sets:
        assert set(structure.outer_fringe(state)) == smallest(
            [s - state for s in sets if s > state]
        )
        assert set(structure.inner_fringe(state)) == smallest(
            [state - s for s in sets if s < state]
        )
    assert (structure.fringes()[1].any(axis=1) != states.all(axis=1)).all()


def test_learning_paths():
    paths = [
        "".join(step[0] for step in path) for path in structure_of(NINE_STATES).learning_paths()
    ]
    assert paths == ["abcde", "abced", "abdce", "bacde", "baced", "badce"]
    assert list(structure_of(["", "ab", "abc"]).learning_paths()) == [[("a", "b"), ("c",)]]
    assert len(list(islice(SurmiseRelation(np.eye(14)).structure().learning_paths(), 5))) == 5


@given(
    arrays(bool, (6, 4), fill=st.nothing()),
    st.lists(st.sampled_from("abcd"), min_size=6, max_size=6),
)
def test_a_skill_map_delineates_a_state_for_each_set_of_skills(needs, items):
    needs[~needs.any(axis=1), 0] = True
    structure = KnowledgeStructure.from_skill_map(needs, items)
    ways = list(zip(items, needs, strict=True))
    expected = {
        frozenset(q for q, way in ways if not (way & ~has).any()) for has in naive.all_sets(4)
    }
    assert {frozenset(structure.items_of(k)) for k in range(len(structure))} == expected


def test_forms_of_skill_map():
    expected = structure_of(["", "ac", "c", "abc"])
    assert (
        KnowledgeStructure.from_skill_map({"a": "x", "b": {"x", "y"}, "c": [["x"], ["y"]]})
        == expected
    )
    table = pd.DataFrame({"task": list("abcc"), "x": [1, 1, 1, 0], "y": [0, 1, 0, 1]})
    assert KnowledgeStructure.from_skill_map(table) == expected
    assert KnowledgeStructure.from_skill_map(table.set_index("task")) == expected


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: structure_of(["", "a", "ab", "a"]), r"\{a\} is listed more than once"),
        (lambda: structure_of(["a", "ab"]), "empty state is missing"),
        (lambda: structure_of(["", "a", "b"]), "full state is missing"),
        (lambda: structure_of(["", "a", "b", "abc"]).basis(), "Only a space"),
        (lambda: structure_of(NINE_STATES).outer_fringe(["c"]), r"\{c\} is not a state"),
        (lambda: KnowledgeStructure.from_basis([[1, 0]]), "holds these items: 1"),
        (lambda: KnowledgeStructure.from_skill_map({"a": ["x"], "b": []}), "need no skill.*: b"),
    ],
)
def test_nothing_is_mended_silently(make, message):
    with pytest.raises(InputError, match=message):
        make()


def test_distances_with_missing_answers_and_weights():
    structure, data = structure_of(NINE_STATES), answers(40, 5, missing=0.1)
    weights = np.random.default_rng(0).random(40)
    apart = (data[:, None] == ~structure.states[None]).sum(axis=2)
    found = structure.distances(itajax.Responses(data, weights=weights))
    assert found.fit == pytest.approx(np.average(apart.min(axis=1), weights=weights))
    assert found.complexity == pytest.approx(apart.min(axis=0).mean())


def test_reference_skill_maps(reference):
    for name in ("probability", "probability.k2"):
        delineated = itajax.read_structure(reference / f"{name}.skills.csv", "skills")
        assert delineated == itajax.read_structure(reference / f"{name}.states.csv")
