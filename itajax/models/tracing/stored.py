"""The state of scores as a table with a row for each learner, in Parquet or in JSON."""

import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np
import pyarrow as pa

from itajax.errors import InputError
from itajax.models.tracing.core import TracingCore
from itajax.models.tracing.state import Learners, Pairs, State
from itajax.output import FilePath, atomic_file

_FORMAT = "itajax-tracing-state"
_VERSION = 1
_CARRIED = "carried."
_OF_PAIRS = ("n_attempts", "n_right", "position", "time", "odds")
_PAIRS_AT_ONCE = 2**19  # About 60 MB


def as_table(model: TracingCore, state: State) -> pa.Table:
    """The values for a learner's skills are lists. Arrays of more axes are flattened."""
    n_learners = len(state.ids)
    ends = state.pairs.learner.searchsorted(np.arange(n_learners + 1))
    columns = {"learner": state.ids}
    for name, values in state.learners._asdict().items():
        is_plain = values.ndim == 1
        columns[name] = pa.array(values) if is_plain else _lists(values, np.arange(n_learners + 1))
    # JSON has no infinity, which stands for a log without times.
    columns["time"] = pa.array(state.learners.time, mask=np.isinf(state.learners.time))
    names = pa.array([*model.skills, *state.new_skills], pa.string())
    columns["skills"] = pa.ListArray.from_arrays(ends, names.take(state.pairs.skill))
    columns |= {f"skills_{name}": _lists(getattr(state.pairs, name), ends) for name in _OF_PAIRS}
    return pa.table(columns | {_CARRIED + name: x for name, x in state.carried.items()})


def _lists(values: np.ndarray, ends: np.ndarray) -> pa.Array:
    return pa.ListArray.from_arrays(ends * int(np.prod(values.shape[1:])), values.ravel())


def from_table(model: TracingCore, table: pa.RecordBatch) -> State:
    def like(template: np.ndarray, name: str) -> np.ndarray:
        column = table[name].flatten() if pa.types.is_list(table[name].type) else table[name]
        if name == "time":
            column = column.cast(pa.float64()).fill_null(-np.inf)
        return np.array(column, template.dtype).reshape(template.shape)

    ids = table["learner"]
    empty = State.new(ids, len(model.population.nodes))
    learners = Learners._make(like(x, name) for name, x in empty.learners._asdict().items())
    encoded = table["skills"].flatten().cast(pa.string()).dictionary_encode()
    new: dict[str, int] = {}
    skill = model.vocabulary.number_skills(encoded.dictionary.to_pylist(), new)
    pairs = Pairs.new(np.zeros(len(encoded), np.int64), len(model.population.nodes))
    pairs = pairs._replace(
        learner=np.arange(len(ids)).repeat(np.asarray(table["skills"].value_lengths())),
        skill=skill[np.asarray(encoded.indices)].astype(np.int64),
        **{name: like(getattr(pairs, name), f"skills_{name}") for name in _OF_PAIRS},
    )
    names = [name for name in table.schema.names if name.startswith(_CARRIED)]
    carried = {name.removeprefix(_CARRIED): table[name].cast(pa.string()) for name in names}
    return State(ids, learners, Pairs.joined([pairs]), tuple(new), carried)


def _stamp(model: TracingCore) -> dict[str, object]:
    return {"format": _FORMAT, "version": _VERSION, "model": model.fingerprint}


def _check_stamp(model: TracingCore, stamp: object, origin: str) -> None:
    if not isinstance(stamp, dict) or stamp.get("format") != _FORMAT:
        raise InputError(
            f"{origin} holds no state of tracing scores. That is what `scores.save` or "
            "`itajax score --state` writes, and not the table of the scores."
        )
    if stamp.get("version") != _VERSION:
        raise InputError(f"{origin} has a later format than this itajax reads. Upgrade itajax.")
    if stamp.get("model") != model.fingerprint:
        raise InputError(
            f"{origin} comes from another model. After a new fit, score the whole log again."
        )


@contextmanager
def _reading(origin: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"Cannot read {origin}: {error.strerror or error}.") from None
    except pa.ArrowException, ValueError, KeyError, TypeError, AttributeError, RecursionError:
        raise InputError(f"{origin} is damaged, or holds no state of tracing scores.") from None


def to_json(model: TracingCore, state: State) -> str:
    return json.dumps(_stamp(model) | {"columns": as_table(model, state).to_pydict()})


def from_json(model: TracingCore, text: str | bytes) -> State:
    with _reading("The text"):
        stored = json.loads(text)
        _check_stamp(model, stored, "The text")
        return from_table(model, pa.record_batch(stored["columns"]))


def check_name(path: FilePath) -> None:
    if Path(path).suffix.lower() != ".parquet":
        raise InputError(f"The state of scores is saved as Parquet, so end {path} in .parquet.")


@contextmanager
def writing(model: TracingCore, path: FilePath) -> Iterator[Callable[[State], None]]:
    """Give a function that adds a state. All must have one type of IDs, and the same columns."""
    import pyarrow.parquet as pq

    check_name(path)
    writer = None

    def add(state: State) -> None:
        nonlocal writer
        table = as_table(model, state)
        if writer is None:
            schema = table.schema.with_metadata({"itajax": json.dumps(_stamp(model))})
            names = ["skills.list.element"]
            writer = open_files.enter_context(pq.ParquetWriter(file, schema, use_dictionary=names))
        writer.write_table(table)

    with atomic_file(path) as file, ExitStack() as open_files:
        yield add


def read(model: TracingCore, path: FilePath) -> Iterator[State]:
    """Yield at least one state."""
    import pyarrow.parquet as pq

    with _reading(str(path)), Path(path).expanduser().open("rb") as source:
        file = pq.ParquetFile(source, buffer_size=2**16, pre_buffer=False)
        stamp = (file.schema_arrow.metadata or {}).get(b"itajax", b"null")
        _check_stamp(model, json.loads(stamp), str(path))
        n_pairs = _most_values(file.metadata) // len(model.population.nodes)
        size = max(1, _PAIRS_AT_ONCE * file.metadata.num_rows // max(n_pairs, 1))
        for batch in file.iter_batches(size):
            yield from_table(model, batch)


def _most_values(metadata: "pa.parquet.FileMetaData") -> int:
    groups: Sequence = [metadata.row_group(k) for k in range(metadata.num_row_groups)]
    columns = range(metadata.num_columns)
    return sum(max(group.column(k).num_values for k in columns) for group in groups)
