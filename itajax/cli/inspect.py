"""`itajax inspect`"""

from itajax.cli import options
from itajax.cli.console import Findings, show
from itajax.cli.reading import Reader, reads_table
from itajax.display import paragraph, text_table

_ROLES = {
    "item": "item",
    "empty": "no item if it stays empty",
    "id": "respondent (--ids)",
    "weight": "weight (--weights)",
    "label": "label",
    "text": "label",
    "ignored": "ignored",
    "items": "item's name (--item-column)",
    "answers": "answer (--answer-column)",
    "override": "corrects its item (--override)",
    "full marks": "full marks (--full-marks-column)",
    "order": "order of attempts (--order)",
}
_HOW = (
    "To change this, choose columns with --items and --ignore, which take the wildcards * and ?; "
    "say what counts with --right, --wrong, --missing, --full-marks or --key; "
    "or see itajax inspect --help."
)
_ROWS_SHOWN, _WIDEST = 4, 14


@reads_table
def inspect(read: Reader, answers: options.Answers, as_json: options.Json = False) -> None:
    """Show how each column of a table would be read."""
    from itajax.data import tabular
    from itajax.data.arrow import as_text
    from itajax.data.schema.doubts import Doubt
    from itajax.data.schema.roles import Schema
    from itajax.data.schema.shape import schema_of
    from itajax.files.opening import opened

    table, given = opened(answers, read.options)
    shown, question = tabular.turned(table) if given.turned else table, None
    try:
        schema: Schema | None = schema_of(shown, given)
    except Doubt as doubt:
        from itajax.data.decoding import question_about

        unclear = question_about(table, given, doubt)
        schema, question = unclear.schema, str(unclear)
    head = (tabular.turned(table) if schema and schema.options.turned else table).head()
    columns = [
        {
            "column": name,
            "role": _ROLES[schema.roles[index]] if schema else "unclear",
            "first": as_text(head.column(index)[:_ROWS_SHOWN]).to_pylist(),
        }
        for index, name in enumerate(head.schema.names)
    ]
    n_rows = min(len(head), _ROWS_SHOWN)
    rows = [[x["column"], x["role"], *(cell[:_WIDEST] for cell in x["first"])] for x in columns]
    header = ["column", "likeliest reading" if question else "read as"]
    listed = text_table([[*header, *(f"row {k + 1}" for k in range(n_rows))], *rows], len(rows))
    text = "\n\n".join([*map(paragraph, shown.notes), listed, question or paragraph(_HOW)])
    show(Findings(text, {"columns": columns, "notes": shown.notes, "question": question}), as_json)
