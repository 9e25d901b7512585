"""Scoring a folder of Parquet parts, so that an interrupted run can go on where it stopped."""

import hashlib
import json
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from itajax.data.decoding import asking, asking_later
from itajax.data.items import as_names
from itajax.data.responses import Responses
from itajax.data.schema.shape import schema_of
from itajax.data.weights import COUNTS
from itajax.data.wide import WideDecoder
from itajax.errors import InputError
from itajax.files.opening import opened
from itajax.files.parts import PartsFolder
from itajax.files.writing import NOTE, write_scores
from itajax.models.model import Model
from itajax.models.scoring.totals import ScoreTotals
from itajax.output import FilePath, check_not_inputs
from itajax.runtime import progress
from itajax.runtime.devices import chosen_precision


def score_parts(
    model: Model,
    answers: FilePath,
    out: FilePath,
    *,
    skip_unknown: bool = False,
    columns: Any = None,
    **reading: Any,
) -> ScoreTotals:
    """Score each Parquet file in the folder `answers` into its namesake in the folder `out`.

    A part is skipped if its scores are there already, from the same model, input and options. In a
    job of several processes each takes its share. `skip_unknown` is as `model.score` takes it,
    `columns` as `Scores.to_arrow` does, and the other options as `read_responses` does.
    """
    answers, out = Path(answers).expanduser(), Path(out).expanduser()
    if out.resolve().is_relative_to(answers.resolve()) or out.is_file():
        raise InputError(f"The scores of a folder need a folder of their own, which {out} is not.")
    folder, options = opened(answers, reading | {"purpose": model.scorer.purpose(skip_unknown)})
    if not isinstance(folder, PartsFolder):
        raise InputError(f"{answers} is no folder of parts with a column for each item.")
    with asking(folder, options):
        if options.turned or (schema := schema_of(folder, options)).is_log:
            raise InputError("Scoring by parts needs parts with a row for each respondent.")
        decoder = WideDecoder(folder, schema)
    source = asking_later(decoder.source(), folder, options)
    columns = as_names(columns)
    whole, parts = Responses.from_source(source), folder.parts
    targets = {part: _namesake(out / part.relative_to(answers)) for part in parts}
    if strays := sorted(set(out.rglob("*.parquet")) - set(targets.values())):
        raise InputError(f"{strays[0]} belongs to no part of {answers}. Use an empty folder.")
    check_not_inputs(targets.values(), whole.files)
    own, weighting = folder.own, whole.weighting
    # The parts are summed under their weights as given, and the total is scaled.
    as_given = weighting._replace(kind=weighting.kind and COUNTS, scale=1)
    nobody = Responses(np.empty((0, len(whole.items))), whole.items)
    totals = model.score(nobody, skip_unknown=skip_unknown).totals()
    setting = repr(
        (
            model.to_json(),
            options,
            columns,
            source.notes,
            chosen_precision(),
            whole.id_name,
            whole.items,
        )
    )
    for done, part in enumerate(own):
        status = part.stat()
        stamp = hashlib.sha256(
            f"{setting} {status.st_size} {status.st_mtime_ns}".encode()
        ).hexdigest()
        note = _note(targets[part])
        if note is not None and note["stamp"] == stamp:
            totals += replace(totals, n_rows=note["n_rows"], sums=note["sums"])
        else:
            targets[part].parent.mkdir(parents=True, exist_ok=True)
            with progress.muted():
                own_source = asking_later(decoder.source(folder.only(part)), folder, options)
                data = Responses.from_source(replace(own_source, weighting=as_given))
                totals += write_scores(model, data, targets[part], stamp, skip_unknown, columns)
        progress.report("Scoring", (done + 1) / len(own))
    sums = {name: whole.total(weighting.scale * values) for name, values in totals.sums.items()}
    about = totals.about._replace(weighting=weighting)
    return ScoreTotals(about, whole.total(totals.n_rows), {k: np.array(x) for k, x in sums.items()})


def _namesake(path: Path) -> Path:
    return path if path.suffix.lower() == ".parquet" else path.with_name(f"{path.name}.parquet")


def _note(path: Path) -> dict[str, Any] | None:
    if not path.exists():
        return None
    try:
        return json.loads(pq.read_metadata(path).metadata[NOTE.encode()])
    except pa.ArrowException, KeyError, TypeError:
        raise InputError(
            f"{path} is in the way, and holds no scores of a part. Use an empty folder."
        ) from None
