"""HTML pages that need no other file. Users' text is escaped wherever it appears."""

from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from itajax.display import counted, listing, number, printable


@cache
def _pages() -> Environment:
    pages = Environment(
        loader=PackageLoader("itajax.report", "."), autoescape=True, undefined=StrictUndefined
    )
    pages.filters.update(counted=counted, listing=listing, number=number, printable=printable)
    pages.filters["percent"] = "{:.0%}".format
    # Graphviz escapes the names in its SVG.
    pages.filters["svg"] = lambda picture: Markup(picture.to_svg())
    return pages


def render(page: str, **content: object) -> str:
    return _pages().get_template(page).render(**content)
