import numpy as np
import pytest

from itajax import InputError, read_responses
from tests.advice import asked

LETTERS = ["id,Q1,Q2", "x,A,B", "y,C,B", "z,B,A"]


@pytest.mark.parametrize(
    ("right", "other"),
    [
        ("1 / 2", "2 / 4"),
        ("1,2", "1.2"),
        ("Co", "CO"),
        ("All", "None"),
        ("Cl", "Na"),
        ("None", "All"),
    ],
)
def test_distinct_options_stay_distinct(right, other, save_as):
    path = save_as("id,Q1", f'x,"{right}"', f'y,"{other}"', "z,NA")
    np.testing.assert_array_equal(read_responses(path, key={"Q1": right}), [[1], [0], [np.nan]])


def test_what_saving_changes_is_the_same_option(save_as):
    path = save_as("id,Q1,Q2,Q3", "x,2.0,TRUE,b", "y,3.0,FALSE,A")
    data = read_responses(path, key={"Q1": 2, "Q2": True, "Q3": "B"})
    np.testing.assert_array_equal(data, [[1, 1, 1], [0, 0, 0]])


@pytest.mark.parametrize(
    ("entry", "message", "first_column"),
    [
        ('"A,C"', "nobody chose", [1, 1, 0]),
        ("AC", "nobody chose", [1, 1, 0]),
        ("3", "nobody chose", [0, 1, 0]),
        ("", "gives no right option", [1, 1, 0]),  # That of Q2, for Q1 is left out
    ],
)
def test_a_key_that_suits_no_answer_is_a_question(entry, message, first_column, save_as):
    key = save_as("item,key", f"Q1,{entry}", "Q2,B", name="key")
    log = ["user,item,response", "x,Q1,A", "x,Q2,B", "y,Q1,C", "y,Q2,B", "z,Q1,B", "z,Q2,A"]
    for lines in (LETTERS, log):
        first = asked(save_as(*lines), message, key=str(key))[0]
        assert first.to_numpy()[:, 0].tolist() == first_column
    in_a_row = save_as(LETTERS[0], f"KEY,{entry},B", *LETTERS[1:])
    assert asked(in_a_row, message, key="KEY")[0].to_numpy()[:, 0].tolist() == first_column


def test_an_option_that_nobody_chose_surprises_only_among_many(save_as):
    key = {"Q1": "D", "Q2": "B"}
    assert read_responses(save_as(*LETTERS), key=key).to_numpy().sum() == 2
    many = save_as(LETTERS[0], *(f"s{k},{'ABC'[k % 3]},B" for k in range(12)))
    assert asked(many, 'nobody chose the key\'s option "D"', key=key)[0].to_numpy().sum() == 12


def test_careless_typing_is_a_question(save_as):
    path = save_as("id,Q1", "x,Paris", "y,paris", "z,Rome")
    both, exact = asked(path, "nearly the key's", key={"Q1": "Paris"})
    assert (both.to_numpy().sum(), exact.to_numpy().sum()) == (2, 1)
    letters = save_as("id,Q1", "x,A", "y,None", "z,B")
    wrong, missing = asked(letters, "among single letters", key={"Q1": "A"})
    np.testing.assert_array_equal(np.c_[wrong, missing], [[1, 1], [0, np.nan], [0, 0]])


@pytest.mark.parametrize(
    "lines",
    [
        ["Q1,A,,", "Q2,B,,"],
        ["item,key", "Q1,A,", "Q2,B"],
        ["item,key,remark", "Q1,A,checked twice", "Q2,B,"],
        ["item,remark,key", "Q1,new,A", "Q2,old,B"],
        ["Key of the quiz", "", "Question,Answer", "q1,A", "q2,B"],
        ["Q1,Q2,", "A,B,"],
        ["key,item", "A,Q1", "B,Q2"],
        ["item,points if correct,Antwort", "Q1,1,A", "Q2,1,B"],
        ["id,Q1,Q2", "Points,1,1", "Key,A,B"],
        ["item,Q1,Q2", "key,A,B", "remark,hard,"],
    ],
)
def test_forms_of_a_key(lines, save_as):
    data = read_responses(save_as(*LETTERS), key=save_as(*lines, name="key"))
    np.testing.assert_array_equal(data, [[1, 1], [0, 1], [0, 0]])


def test_an_item_may_have_several_right_options(save_as):
    for key in ({"Q1": ["A", "C"], "Q2": "B"}, save_as("Q1,A", "Q1,C", "Q2,B", name="key")):
        data = read_responses(save_as(*LETTERS), key=key)
        np.testing.assert_array_equal(data, [[1, 1], [1, 1], [0, 0]])


def test_refusals(save_as):
    with pytest.raises(InputError, match='no column is named "Q9"'):
        read_responses(save_as(*LETTERS), key=save_as("Q9,A", "Q2,B", name="key"))
    with pytest.raises(InputError, match="give the right ones with key"):
        read_responses(save_as(*LETTERS))


def test_a_header_without_rows(save_as):
    key = save_as("Q1,A", "Q2,B", name="key")
    assert read_responses(save_as(LETTERS[0]), key=key).to_numpy().shape == (0, 2)
    with pytest.raises(InputError, match="no file and no row"):
        read_responses(save_as(LETTERS[0]), key="KEY")


@pytest.mark.parametrize(
    ("lines", "first_column"),
    [
        (["item,common mistake,correct answer", "Q1,B,A", "Q2,A,B"], [1, 0, 0]),
        (["item,Version A,Version B", "Q1,A,B", "Q2,B,A"], [1, 0, 0]),
        (["Q1,A,C", "Q2,B,"], [1, 1, 0]),
    ],
)
def test_two_lines_of_options_are_a_question(lines, first_column, save_as):
    key = save_as(*lines, name="key")
    first, *others = asked(save_as(*LETTERS), "could hold the right options", key=key)
    assert first.to_numpy()[:, 0].tolist() == first_column
    assert others


def test_a_key_that_skips_an_item_or_has_versions(save_as):
    asked(save_as(*LETTERS), '"Q2": the key gives no right option', key={"Q1": "A"})
    versions = save_as("form,item,key", "x,Q1,A", "x,Q2,B", "y,Q1,B", "y,Q2,A", name="key")
    with pytest.raises(InputError, match="several versions"):
        read_responses(save_as(*LETTERS), key=versions)


@pytest.mark.parametrize("heading", ["key", "correct", "correct_response"])
@pytest.mark.parametrize("options", [("TRUE", "FALSE"), ("A", "B")])
def test_a_log_that_repeats_its_key_in_each_row(heading, options, save_as):
    chosen = np.random.default_rng(0).integers(2, size=(8, 2))
    rows = (f"s{who},2+{k}=4?,{options[x]},{options[k]}" for (who, k), x in np.ndenumerate(chosen))
    first = asked(save_as(f"user,item,response,{heading}", *rows), "each item's right option")[0]
    np.testing.assert_array_equal(first, chosen == [[0, 1]])
