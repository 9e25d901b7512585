"""From a table and the user's options to a source of answers."""

from dataclasses import replace

from itajax.data import tabular
from itajax.data.options import Options
from itajax.data.schema.questions import schema_of
from itajax.data.sources import Source
from itajax.data.tabular import Tabular
from itajax.data.wide import WideDecoder


def table_source(table: Tabular, options: Options, drops_blank_rows: bool = True) -> Source:
    table = tabular.turned(table) if options.turned else table
    schema = schema_of(table, options)
    if schema.one("items") is None:
        source = WideDecoder(table, schema, drops_blank_rows).source()
    else:
        from itajax.data.long import LongDecoder

        source = replace(LongDecoder(table, schema).source(), is_log=True)
    return replace(source, weight_kind=options.weight_kind)
