"""`itajax score`, `itajax simulate` and `itajax plan-test`"""

from pathlib import Path
from typing import Annotated, Any

import typer

from itajax.cli import options
from itajax.cli.console import Findings, command, show
from itajax.cli.reading import Reader, reads_answers
from itajax.display import counted
from itajax.errors import InputError, whole_number

Table = Annotated[Path, typer.Option(metavar="FILE", help="The .csv or .parquet file to write.")]


@reads_answers
def score(
    read: Reader,
    answers: options.Answers,
    model: options.ModelFile,
    out: Annotated[
        Path, typer.Option(metavar="PATH", help="A .csv or .parquet file; for a folder, a folder.")
    ],
    skip_unknown: Annotated[
        bool, typer.Option("--skip-unknown", help="Leave out items that the model lacks.")
    ] = False,
    columns: options.Columns = None,
    as_json: options.Json = False,
) -> None:
    """Infer each learner's state, and what they can learn next."""
    from itajax.files.models import load_model
    from itajax.files.scoring import score_parts
    from itajax.files.writing import write_scores
    from itajax.runtime import hosts

    if not answers.is_dir():
        read.check_outputs(out)
    loaded = load_model(model)
    data = read(answers, loaded.scorer.purpose(skip_unknown))
    if answers.is_dir() and not data.is_log:
        totals = score_parts(
            loaded,
            answers,
            out,
            skip_unknown=skip_unknown,
            columns=columns,
            **read.options,
        )
    elif hosts.is_one_of_several():
        raise InputError("Several processes share a folder of Parquet parts, not one file.")
    else:
        read.check_outputs(out)
        totals = write_scores(loaded, data, out, None, skip_unknown, columns)
    text = "\n".join([*data.columns.lines(), totals.summary()])
    show(Findings(text, totals.to_dict() | data.columns._asdict()), as_json)


def simulate(
    model: options.ModelFile,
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


def plan_test(
    model: options.ModelFile,
    accuracy: Annotated[
        float, typer.Option(metavar="SHARE", help="The share of right diagnoses to aim at.")
    ] = 0.95,
    max_items: Annotated[int, typer.Option(metavar="N", help="The most questions.")] = 30,
    exclude: Annotated[
        list[str] | None, typer.Option(metavar="ITEM", help="Do not ask this. Repeatable.")
    ] = None,
    n: Annotated[int, typer.Option("--n", "-n", metavar="N", help="How many learners.")] = 1000,
    seed: options.Seed = 0,
    as_json: options.Json = False,
) -> None:
    """Simulate adaptive tests, to see how many questions an accuracy needs."""
    with command():
        from itajax.files.models import load_model

        rules: Any = {"accuracy": accuracy, "max_items": max_items, "exclude": exclude or []}
        show(load_model(model).simulate_tests(n, seed=seed, **rules), as_json)
