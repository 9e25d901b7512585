"""Writing users' files: never half written, and with their text kept as text."""

import csv
import io
import os
import re
import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from numbers import Real
from pathlib import Path
from typing import Any, BinaryIO

from itajax.errors import InputError

FilePath = str | os.PathLike[str]

# What a spreadsheet would run as a formula, also behind apostrophes so that quoting can be undone.
FORMULA = r"^('*[=+\-@\t\r])"
UNNAMED = "item_"


# Complete scratch files that wait for others, and the names that they will take
_waiting: ContextVar[dict[Path, Path] | None] = ContextVar("waiting", default=None)


@contextmanager
def all_or_none() -> Iterator[dict[Path, Path]]:
    """Let the files that this block writes take their names only once all are complete."""
    if (outer := _waiting.get()) is not None:
        yield outer
        return
    token = _waiting.set(waiting := dict[Path, Path]())
    try:
        yield waiting
        _replace_all(waiting)
    finally:
        _waiting.reset(token)
        for scratch in waiting:
            scratch.unlink(missing_ok=True)


def _replace_all(targets: dict[Path, Path]) -> None:
    """If one file cannot be replaced, as when a spreadsheet has it open, put the others back."""
    # The last needs no copy to go back to, so that is the largest.
    by_size = sorted(targets, key=lambda x: targets[x].stat().st_size if targets[x].exists() else 0)
    copies = {targets[x]: x.with_suffix(".old") for x in by_size[:-1] if targets[x].exists()}
    replaced: list[Path] = []
    try:
        for target, copy in copies.items():
            shutil.copy2(target, copy)
        for scratch in by_size:
            target = targets[scratch]
            scratch.replace(target)
            replaced.append(target)
    except OSError as error:
        raise InputError(
            f"Cannot replace {target}: {error.strerror or error}. If another program has it open, "
            "close it there. No file was changed."
        ) from None
    finally:
        for changed in replaced if len(replaced) < len(targets) else ():
            if changed in copies:
                copies[changed].replace(changed)
            else:
                changed.unlink()
        for copy in copies.values():
            copy.unlink(missing_ok=True)


def is_parquet_part(path: Path) -> bool:
    if path.suffix.lower() in (".parquet", ".parq", ".pq"):
        return True
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(4) == b"PAR1"


def check_not_inputs(outputs: Iterable[FilePath], inputs: Iterable[FilePath]) -> None:
    """Refuse to replace an input under any of its names, or a part in a folder that is one."""
    existing = [path for name in inputs if (path := Path(name).expanduser()).exists()]
    for output in (Path(name).expanduser() for name in outputs):
        # A new Parquet file in a folder of parts would become one of them.
        is_part = any(map(Path.is_dir, existing)) and is_parquet_part(output)
        places = [output, *(output.resolve().parents if is_part else ())]
        if any(place.exists() and place.samefile(path) for place in places for path in existing):
            raise InputError(f"Writing {output} would replace or change an input. Name another.")


def in_folder(folder: FilePath, names: Iterable[str], inputs: Iterable[FilePath]) -> list[Path]:
    """Make a folder, and give the paths of these outputs in it."""
    paths = [Path(folder).expanduser() / name for name in names]
    check_not_inputs(paths, inputs)
    try:
        Path(folder).expanduser().mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"Cannot make the folder {folder}: {error.strerror}.") from None
    return paths


@contextmanager
def atomic_file(path: FilePath) -> Iterator[BinaryIO]:
    """Open a scratch file that takes the name `path` only once it is complete."""
    target = Path(path).expanduser().resolve()
    scratch = target.with_name(f".{target.name[:100]}.{os.urandom(4).hex()}.partial")
    if target.exists() and not target.is_file():
        raise InputError(f"Cannot write {path}: it is not an ordinary file.")
    try:
        with all_or_none() as waiting, scratch.open("xb") as file:
            waiting[scratch] = target
            if target.exists():
                shutil.copymode(target, scratch)
            yield file
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}.") from None


def write_text(text: str, path: FilePath | None) -> str:
    """Return `text`, after writing it as UTF-8 if there is a path."""
    if path is not None:
        with atomic_file(path) as file:
            file.write(text.encode())
    return text


def quote_formula(text: str) -> str:
    return re.sub(FORMULA, r"'\1", text)


def unquote_formula(text: str) -> str:
    return text[1:] if text.startswith("'") and re.match(FORMULA, text) else text


def csv_text(
    header: Sequence[object], rows: Iterable[Iterable[object]], has_text: bool = False
) -> str:
    """Format a table under a header of users' names. Its cells are numbers, unless `has_text`."""
    text = io.StringIO()
    # A header of just 0 and 1 would be read back as a row.
    prefix = UNNAMED * (tuple(header) in ((0,), (0, 1)))
    for row in [[f"{prefix}{name}" for name in header], *(rows if has_text else ())]:
        cells = [str(x) if isinstance(x, Real) else quote_formula(str(x)) for x in row]
        # Spreadsheets of some regions also split at these, and would find a formula behind them.
        splits = any(re.search(r"[;\t\r|]", cell) for cell in cells)
        quoting: Any = csv.QUOTE_ALL if splits else csv.QUOTE_MINIMAL
        csv.writer(text, lineterminator="\n", quoting=quoting).writerow(cells)
    csv.writer(text, lineterminator="\n").writerows(() if has_text else rows)
    return text.getvalue()
