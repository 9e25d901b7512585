"""The kinds of model. The model file, the command line and `analyze` all learn of them here."""

from itajax.models.distributions.ability import AbilitySLM
from itajax.models.distributions.free import BLIM
from itajax.models.distributions.learning import SLM
from itajax.models.model import Model

MODELS: dict[str, type[Model]] = {model.kind: model for model in (SLM, BLIM, AbilitySLM)}
