"""Pictures that show in a notebook, and save as SVG, PNG or PDF."""

from collections.abc import Callable
from pathlib import Path

from itajax.errors import InputError
from itajax.output import FilePath, atomic_file

INK, ACCENT, SECOND, MUTED = "#22303c", "#1f6fb2", "#d9822b", "#9aa7b1"


class Picture:
    def __init__(self, render: Callable[[str], bytes]) -> None:
        self._render = render

    def to_svg(self) -> str:
        svg = self._render("svg").decode()
        return svg[svg.index("<svg") :]

    def _repr_svg_(self) -> str:
        return self.to_svg()

    def save(self, path: FilePath) -> None:
        content = self._render(kind_of(path))
        with atomic_file(path) as file:
            file.write(content)


def kind_of(path: FilePath) -> str:
    if (kind := Path(path).suffix.lower()[1:]) not in ("svg", "png", "pdf"):
        raise InputError(f"Cannot tell how to write {path}: end its name in .svg, .png or .pdf.")
    return kind
