"""Knowledge Space Theory in JAX."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from itajax import kernels as kernels
    from itajax.data.responses import Responses as Responses
    from itajax.derivation.agreement import ca as ca
    from itajax.derivation.agreement import ca_decomposition as ca_decomposition
    from itajax.derivation.classical import ita as ita
    from itajax.derivation.classical_result import ITAResult as ITAResult
    from itajax.derivation.tables import Tables as Tables
    from itajax.derivation.tables import contingency as contingency
    from itajax.errors import InputError as InputError
    from itajax.files.responses import read_responses as read_responses
    from itajax.structures.relation import SurmiseRelation as SurmiseRelation

# Names load on first use, so that `itajax --help` needs no JAX and arrays need no file readers.
_HOMES = {
    "ITAResult": "derivation.classical_result",
    "InputError": "errors",
    "Responses": "data.responses",
    "SurmiseRelation": "structures.relation",
    "Tables": "derivation.tables",
    "ca": "derivation.agreement",
    "ca_decomposition": "derivation.agreement",
    "contingency": "derivation.tables",
    "ita": "derivation.classical",
    "read_responses": "files.responses",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name == "kernels":
        return import_module("itajax.kernels")
    if name not in _HOMES:
        raise AttributeError(f"module 'itajax' has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"itajax.{_HOMES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return [*__all__, "kernels"]
