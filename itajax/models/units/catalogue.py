"""Choosing the units for what a user gives, and with them the parts that sum over them."""

from itajax.models.units.base import Units
from itajax.models.units.items import ListedItems, OrderedItems
from itajax.models.units.listed import ListedUnits
from itajax.models.units.skills import ListedSkills, SeparateSkills
from itajax.structures.skill_map import SkillMap
from itajax.structures.structure import SurmiseRelation, as_structure


def listed_units(given: object) -> ListedUnits:
    """List the states, or refuse if they are too many."""
    structure = as_structure(given)
    return ListedSkills(given) if isinstance(given, SkillMap) else ListedItems(structure)


def units_of(given: object) -> Units:
    """List the states only where that is the quickest way to sum over them."""
    if isinstance(given, SkillMap):
        return listed_units(given) if given.is_listed_whole else SeparateSkills(given)
    if isinstance(given, SurmiseRelation):
        return OrderedItems(given)
    structure = as_structure(given)
    return OrderedItems(structure) if structure.is_quasi_ordinal else ListedItems(structure)
