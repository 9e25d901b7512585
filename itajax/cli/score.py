"""`itajax score`, `itajax simulate` and `itajax plan-test`"""

from pathlib import Path
from typing import Annotated, Any

import typer

from itajax.cli import options, trace
from itajax.cli.console import Findings, command, show
from itajax.cli.reading import Reader, reads_either
from itajax.display import counted
from itajax.errors import InputError, option, whole_number

Table = Annotated[Path, typer.Option(metavar="FILE", help="The .csv or .parquet file to write.")]


@reads_either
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
    start: Annotated[
        Path | None, typer.Option(metavar="FILE", help="For tracing: go on from this state.")
    ] = None,
    state: Annotated[
        Path | None, typer.Option(metavar="FILE", help="For tracing: write the state, as .parquet.")
    ] = None,
    predictions: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="For tracing: write the prediction of each attempt."),
    ] = None,
    relation: trace.Relation = None,
    prerequisite_column: options.PrerequisiteColumn = None,
    threshold: trace.Threshold = None,
    now: Annotated[
        str | None, typer.Option(metavar="TIME", help="For tracing: forget up to this time.")
    ] = None,
    every_skill: Annotated[
        bool | None, typer.Option("--every-skill", help="For tracing: list unpractised skills too.")
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Infer each learner's state, and what they can learn next."""
    from itajax.files.models import load_model
    from itajax.files.scoring import score_parts
    from itajax.files.writing import write_scores
    from itajax.models.tracing.model import TracingModel
    from itajax.runtime import hosts

    if not answers.is_dir():
        read.check_outputs(out)
    loaded = load_model(model)
    given = trace.TracingOptions(
        start, state, predictions, relation, prerequisite_column, threshold, now, every_skill
    )
    if isinstance(loaded, TracingModel):
        if skip_unknown:
            raise InputError("A tracing model takes new items as they come: drop --skip-unknown.")
        return show(trace.score_log(read, answers, loaded, out, columns, given), as_json)
    if unusable := [name for name, value in given._asdict().items() if value not in (None, [])]:
        raise InputError(f"Only a tracing model takes {option(unusable[0])}.")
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

        from itajax.files.models import load_static_model
        from itajax.files.writing import TableWriter

        writer, answers = (
            TableWriter(out),
            load_static_model(model).simulate(whole_number("n", n, 1), seed),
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
        from itajax.files.models import load_static_model

        rules: Any = {"accuracy": accuracy, "max_items": max_items, "exclude": exclude or []}
        show(load_static_model(model).simulate_tests(n, seed=seed, **rules), as_json)
