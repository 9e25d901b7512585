"""The model file: JSON, with a format name and a version."""

import json
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from itajax.data.items import positions_of
from itajax.errors import InputError
from itajax.models.catalogue import MODELS
from itajax.models.model import FILE_FORMAT, FILE_VERSION, Model
from itajax.models.notes import Doubts
from itajax.models.tracing.core import KIND as TRACING
from itajax.models.tracing.model import TracingModel
from itajax.output import FilePath
from itajax.structures.matrices import digit_rows
from itajax.structures.skill_map import SkillMap
from itajax.structures.structure import KnowledgeStructure, SurmiseRelation


def load_static_model(path: FilePath) -> Model:
    model = load_model(path)
    if isinstance(model, TracingModel):
        raise InputError(f"{path} holds a tracing model, which only `itajax score` takes.")
    return model


def load_model(path: FilePath) -> Model | TracingModel:
    """Restore a model that `save` or `itajax fit --out` wrote."""
    try:
        stored = json.loads(Path(path).expanduser().read_bytes())
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    except ValueError, RecursionError:
        raise InputError(
            f"{path} is no itajax model file: it is not JSON, or is cut short."
        ) from None
    if not isinstance(stored, dict) or stored.get("format") != FILE_FORMAT:
        raise InputError(f"{path} is no itajax model file.")
    if (version := stored.get("version")) not in range(1, FILE_VERSION + 1):
        raise InputError(
            f"{path} has format version {version!r}, but this itajax reads up to version "
            f"{FILE_VERSION}. Upgrade itajax."
        )
    try:
        return TracingModel.from_dict(stored) if stored["model"] == TRACING else _model(stored)
    except KeyError as error:
        raise InputError(f"{path} is damaged: it has no field {error}.") from None
    except (ValueError, TypeError, IndexError) as error:
        raise InputError(f"{path} is damaged: {error}") from None


def _model(stored: dict[str, Any]) -> Model:
    if (family := MODELS.get(stored["model"])) is None:
        raise InputError(f"it holds a model of the unknown kind {stored['model']!r}.")
    blocks = {block.name: list(stored[block.name]) for block in family.blocks}
    optional = ["related", *(block.name for block in family.optional_blocks)]
    blocks |= {name: list(stored[name]) for name in optional if name in stored}
    constructor: Callable[..., Model] = family
    model = constructor(_structure(stored), **blocks, **{k: stored.get(k) for k in family.settings})
    model = model.with_full_marks(stored.get("full_marks", {}))
    doubtful = positions_of(stored.get("doubtful_items", ()), model.items)
    doubts = Doubts(np.isin(np.arange(len(model.items)), doubtful))
    return model.with_notes(replace(model.notes, doubtful=doubts))


def _structure(stored: dict[str, Any]) -> Any:
    items = stored["items"]
    if skills := stored.get("skills"):
        needs, order = (_digits(stored[key], len(skills)) for key in ("needs", "skill_relation"))
        rows = [items[item] for item in stored["solves"]]
        skill_map = SkillMap(needs, rows, skills, SurmiseRelation(order, skills))
        # From version 3 on, the states may be too many to list.
        is_listed = stored["version"] < 3 or "states" in stored
        has_other_states = (
            is_listed and digit_rows(skill_map.structure().states) != stored["states"]
        )
        if list(skill_map.items) != items or has_other_states:
            raise InputError("its items or states are not those of its skill map.")
        return skill_map
    if "relation" in stored:
        return SurmiseRelation(_digits(stored["relation"], len(items)), items)
    return KnowledgeStructure(_digits(stored["states"], len(items)), items)


def _digits(rows: list[str], n_items: int) -> np.ndarray:
    if any(len(row) != n_items for row in rows):
        raise InputError(f"each row of digits must have {n_items:,}, one for each item.")
    return np.frombuffer("".join(rows).encode(), np.uint8).reshape(-1, n_items) - np.uint8(ord("0"))
