"""The direction of a list of pairs"""

import pandas as pd
import pytest

import itajax
from itajax import InputError, read_relation
from tests.advice import calls_in

EDGES = [("add", "multiply"), ("count", "add")]
ITEM_FIRST = ["add,count", "multiply,add"]


@pytest.mark.parametrize(
    "heading", ["prerequisite(s)", "dependencies", "prior knowledge", "depends upon", "Prereqs"]
)
def test_headers_that_are_understood(heading, save_as):
    assert sorted(read_relation(save_as(f"topic,{heading}", *ITEM_FIRST)).edges) == EDGES


@pytest.mark.parametrize(
    ("header", "rows"),
    [
        ("topic,Vorwissen", ITEM_FIRST),
        ("item,comes after", ITEM_FIRST),
        ("topic,prerequisite for", ["count,add", "add,multiply"]),
        ("skill,dependent(s)", ["count,add", "add,multiply"]),
        ("first,then", ["count,add", "add,multiply"]),
        ("topic,unlocks", ["count,add", "add,multiply"]),
    ],
)
def test_any_other_header_is_a_question(header, rows, save_as):
    with pytest.raises(InputError, match="does not say which column") as refusal:
        read_relation(save_as(header, *rows))
    first, turned, _ = (eval(call, {"itajax": itajax}) for call in calls_in(refusal.value))
    assert sorted(first.edges) == EDGES
    assert sorted(pair[::-1] for pair in turned.edges) == EDGES


def test_a_list_without_a_header(save_as):
    assert sorted(read_relation(save_as(*ITEM_FIRST), "2nd").edges) == EDGES
    assert read_relation(save_as("q1,q2", "q3,q4")).edges == [("q1", "q2"), ("q3", "q4")]


@pytest.mark.parametrize(
    "lines",
    [
        ["prerequisite,item,,", "count,add,,", "add,multiply,,"],
        ["prerequisite,item", "count,add,", "add,multiply"],
        ["topic,requires,remark", "add,count,as in the book", "multiply,add,"],
        ["count,add,as in the book", "add,multiply"],
        ["Our map", "", "prerequisite,item", "count,add", "add,multiply"],
        ["Our map,May", "prerequisite,item", "count,add", "add,multiply"],
    ],
)
def test_titles_remarks_and_trailing_separators(lines, save_as):
    assert sorted(read_relation(save_as(*lines)).edges) == EDGES


def test_further_prerequisites_are_no_remarks(save_as):
    with pytest.raises(InputError, match="one pair in each line"):
        read_relation(save_as("item,prerequisite", "add,count", "multiply,add,count"))


def test_a_frame_of_pairs_needs_telling_names():
    pairs = pd.DataFrame([("add", "count")], columns=["topic", "Vorwissen"])
    with pytest.raises(InputError, match="do not say which column"):
        itajax.SurmiseRelation.from_pairs(pairs)


def test_cells_that_name_several_prerequisites_or_none(save_as):
    lines = "item,prerequisite,source", "count,none,book", "add,count,book", "multiply,add,book"
    assert sorted(read_relation(save_as(*lines)).edges) == EDGES
    with pytest.raises(InputError, match="one pair in each line"):
        read_relation(save_as(*lines, "divide,add; multiply,book"))
    with pytest.raises(InputError, match="one pair in each line"):
        read_relation(save_as("item,needs,", "add,count,sort"), items=["add", "count", "sort"])
