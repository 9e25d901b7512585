"""`itajax score` and `itajax simulate`"""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

import typer

from itajax.cli import options
from itajax.cli.console import Findings, command, show
from itajax.display import counted
from itajax.errors import whole_number

ModelFile = Annotated[
    Path, typer.Argument(metavar="MODEL", help="A model file from `itajax fit --out`.")
]
Table = Annotated[Path, typer.Option(metavar="FILE", help="The .csv or .parquet file to write.")]


def score(
    answers: options.Answers,
    model: ModelFile,
    out: Table,
    as_json: options.Json = False,
    items: options.Items = None,
    ignore: options.Ignore = None,
    ids: options.Ids = None,
    missing: options.Missing = None,
) -> None:
    """Infer each learner's state, and what they can learn next."""
    with command():
        options.check_outputs([out], [answers, model])
        from itajax.files.models import load_model
        from itajax.files.writing import TableWriter
        from itajax.models.scores import ScoreTotals

        writer, totals = TableWriter(out), list[ScoreTotals]()
        data = options.read_answers(answers, items, ignore, ids, None, missing)
        batches = load_model(model).map_scores(
            lambda scores, _: (ScoreTotals.of(scores), writer.encode(scores.to_arrow())), data
        )

        def tables() -> Iterator[Any]:
            for more, table in batches:
                totals[:] = [sum(totals, more)]
                yield table

        writer.write(tables())
        text = "\n".join([*data.columns.lines(), totals[0].summary()])
        show(Findings(text, totals[0].to_dict() | data.columns._asdict()), as_json)


def simulate(
    model: ModelFile,
    out: Table,
    n: Annotated[int, typer.Option("--n", "-n", metavar="N", help="How many learners.")] = 1000,
    seed: options.Seed = 0,
    as_json: options.Json = False,
) -> None:
    """Draw made-up learners' answers from a model."""
    with command():
        options.check_outputs([out], [model])
        import numpy as np
        import pyarrow as pa

        from itajax.files.models import load_model
        from itajax.files.writing import TableWriter

        writer, answers = (
            TableWriter(out),
            load_model(model).simulate(whole_number("n", n, 1), seed),
        )
        names = list(map(str, answers.items))

        def encode(batch: Any) -> Any:
            return writer.encode(
                pa.table(list(np.ascontiguousarray(batch.codes.T, np.int8)), names)
            )

        writer.write(answers.map(encode))
        text = f"Wrote the answers of {counted(n, 'simulated learner')} to {out}."
        show(Findings(text, {"n_learners": n, "items": answers.items, "seed": seed}), as_json)
