"""The columns of a practice log, in which every attempt counts."""

from itajax.data.schema import log, names, order
from itajax.data.schema.doubts import Doubt, Readings
from itajax.data.schema.head import ROWS_TO_TELL, Column, n_pairs
from itajax.data.schema.roles import Roles
from itajax.display import listing, quoted
from itajax.errors import InputError, option

_MOST_OFFERED = 3


def settle(roles: Roles) -> None:
    if not roles.table.has_header:
        raise InputError(f"{roles.origin}: a practice log needs a header that names its columns.")
    _check_not_wide(roles)
    person = _choose(roles, "id", "ids", "learners", _likely_learners(roles))
    person = person or _ask(roles, "ids", "learners")
    item = _settle_items(roles, person)
    named = [c for c in roles.open() if names.is_correctness(c.name) or names.is_answer(c.name)]
    if len(named) == 1 and not named[0].n_given and not roles.having("answers"):
        roles.assign("answers", named)
    log.settle_answers(roles, item)
    order.check(roles, person, item, takes_clock=True)
    order.find_clock(roles)


def _check_not_wide(roles: Roles) -> None:
    columns = roles.open()
    is_told = roles.having("items") or roles.having("skills") or roles.having("answers")
    is_named = any(_is_item(c) or names.is_skill(c.name) for c in columns if not c.is_binary)
    if (
        not is_told
        and not is_named
        and sum(c.is_binary and c.n_given > 0 for c in columns) > max(3, len(columns) / 2)
    ):
        raise InputError(
            f"{roles.origin} seems to have a column for each item. Tracing needs a row for each "
            "attempt, with the learner, the item or the skill, and the answer."
        )


def _likely_learners(roles: Roles) -> list[Column]:
    """A column that is only called "id" rather numbers the rows."""
    columns = [c for c in roles.open() if not _is_item(c) and not names.is_skill(c.name)]
    named = [c for c in columns if names.is_person(c.name) and not names.is_topic(c.name)]
    named = [c for c in named if c.name.lower() != "id"] or [c for c in named if not c.is_distinct]
    return [c for c in named if names.is_person_id(c.name)] or named


def _is_item(column: Column) -> bool:
    is_named = names.is_item(column.name) or names.is_step(column.name)
    return is_named and not names.is_skill(column.name)


def _settle_items(roles: Roles, person: Column) -> Column:
    """Without items, the skills take their place."""
    options = roles.options
    if options.skill_column is None:
        named = [c for c in roles.open() if names.is_skill(c.name) and c.n_given]
        _choose(roles, "skills", "skill_column", "skills", named)
    item = _choose(roles, "items", "item_column", "items", list(filter(_is_item, roles.open())))
    skill = roles.having("skills")
    if item and not skill and options.skill_column is None and not options.purpose.has_skill_map:
        _check_groups_of_items(roles, item, person)
    if item:
        return item
    if not skill:
        return _ask(roles, "item_column", "items or skills")
    roles.assign("items", [skill])
    roles.schema.names_only_skills = True
    return skill


def _choose(roles: Roles, role: str, name: str, what: str, named: list[Column]) -> Column | None:
    """An ID and a name for the same things are no choice: a learner goes by ID, a skill by name."""
    if roles.having(role) is None and len(named) > 1 and _are_the_same(named):
        texts = [column for column in named if not column.numbers]
        named = (texts if role == "skills" and texts else named)[:1]
    return roles.choose(role, name, what, named)


def _are_the_same(columns: list[Column]) -> bool:
    sizes = {len(set(column.texts)) for column in columns}
    sizes |= {n_pairs(columns[0], column) for column in columns}
    return len(sizes) == 1 and all("" not in column.texts for column in columns)


def _ask(roles: Roles, name: str, what: str) -> Column:
    columns = [c for c in roles.open() if c.n_given and not names.is_correctness(c.name)]
    columns.sort(key=lambda column: (column.is_binary, column.is_distinct))
    readings: Readings = {
        f"{quoted(column.name)} holds the {what}": {name: column.name}
        for column in columns[:_MOST_OFFERED]
    }
    hint = f"Name that column with {option(name)}."
    raise Doubt(f"{roles.origin}: it is unclear which column holds the {what}.", readings, hint)


def _check_groups_of_items(roles: Roles, item: Column, person: Column) -> None:
    """A column that sorts the items into groups may hold their skills, whatever its name."""
    n_items = len(set(item.texts))
    groups = [
        column
        for column in roles.open()
        if not column.is_binary
        and 1 < len(column.values) < n_items == n_pairs(column, item)
        and n_pairs(column, person) > len(set(person.texts))
    ]
    if groups and len(item.cells) - n_items >= ROWS_TO_TELL:
        readings: Readings = {
            f"{quoted(column.name)} holds the skills": {"skill_column": column.name}
            for column in groups[:_MOST_OFFERED]
        }
        readings["each item is a skill of its own"] = {"skill_column": item.name}
        listed = listing(quoted(column.name) for column in groups)
        raise Doubt(f"{roles.origin}: {listed} could hold the items' skills.", readings)
