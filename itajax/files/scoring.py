"""Scoring a folder of Parquet parts, so that an interrupted run can go on where it stopped."""

import hashlib
import json
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from itajax.data.cells import Codebook
from itajax.data.items import best_names
from itajax.data.roles import Roles, long_item_column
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
    model: Model, answers: FilePath, out: FilePath, *, missing: object = (), **columns: Any
) -> ScoreTotals:
    """Score each Parquet file in the folder `answers` into its namesake in the folder `out`.

    A part is skipped if its scores are there already, from the same model, input and options. In a
    job of several processes each takes its share. `missing`, and `items`, `ids` and `ignore`, are
    as `read_responses` takes them.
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
    own, items = parts[hosts.own_share()], best_names(model.items, whole.items)
    sums = np.zeros(3 + 2 * len(items))
    setting = repr((model.to_json(), roles, missing, chosen_precision(), whole.id_name, items))
    for done, part in enumerate(own):
        status = part.stat()
        stamp = hashlib.sha256(
            f"{setting} {status.st_size} {status.st_mtime_ns}".encode()
        ).hexdigest()
        note = _note(targets[part])
        if note is not None and note["stamp"] == stamp:
            sums += note["totals"]
        else:
            targets[part].parent.mkdir(parents=True, exist_ok=True)
            with progress.muted():
                data = responses_from(folder.only(part), roles, missing)
                sums += write_scores(model, data, targets[part], stamp=stamp).as_numbers()
        progress.report("Scoring", (done + 1) / len(own))
    return ScoreTotals.of_numbers(items, hosts.total(sums) if hosts.is_one_of_several() else sums)


def _note(path: Path) -> dict[str, Any] | None:
    if not path.exists():
        return None
    try:
        return json.loads(pq.read_metadata(path).metadata[NOTE.encode()])
    except (pa.ArrowException, KeyError, TypeError):
        raise InputError(
            f"{path} is in the way, and holds no scores of a part. Use an empty folder."
        ) from None
