"""The report: one HTML page with its pictures inline."""

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from itajax.display import counted, listing, number, printable
from itajax.report import plots


def render(**content: object) -> str:
    pages = Environment(
        loader=PackageLoader("itajax.report", "."), autoescape=True, undefined=StrictUndefined
    )
    pages.filters.update(counted=counted, listing=listing, number=number, printable=printable)
    # Graphviz and matplotlib escape the names in their SVG.
    pages.filters["svg"] = lambda picture: Markup(picture.to_svg())
    return pages.get_template("page.html").render(plots=plots, **content)
