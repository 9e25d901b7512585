"""Tables with a row for each answer: who, which item, right or wrong."""

import re
from dataclasses import dataclass
from unicodedata import normalize

import numpy as np
import pyarrow as pa

from itajax.data import cells
from itajax.data.arrow import column_codes
from itajax.data.cells import Codebook
from itajax.data.items import as_names, item_names, positions_of
from itajax.data.roles import Roles, find_columns, is_id_name, long_item_column
from itajax.data.sources import Source, array_source
from itajax.display import listing, quoted
from itajax.errors import InputError, TooLarge, option
from itajax.files.chunks import Chunk, TableFile
from itajax.runtime.threads import parallel_map

REPEATS = ("first", "last", "best")
MAX_CELLS = 2**32
_ANSWER_NAME = re.compile(
    r"(is[ _.-]?)?correct|right|score|answer|resp(onse)?|result|outcome|value", re.I
)


@dataclass(frozen=True)
class LongColumns:
    person: int
    item: int
    answer: int


def long_columns(
    file: TableFile,
    roles: Roles,
    item_column: str | None,
    answer_column: str | None,
    codebook: Codebook,
) -> LongColumns | None:
    """Find the three columns, or None if the table has a row for each respondent."""
    head, origin = file.head(), str(file.path)
    names = head.schema.names
    if item_column is not None:
        item = find_columns(item_column, names, origin)[0]
    elif (found := long_item_column(head, roles, codebook)) is not None:
        item = found
    elif answer_column is None:
        return None
    else:
        raise InputError(f"{origin}: name the column of items with {option('item_column')}.")
    taken = {item, *find_columns(roles.ignore, names, origin)}

    def the_one(given: str | None, candidates: list[int], what: str, name: str) -> int:
        if given is not None:
            return find_columns(given, names, origin)[0]
        if len(candidates := [index for index in candidates if index not in taken]) != 1:
            raise InputError(
                f"{origin}: column {quoted(names[item])} suggests a row for each answer, but it is "
                f"unclear which of {listing(names)} holds the {what}. Name it with {option(name)}; "
                f"or if there is a row for each respondent, pass {option('ignore', [names[item]])}."
            )
        return candidates[0]

    people = [index for index, name in enumerate(names) if is_id_name(name, people_only=True)]
    people = people or [index for index, name in enumerate(names) if name and is_id_name(name)]
    taken.add(person := the_one(roles.ids, people, "respondents", "ids"))
    answers = [index for index, name in enumerate(names) if _ANSWER_NAME.fullmatch(name)]
    binary = [
        k
        for k in range(len(names))
        if column_codes(head.column(k), codebook).max(initial=0) < cells.INVALID and names[k]
    ]
    answers = [index for index in answers if index in binary] or answers or binary
    return LongColumns(person, item, the_one(answer_column, answers, "answers", "answer_column"))


