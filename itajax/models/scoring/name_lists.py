"""Rows of items or skills as lists of their names. Each distinct row is worked out only once."""

from __future__ import annotations

import csv
import io
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from itajax.data.items import Items
from itajax.data.rows import distinct_rows, row_words

if TYPE_CHECKING:
    import pyarrow as pa

_BITS_PER_PLACE = 20  # Three places fit into one key, and no model has a million topics.


class Kinds(NamedTuple):
    """Equal rows are of one kind."""

    examples: np.ndarray  # A row of each kind
    kind_of_row: np.ndarray

    @classmethod
    def of_flags(cls, flags: np.ndarray) -> Kinds:
        _, kind_of_row = distinct_rows(row_words(flags))
        return cls._of(kind_of_row)

    @classmethod
    def of_places(cls, places: np.ndarray) -> Kinds:
        keys = (places + 1) @ (2**_BITS_PER_PLACE) ** np.arange(places.shape[1])
        return cls._of(np.unique(keys, return_inverse=True)[1])

    @classmethod
    def _of(cls, kind_of_row: np.ndarray) -> Kinds:
        examples = np.empty(kind_of_row.max(initial=-1) + 1, np.intp)
        examples[kind_of_row] = np.arange(len(kind_of_row))
        return cls(examples, kind_of_row)


def flags_as_text(flags: np.ndarray, names: Items, kinds: Kinds) -> pa.Array:
    """The rows of one of the `kinds` must have the same flags."""
    kind_of_member, members = np.nonzero(flags[kinds.examples])
    return _joined(kind_of_member, members, names, kinds)


def places_as_text(places: np.ndarray, names: Items) -> pa.Array:
    """Places below 0 are empty."""
    kinds = Kinds.of_places(places)
    distinct = places[kinds.examples]
    kind_of_member, _ = np.nonzero(distinct >= 0)
    return _joined(kind_of_member, distinct[distinct >= 0], names, kinds)


def places_as_tuples(places: np.ndarray, names: Items) -> np.ndarray:
    kinds = Kinds.of_places(places)
    distinct = places[kinds.examples].tolist()
    tuples = (tuple(names[place] for place in row if place >= 0) for row in distinct)
    return np.fromiter(tuples, object, len(distinct))[kinds.kind_of_row]


def _joined(
    kind_of_member: np.ndarray, members: np.ndarray, names: Items, kinds: Kinds
) -> pa.Array:
    import pyarrow as pa
    import pyarrow.compute as pc

    starts = np.searchsorted(kind_of_member, np.arange(len(kinds.examples) + 1)).astype(np.int32)
    lists = pa.ListArray.from_arrays(starts, pa.array(map(_field, names)).take(members))
    texts = pc.binary_join(lists, ";").dictionary_encode()
    return pa.DictionaryArray.from_arrays(texts.indices.take(kinds.kind_of_row), texts.dictionary)


def _field(name: object) -> str:
    """Quote a name that holds the separator."""
    text = io.StringIO()
    csv.writer(text, delimiter=";").writerow([name])
    return text.getvalue().removesuffix("\r\n")
