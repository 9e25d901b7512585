"""From a table and the user's options to a source of answers, or to a question."""

from ast import literal_eval
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

from itajax.data import tabular
from itajax.data.cells import Batch
from itajax.data.options import Options, Purpose
from itajax.data.schema import shape
from itajax.data.schema.doubts import Doubt
from itajax.data.schema.questions import Call, Unclear, likeliest_options, question, written
from itajax.data.schema.roles import Schema
from itajax.data.sources import PendingBatch, Source
from itajax.data.tabular import Beginning, Tabular
from itajax.data.unreached import with_unreached
from itajax.data.wide import WideDecoder
from itajax.errors import on_command_line, shell_word
from itajax.runtime import progress


def table_source(table: Tabular, options: Options) -> Source:
    with asking(table, options):
        return with_unreached(asking_later(_decoded(table, options)[1], table, options), options)


@contextmanager
def asking(table: Tabular, options: Options) -> Iterator[None]:
    try:
        yield
    except Doubt as doubt:
        raise question_about(table, options, doubt) from None


def question_about(table: Tabular, options: Options, doubt: Doubt) -> Unclear:
    """Each call that the question offers is first tried on the table's beginning."""
    beginning = Beginning(table)
    offer = partial(_offer_of_tracing, beginning, table.call, options)
    with progress.muted():
        return question(doubt, options, partial(_tried, beginning), table.call, offer)


def _offer_of_tracing(table: Tabular, call: Call, options: Options) -> str:
    from itajax.data.practice.decoding import tried

    for_tracing = replace(options, purpose=Purpose(is_tracing=True))
    if (settled := likeliest_options(for_tracing, partial(tried, table, None))) is None:
        return ""
    function, first, own = call
    is_file = function == "read_responses"
    command = f"itajax trace {shell_word(literal_eval(first))} --out tracing" if is_file else ""
    line = written(("read_attempts" if is_file else "Attempts", first, own), settled, command)
    how = "" if on_command_line.get() else ", for fit_tracing"
    return f"If the learners practise, and every attempt is to count{how}:\n{line}"


def asking_later(source: Source, table: Tabular, options: Options) -> Source:
    """Let the rows that stream raise a question too."""

    def decode(pending: PendingBatch) -> Batch:
        with asking(table, options):
            return pending()

    return replace(source, batches=lambda: (partial(decode, x) for x in source.batches()))


def _tried(table: Tabular, options: Options) -> Schema:
    """Read all rows, and check that the items suit their purpose."""
    schema, source = _decoded(table, options)
    if options.purpose.check_items:
        options.purpose.check_items(source.items)
    for decode in () if source.is_log else source.batches():
        decode()
    return schema


def _decoded(table: Tabular, options: Options) -> tuple[Schema, Source]:
    table = tabular.turned(table) if options.turned else table
    schema = shape.schema_of(table, options)
    if not schema.is_log:
        return schema, WideDecoder(table, schema).source()
    from itajax.data.long import LongDecoder

    return schema, LongDecoder(table, schema).source()
