"""Following what a question offers, as a user would."""

import re

import pytest

import itajax


def calls_in(error):
    return re.findall(r"^  (itajax\b.*)", str(error), re.M)


def readings(read, **names):
    """Give the one result, or that of every call which the question offers. All must run."""
    try:
        (data := read()).to_numpy()
        return [data]
    except itajax.InputError as error:
        calls = calls_in(error)
        assert calls, error
    results = [eval(call, {"itajax": itajax, **names}) for call in calls]
    results = [data for data in results if not isinstance(data, itajax.Attempts)]
    for data in results:
        data.to_numpy()
    return results


def of_file(path, **options):
    return readings(lambda: itajax.read_responses(path, **options))


def asked(path, match, **options):
    """Check that there is a question, and give its readings."""
    with pytest.raises(itajax.InputError, match=match):
        itajax.read_responses(path, **options).to_numpy()
    return of_file(path, **options)


def in_one_line(text):
    return " ".join(text.split())
