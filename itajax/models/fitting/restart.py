"""Starting a fit from an earlier model, whose items may differ."""

from typing import Any

import numpy as np

from itajax.data.items import Items, match
from itajax.data.rows import distinct_rows, row_words
from itajax.errors import InputError, option
from itajax.models.model import Model


def structure_for(earlier: Any, items: Items) -> Any:
    """Give the earlier model's structure without the retired items. New ones are unrelated."""
    return _checked(earlier).units.restricted(items)


def started_from(earlier: Model, model: Model) -> Model:
    """Carry the earlier parameters over by name. What is new starts at the others' median."""
    if type(_checked(earlier)) is not type(model) or bool(earlier.skills) != bool(model.skills):
        raise InputError(
            f"{option('start')} must be the same kind of model as the one to fit. It is "
            f"{earlier.describe()}; the fit is {model.describe()}."
        )
    found = {}
    for block in model.blocks:
        new, old = (each.units.names(block.over) for each in (model, earlier))
        place = match(new, old, "the new model", "the start", may_lack=True, may_add=True)
        values = getattr(earlier, block.name)
        if block.over == "states":
            values = _projected(earlier, model, place)
        else:
            values = np.where(place >= 0, values[place], np.median(values))
            values = values[model.units.order.first_of_classes] if block.over == "units" else values
        # On the boundary, a search could not leave it.
        found[block.name] = block.transform.inside(values[None], 1e-3)[0]
    return model.with_parameters(**found).refined()


def _checked(earlier: Any) -> Model:
    if not isinstance(earlier, Model):
        raise InputError("start must be a model, such as fit.model or what load_model gives.")
    return earlier


def _projected(earlier: Model, model: Model, place: np.ndarray) -> np.ndarray:
    """States that agree on the items of both models share their earlier probability equally."""
    old, new = earlier.structure.states[:, place[place >= 0]], model.structure.states[:, place >= 0]
    kinds, kind = distinct_rows(row_words(np.vstack([old, new])))
    total = np.bincount(kind[: len(old)], earlier.parameters["pi"], len(kinds))
    own = kind[len(old) :]
    return total[own] / np.bincount(own)[own]
