from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from itajax import InputError
from itajax.output import (
    all_or_none,
    atomic_file,
    csv_text,
    quote_formula,
    unquote_formula,
    write_text,
)


def test_a_failed_write_keeps_the_old_file(tmp_path):
    (tmp_path / "out").write_text("old")
    with pytest.raises(KeyboardInterrupt), atomic_file(tmp_path / "out") as file:
        file.write(b"half")
        raise KeyboardInterrupt
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"out": "old"}


def test_a_private_file_stays_private(tmp_path):
    (tmp_path / "out").touch(0o600)
    with atomic_file(tmp_path / "out") as file:
        file.write(b"new")
    assert (tmp_path / "out").stat().st_mode & 0o777 == 0o600


@given(st.text("'=+-@a1 ", max_size=4))
def test_quoted_formulas_are_inert_and_come_back(text):
    assert not quote_formula(text).startswith(tuple("=+-@"))
    assert unquote_formula(quote_formula(text)) == text


def test_several_files_appear_together_or_not_at_all(tmp_path):
    (tmp_path / "old").write_text("old")
    with pytest.raises(InputError, match=r"Cannot write .*full: File too large"), all_or_none():
        write_text("new", tmp_path / "old")
        with atomic_file(tmp_path / "full"):
            raise OSError(27, "File too large")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_negative_numbers_beside_text_stay_numbers():
    text = csv_text(["item", "gain"], [["-a", -1.5], [-3, -2e-9]], has_text=True)
    assert text == "item,gain\n'-a,-1.5\n-3,-2e-09\n"


@pytest.mark.parametrize("locked", ["small", "large", "new"])
def test_a_file_that_cannot_be_replaced_leaves_all_as_they_were(locked, tmp_path, monkeypatch):
    before = {"small": "old", "large": "old" * 100}
    for name, text in before.items():
        (tmp_path / name).write_text(text)
    replace = Path.replace

    def replace_unless_open(path, target):
        if target.name == locked:
            raise PermissionError(13, "Permission denied")
        return replace(path, target)

    monkeypatch.setattr(Path, "replace", replace_unless_open)
    with pytest.raises(InputError, match=f"Cannot replace .*{locked}"), all_or_none():
        for name in ("large", "new", "small"):
            write_text("new", tmp_path / name)
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == before
