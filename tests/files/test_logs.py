"""The order of attempts, the column of answers and the spelling of IDs."""

import numpy as np
import pytest

from itajax import InputError, read_responses
from tests.advice import asked, in_one_line

# The newest row is first, and the last attempt is right.
ROWS = ["x,a,1,{1}", "x,b,0,{1}", "y,a,1,{1}", "x,a,0,{0}", "y,b,0,{0}", "y,a,0,{0}"]
LAST = [[1, 0], [1, 0]]


def log(column, *times):
    return [f"user,item,correct,{column}", *(row.format(*times) for row in ROWS)]


@pytest.mark.parametrize(
    ("column", "earlier", "later"),
    [
        ("date", "9/28/2024", "10/2/2024"),
        ("date", "28.09.2024 14:05", "02.10.2024 08:00"),
        ("date", "9/28/24", "10/2/24 9:30"),
        ("submitted", "2024-09-28", "2024-10-02"),
        ("finished", "28 September 2024", "2 October 2024"),
        ("wann", "9:05:00", "10:00:00"),
        ("n", "1727500000", "1727850000"),
        ("try", "1", "2"),
    ],
)
def test_no_order_is_assumed_while_a_column_could_give_one(column, earlier, later, save_as):
    first = asked(save_as(*log(column, earlier, later)), "could give the order", repeats="last")[0]
    np.testing.assert_array_equal(first, LAST)
    assert f'Their order is that of "{column}"' in in_one_line(first.summary())


def test_a_date_may_have_its_day_or_its_month_first(save_as):
    path = save_as(*log("date", "1/2/2024", "2/1/2024"))
    both = asked(path, "needs a time_format", repeats="last", order="date")
    assert sorted(data.to_numpy().sum() for data in both) == [0, 2]


def test_without_such_a_column_the_summary_says_what_was_assumed(save_as):
    path = save_as(*log("topic", "sums", "sums"))
    assert "oldest taken to be first" in in_one_line(read_responses(path, repeats="last").summary())
    np.testing.assert_array_equal(
        read_responses(path, repeats="last", order="reversed"), [[1, 0], [1, 0]]
    )


def test_attempts_at_one_time_are_a_question(save_as):
    path = save_as(
        "user,item,correct,date,time",
        "x,a,1,2024-10-02,11:00",
        "x,a,0,2024-10-02,10:00",
        "x,a,0,2024-10-01,12:00",
        "x,b,1,2024-10-01,11:00",
    )
    by_time, newest_first, oldest_first = asked(path, "same time", repeats="last", order="date")
    assert [data.to_numpy()[0, 0] for data in (by_time, newest_first, oldest_first)] == [1, 1, 0]
    assert read_responses(path, repeats="first", order="date").to_numpy()[0, 0] == 0


def test_words_are_likelier_answers_than_counts(save_as):
    path = save_as(
        "Anon Student Id,Problem Name,First Attempt,Incorrects,Corrects",
        *("x,a,correct,0,1", "x,b,incorrect,1,1", "y,a,hint,0,0", "y,b,correct,0,1"),
    )
    np.testing.assert_array_equal(asked(path, "which column holds the answers")[0], np.eye(2))


def test_ids_that_differ_in_letter_case(save_as):
    path = save_as("user,item,correct", "S3,a,1", "s4,a,0", "s3,b,0", "s4,b,1")
    one, two = asked(path, 'both the IDs "S3" and "s3"')
    assert (one.ids.tolist(), two.ids.tolist()) == (["S3", "s4"], ["S3", "s4", "s3"])
    np.testing.assert_array_equal(one, np.eye(2))


def test_a_log_can_leave_out_items(save_as):
    path = save_as("user,item,correct", "x,a,1", "x,essay,7", "x,essay,8", "y,a,0", "y,b,1")
    with pytest.raises(InputError, match='no column or item is named "c"'):
        read_responses(path, ignore="c", repeats="best")
    assert read_responses(path, ignore="essay").items == ("a", "b")


@pytest.mark.parametrize("times", [("pre", "post"), ("Week 9", "Week 10"), ("0", "1")])
def test_any_column_that_differs_between_attempts_could_order_them(times, save_as):
    tables = asked(save_as(*log("phase", *times)), "could give the order", repeats="last")
    assert any(np.array_equal(data, LAST) for data in tables)
