"""Classical item tree analysis: van Leeuwe's (1974) five steps, for all levels at once."""

from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import replace

import numpy as np

from itajax.data.packed import PackedRows
from itajax.data.patterns import Patterns
from itajax.data.responses import Data, Responses, as_responses
from itajax.data.tables import (
    Tables,
    check_evidence,
    check_size,
    count,
    total,
)
from itajax.derivation import by_distance
from itajax.derivation.agreement import Agreement
from itajax.derivation.classical_result import ITAResult
from itajax.derivation.levels import Levels
from itajax.derivation.sweep import Sweep, check_share
from itajax.derivation.trivial import TrivialPatterns, count_trivial
from itajax.errors import InputError, option
from itajax.runtime.spool import Spool


def ita(
    data: Data,
    min_consistent: float | None = None,
    *,
    level: float | None = None,
    select: str = "ca",
    min_overlap: float | None = None,
) -> ITAResult:
    """Find which items are prerequisites of which.

    At tolerance level L, item i is a prerequisite of j if at most L respondents solved j but not
    i. Of the levels whose relation is transitive, the one with the largest CA is chosen; of tied
    ones, the lowest.

    Args:
        data: A `Responses`, an array or a frame.
        min_consistent: Consider only levels at which at least this share of the respondents, in
            (0, 1], contradict no pair.
        level: Take this level, which must be transitive, in place of the best one.
        select: "distance" chooses, in place of the largest CA, the least fit plus complexity (see
            `KnowledgeStructure.distances`) among the levels whose states can be listed.
        min_overlap: See `Tables.evidence`.
    """
    _check_arguments(data, min_consistent, level)
    if select not in ("ca", "distance"):
        raise InputError(f"{option('select')} must be ca or distance, not {select!r}.")
    responses = as_responses(data)
    with closing(Spool[PackedRows]()) as spool:
        tables, trivial, all_right = _count(responses, spool)
        check_evidence(tables, min_overlap)
        levels = Levels.of(tables, min_overlap)

        def contradicting(levels: Levels) -> np.ndarray:
            return responses.total(levels.contradicting(spool.replay("Checking each respondent")))

        sweep = Sweep(tables, Agreement.of(tables, min_overlap), levels, contradicting(levels))
        rest = _without(trivial, sweep, contradicting, min_consistent, min_overlap)
    measures = {} if select == "ca" else by_distance.measure_levels(sweep, Patterns.of(responses))
    if level is not None:
        chosen = levels.find(level)
    elif measures:
        chosen = by_distance.choose(sweep, measures, min_consistent)
    else:
        chosen = sweep.choose(min_consistent)
    all_wrong = max(trivial.n - all_right, 0)
    return ITAResult(
        tables=tables,
        trivial=TrivialPatterns.of(
            all_wrong, all_right, sweep, rest, chosen, min_consistent, min_overlap
        ),
        _sweep=sweep,
        _chosen=chosen,
        _distances=measures,
        _chosen_by_user=level is not None,
        _min_consistent=min_consistent,
        _min_overlap=min_overlap,
        _columns=responses.columns,
    )


def _check_arguments(data: Data, min_consistent: float | None, level: float | None) -> None:
    if isinstance(data, Tables):
        raise InputError("ita needs the answers themselves: tables do not tell who is consistent.")
    check_share(min_consistent)
    if level is not None and min_consistent is not None:
        raise InputError(f"Pass {option('level')} or {option('min_consistent')}, not both.")


def _count(responses: Responses, spool: Spool[PackedRows]) -> tuple[Tables, Tables, float]:
    """Read the answers once: give their tables, those of the trivial rows, and the all-right."""
    items = check_size(responses.items)
    trivial = total([], items)
    all_right: float = 0

    def count_batch(rows: PackedRows) -> tuple[PackedRows, Tables, tuple[Tables, float]]:
        tables = count(rows, items)
        rows = PackedRows(np.asarray(rows.right), np.asarray(rows.answered), rows.weights)
        return rows, tables, count_trivial(rows, items)

    def parts() -> Iterator[Tables]:
        nonlocal trivial, all_right
        for rows, tables, (more_trivial, more_right) in responses.map_packed(count_batch):
            spool.append(rows)
            trivial, all_right = trivial + more_trivial, all_right + more_right
            yield tables

    tables = total(parts(), items)
    tables = replace(responses.total(tables), weighting=responses.weighting)
    return tables, responses.total(trivial), responses.total(all_right)


def _without(
    trivial: Tables,
    sweep: Sweep,
    contradicting: Callable[[Levels], np.ndarray],
    min_consistent: float | None,
    min_overlap: float | None,
) -> Sweep | None:
    """Repeat the analysis without the trivial rows, if there are others."""
    if not trivial.n_rows:
        return sweep
    tables = sweep.tables.without(trivial)
    if not tables.n_rows or not tables.n > 0:
        return None
    rest = replace(sweep, tables=tables, agreement=Agreement.of(tables, min_overlap))
    if sweep.tables.complete:
        return rest  # c is unchanged, and with it the levels and who contradicts them.
    levels = Levels.of(tables, min_overlap)
    if min_consistent is None:  # Nothing will ask who is consistent: spare the pass.
        return replace(rest, levels=levels, contradicting=np.zeros(len(levels.values)))
    return replace(rest, levels=levels, contradicting=contradicting(levels))
