"""Knowledge Space Theory in JAX."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from itajax import kernels as kernels
    from itajax.analysis.result import Analysis as Analysis
    from itajax.analysis.workflow import analyze as analyze
    from itajax.data.responses import Responses as Responses
    from itajax.derivation.agreement import ca as ca
    from itajax.derivation.agreement import ca_decomposition as ca_decomposition
    from itajax.derivation.classical import ita as ita
    from itajax.derivation.classical_result import ITAResult as ITAResult
    from itajax.derivation.diff import diff as diff
    from itajax.derivation.diff import diff_error as diff_error
    from itajax.derivation.diff import diff_test as diff_test
    from itajax.derivation.discovery.method import discover as discover
    from itajax.derivation.discovery.result import Discovery as Discovery
    from itajax.derivation.inductive import IITAResult as IITAResult
    from itajax.derivation.inductive import iita as iita
    from itajax.derivation.stability import stability as stability
    from itajax.derivation.tables import Tables as Tables
    from itajax.derivation.tables import contingency as contingency
    from itajax.errors import InputError as InputError
    from itajax.files.models import load_model as load_model
    from itajax.files.responses import read_responses as read_responses
    from itajax.files.scoring import score_parts as score_parts
    from itajax.files.structures import read_relation as read_relation
    from itajax.files.structures import read_structure as read_structure
    from itajax.files.text_formats import write as write
    from itajax.models.blim import BLIM as BLIM
    from itajax.models.crm import CRM as CRM
    from itajax.models.fit import Fit as Fit
    from itajax.models.fitting import fit_blim as fit_blim
    from itajax.models.fitting import fit_slm as fit_slm
    from itajax.models.inference.comparison import compare_models as compare_models
    from itajax.models.inference.comparison import likelihood_ratio_test as likelihood_ratio_test
    from itajax.models.inference.identifiability import identifiability as identifiability
    from itajax.models.scores import Scores as Scores
    from itajax.models.slm import SLM as SLM
    from itajax.report.pictures import draw as draw
    from itajax.report.plots import plot_comparison as plot_comparison
    from itajax.report.plots import plot_levels as plot_levels
    from itajax.report.plots import plot_rates as plot_rates
    from itajax.report.plots import plot_readiness as plot_readiness
    from itajax.runtime.devices import using as using
    from itajax.runtime.hosts import join as join
    from itajax.structures.relation import SurmiseRelation as SurmiseRelation
    from itajax.structures.structure import KnowledgeStructure as KnowledgeStructure

# Names load on first use, so that `itajax --help` needs no JAX and arrays need no file readers.
_HOMES = {
    "Analysis": "analysis.result",
    "BLIM": "models.blim",
    "CRM": "models.crm",
    "Discovery": "derivation.discovery.result",
    "Fit": "models.fit",
    "IITAResult": "derivation.inductive",
    "ITAResult": "derivation.classical_result",
    "InputError": "errors",
    "KnowledgeStructure": "structures.structure",
    "Responses": "data.responses",
    "SLM": "models.slm",
    "Scores": "models.scores",
    "SurmiseRelation": "structures.relation",
    "Tables": "derivation.tables",
    "analyze": "analysis.workflow",
    "ca": "derivation.agreement",
    "ca_decomposition": "derivation.agreement",
    "compare_models": "models.inference.comparison",
    "contingency": "derivation.tables",
    "diff": "derivation.diff",
    "diff_error": "derivation.diff",
    "diff_test": "derivation.diff",
    "discover": "derivation.discovery.method",
    "draw": "report.pictures",
    "fit_blim": "models.fitting",
    "fit_slm": "models.fitting",
    "identifiability": "models.inference.identifiability",
    "iita": "derivation.inductive",
    "ita": "derivation.classical",
    "join": "runtime.hosts",
    "likelihood_ratio_test": "models.inference.comparison",
    "load_model": "files.models",
    "plot_comparison": "report.plots",
    "plot_levels": "report.plots",
    "plot_rates": "report.plots",
    "plot_readiness": "report.plots",
    "read_relation": "files.structures",
    "read_responses": "files.responses",
    "read_structure": "files.structures",
    "score_parts": "files.scoring",
    "stability": "derivation.stability",
    "using": "runtime.devices",
    "write": "files.text_formats",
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
