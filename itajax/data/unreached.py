"""Reading the wrong answers at the end of a row as items that were not reached."""

from dataclasses import replace
from functools import partial

import numpy as np

from itajax.data.cells import MISSING, RIGHT, WRONG, Batch
from itajax.data.options import Options
from itajax.data.sources import PendingBatch, Source
from itajax.errors import InputError, option

_NOTE = "A run of wrong answers at the end of a row is read as missing, but for its first."


def with_unreached(source: Source, options: Options) -> Source:
    if options.unreached != "missing":
        return source
    if source.is_log:
        raise InputError(
            f"{option('unreached')} needs a column for each item, in the test's order. In a log, "
            "leave out the rows of items that were not reached."
        )
    return replace(
        source,
        batches=lambda: (partial(_without_unreached, each) for each in source.batches()),
        notes=(*source.notes, _NOTE),
        on_device=None,
    )


def _without_unreached(pending: PendingBatch) -> Batch:
    """The first wrong answer after the last right one was probably tried."""
    batch = pending()
    has_right_ahead = np.logical_or.accumulate(batch.codes[:, ::-1] == RIGHT, axis=1)[:, ::-1]
    is_unreached = np.cumsum(~has_right_ahead & (batch.codes == WRONG), axis=1) > 1
    codes = np.where(is_unreached, np.uint8(MISSING), batch.codes)
    return replace(batch, codes=codes, complete=batch.complete and not is_unreached.any())
