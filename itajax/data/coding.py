"""Each item's codebook, and the words for what was counted as right, wrong and missing."""

from collections.abc import Iterable, Mapping

from itajax.data.cells import Codebook, as_number
from itajax.data.options import MAX
from itajax.data.schema.questions import ask
from itajax.data.schema.roles import Schema, codebook_of
from itajax.data.schema.values import doubt_about_codes, standing_apart
from itajax.data.tabular import Tabular
from itajax.display import listing, quoted
from itajax.errors import InputError


def depends_on_values(schema: Schema) -> bool:
    return MAX in schema.options.right


def codebooks(
    table: Tabular, schema: Schema, values: Mapping[str, Iterable[str]]
) -> dict[str, Codebook]:
    """`values` holds each item's distinct cells, if the coding `depends_on_values`."""
    book, found = codebook_of(schema.options), {}
    for item, own in values.items():
        if schema.key is not None:
            if item not in schema.key:
                raise InputError(f"{table.origin}: the key lacks the item {quoted(item)}.")
            found[item] = book.of_item(key=schema.key[item])
        elif depends_on_values(schema):
            marks = {x: n for x in own if (n := as_number(x)) is not None and not book.names(x)}
            apart = standing_apart(list(marks.values()))
            if codes := [value for value, number in marks.items() if number in apart]:
                doubt = doubt_about_codes(f"{table.origin}, item {quoted(item)}", codes)
                raise ask(table, schema.options, doubt)
            tops = [as_number(x) or 0 for x in own if book.of_text(x) == 1 and book.names(x)]
            tops += [1] if any(" / " in value for value in marks) else []  # They state their own.
            found[item] = book.of_item(full_mark=max([*marks.values(), *tops], default=1))
        else:
            found[item] = book
    return found


def note(schema: Schema, books: Mapping[str, Codebook]) -> str:
    options = schema.options
    right = [str(value) for value in options.right if value != MAX]
    wrong = list(map(str, options.wrong))
    if schema.key is not None:
        right, wrong = ["the key's option"], ["any other"]
    elif depends_on_values(schema):
        marks = sorted({book.full_mark or 0 for book in books.values()} - {0})
        right = [f"each item's highest mark ({listing(f'{x:g}' for x in marks)})"]
        wrong.append("lower marks")
    return (
        f"Counted as right: {listing(right) or 1}; as wrong: {listing(wrong) or 0}; as missing: "
        f"{listing(['empty cells', *options.missing])}."
    )
