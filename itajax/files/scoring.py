"""Scoring a folder of Parquet parts, so that an interrupted run can go on where it stopped."""

import hashlib
import json
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from itajax.data.cells import Codebook
from itajax.data.responses import Responses
from itajax.data.roles import Roles, long_item_column
from itajax.data.weights import COUNTS
from itajax.errors import InputError
from itajax.files.parts import PartsFolder, parts_in
from itajax.files.responses import responses_from
from itajax.files.writing import NOTE, write_scores
from itajax.models.model import Model
from itajax.models.scoring.scores import ScoreTotals
from itajax.output import FilePath
from itajax.runtime import hosts, progress
from itajax.runtime.devices import chosen_precision


def score_parts(
    model: Model,
    answers: FilePath,
    out: FilePath,
    *,
    missing: object = (),
    skip_unknown: bool = False,
    **columns: Any,
) -> ScoreTotals:
    """Score each Parquet file in the folder `answers` into its namesake in the folder `out`.

    A part is skipped if its scores are there already, from the same model, input and options. In a
    job of several processes each takes its share. `skip_unknown` is as `model.score` takes it, and
    the other options as `read_responses` does.
    """
    answers, out = Path(answers).expanduser(), Path(out).expanduser()
    if out.resolve().is_relative_to(answers.resolve()) or out.is_file():
        raise InputError(f"The scores of a folder need a folder of their own, which {out} is not.")
    parts, folder, roles = parts_in(answers), PartsFolder(answers), Roles(**columns)
    if long_item_column(folder.head(), roles, Codebook(missing)) is not None:
        raise InputError("Scoring by parts needs parts with a row for each respondent.")
    whole = responses_from(folder, roles, missing)
    targets = {part: out / part.relative_to(answers) for part in parts}
    if strays := sorted(set(out.rglob("*.parquet")) - set(targets.values())):
        raise InputError(f"{strays[0]} belongs to no part of {answers}. Use an empty folder.")
    own, weighting = parts[hosts.own_share()], whole.weighting
    # The parts are summed under their weights as given, and the total is scaled.
    roles = replace(roles, weight_kind=weighting.kind and COUNTS)
    nobody = Responses(np.empty((0, len(whole.items))), whole.items)
    totals = ScoreTotals.of(model.score(nobody, skip_unknown=skip_unknown))
    setting = repr(
        (model.to_json(), roles, missing, chosen_precision(), whole.id_name, whole.items)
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
                data = responses_from(folder.only(part), roles, missing)
                totals += write_scores(model, data, targets[part], False, stamp, skip_unknown)
        progress.report("Scoring", (done + 1) / len(own))
    sums = {name: whole.total(weighting.scale * values) for name, values in totals.sums.items()}
    about = totals.about._replace(weighting=weighting)
    return ScoreTotals(about, whole.total(totals.n_rows), {k: np.array(x) for k, x in sums.items()})


def _note(path: Path) -> dict[str, Any] | None:
    if not path.exists():
        return None
    try:
        return json.loads(pq.read_metadata(path).metadata[NOTE.encode()])
    except (pa.ArrowException, KeyError, TypeError):
        raise InputError(
            f"{path} is in the way, and holds no scores of a part. Use an empty folder."
        ) from None