def long_source(
    file: TableFile, columns: LongColumns, roles: Roles, repeats: str | None, codebook: Codebook
) -> Source:
    """Gather the answers in memory, a byte for each cell. Attempts count in the file's order."""
    if roles.weights is not None:
        raise InputError(f"{file.path} has a row for each answer, so it cannot take weights.")
    if file.is_shared:
        raise InputError("Several processes need parts with a row for each respondent.")
    if repeats not in (None, *REPEATS):
        raise InputError(f"{option('repeats')} must be first, last or best, not {repeats!r}.")
    header = file.head().schema.names
    numbers: tuple[dict, dict] = {}, {}
    parts = [(np.empty(0, np.int32), np.empty(0, np.int32), np.empty(0, np.uint8))]
    for labels, indices, codes in parallel_map(
        lambda c: _parse(c, columns, codebook), file.chunks()
    ):
        person, item = (
            np.array([known.setdefault(_composed(label), len(known)) for label in seen], np.int32)[
                index
            ]
            for known, seen, index in zip(numbers, labels, indices, strict=True)
        )
        given = codes != cells.MISSING
        parts.append((person[given], item[given], codes[given]))
        if len(numbers[0]) * len(numbers[1]) > MAX_CELLS:
            raise TooLarge(
                f"{file.path} has over {MAX_CELLS:,} respondents × items. Split it by topic."
            )
    person, item, codes = map(np.concatenate, zip(*parts, strict=True))
    ids, items = map(list, numbers)
    _check_spellings(items, file)
    cell = person.astype(np.int64) * len(items) + item
    order = np.lexsort((codes, cell)) if repeats == "best" else np.argsort(cell, kind="stable")
    again = np.diff(cell[order]) == 0
    if repeats is None and again.any():
        first = order[1:][again].min()
        raise InputError(
            f"{file.path}: {quoted(ids[person[first]])} answered {quoted(items[item[first]])} more "
            f"than once. Say which attempt counts with {option('repeats', 'first')}, last or best."
        )
    kept = (
        order[~np.r_[False, again] if repeats == "first" else ~np.r_[again, False]]
        if len(order)
        else order
    )
    table = np.full((len(ids), len(items)), cells.MISSING, np.uint8)
    table.ravel()[cell[kept]] = codes[kept]
    names = item_names(map(str, items), len(items))
    if roles.items is not None:
        table, names = table[:, positions_of(roles.items, names)], tuple(as_names(roles.items))
    source = array_source(table, names, np.array(ids, object), None, Codebook(cells.MISSING))
    person_name, item_name, answer_name = (header[index] for index in vars(columns).values())
    unused = tuple(
        name for index, name in enumerate(header) if name and index not in vars(columns).values()
    )
    note = (
        f"Read with a row for each answer: items from {quoted(item_name)}, answers from "
        f"{quoted(answer_name)}"
    )
    note += f", and of several attempts the {repeats}." if again.any() else "."
    return Source(names, source.batches, person_name, unused, notes=(note,))


def _composed(label: object) -> object:
    """An accent may be stored with its letter or after it."""
    return normalize("NFC", label) if isinstance(label, str) else label


def _check_spellings(items: list, file: TableFile) -> None:
    """Two spellings of one item would silently become two items."""
    first: dict[str, object] = {}
    for item in items:
        other = first.setdefault(normalize("NFKC", str(item)).casefold().rstrip("."), item)
        if other != item:
            raise InputError(
                f"{file.path} has both the items {quoted(other)} and {quoted(item)}. If they are "
                "one, spell them alike; if not, give them clearly different names."
            )


def _parse(chunk: Chunk, columns: LongColumns, codebook: Codebook) -> tuple[list, list, np.ndarray]:
    import pyarrow.compute as pc

    table, locate = chunk()
    codes = column_codes(table.column(columns.answer), codebook)
    keys = [table.column(index) for index in (columns.person, columns.item)]
    keys = [key.dictionary_decode() if pa.types.is_dictionary(key.type) else key for key in keys]
    keys = [
        key if pa.types.is_integer(key.type) else pc.utf8_trim_whitespace(key.cast(pa.string()))
        for key in keys
    ]
    blank = [np.asarray(pc.equal(key.cast(pa.string()).fill_null(""), "")) for key in keys]
    used = ~(blank[0] & blank[1] & (codes == cells.MISSING))
    if len(bad := np.flatnonzero(codes == cells.INVALID)):
        place = cells.column_place(locate(bad[0]), table.schema.names[columns.answer])
        raise cells.invalid_answer(place, table.column(columns.answer)[bad[0]].as_py())
    if len(bad := np.flatnonzero(used & (blank[0] | blank[1]))):
        raise InputError(f"{locate(bad[0])}: each answer needs a respondent and an item.")
    encoded = [key.filter(used).dictionary_encode() for key in keys]
    return (
        [key.dictionary.to_pylist() for key in encoded],
        [np.asarray(key.indices) for key in encoded],
        codes[used],
    )
