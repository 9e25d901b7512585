"""What the names of columns, and the words in cells, suggest."""

import re
from collections.abc import Callable, Iterable, Sequence

from itajax.display import listing, quoted
from itajax.errors import InputError


def _like(pattern: str) -> Callable[[str], bool]:
    """Match whole names, as lower-case words with spaces between them."""
    whole = re.compile(pattern)

    def matches(name: str) -> bool:
        words = re.sub(r"(?<=[a-z])(?=[A-Z])|[\s_.-]+", " ", name)
        return bool(whole.fullmatch(words.strip().lower()))

    return matches


_PEOPLE = "student|learner|pupil|respondent|participant|person|subject|user|case|candidate|player"
_ITEMS = "item|question|problem|task|exercise|variable|content|skill|kc"
is_person_id = _like(rf"(.* )?({_PEOPLE}) ?(id|code|number)|u?id( number)?")
is_person = _like(rf"(.* )?({_PEOPLE}) ?(id|code|number|name)?|u?id( number)?|name|e ?mail( .*)?")
is_topic = _like(r"subject|case")  # Or a person
is_id, is_group_id = _like(r".*id|id.*"), _like(r".* id|id(cntry|country|school|class|book).*")
is_row_number = _like(r"|unnamed: 0|index level \d|null dask index|(index|row) ?(id|name|number)?")
is_item = _like(rf"(.* )?({_ITEMS}) ?(id|code|number|name|no)?( \(.*\))?|qid")
is_correctness = _like(r"(.* |is)?correct(ly|ness)?( first attempt)?|right|acc(uracy)?")
is_answer = _like(r"(.* )?(score|answer|resp(onse)?|result|outcome|value|points|mark|grade|earned)")
is_about_answers = _like(
    r"(.* )?(max\w*|possible|prior|previous|hints?|correct (ans|resp)\w*)( .*)?"
)
is_order = _like(
    r"(.* )?(time ?stamp|time|date|order|sequence|attempt|created|at)( (id|no|number))?"
)
is_weight = _like(r"weights?|freq(uency)?")
is_count = _like(rf"counts?|freq(uency)?|weights?|n( r)?|x|({_PEOPLE})s")
is_pattern = _like(r"(pattern|response|answers).*|")
is_personal = _like(r"(is |it|student )?(sex|gender|female|male|girl|boy|woman|man)|geschlecht")
is_summary = _like(r"(.* )?(total|sum|grade|percent\w*|earned|n (in)?correct|age)\b.*|score|mean")
is_summary_row = _like(
    r"(grand |overall |class |group )?(total|sum|mean|average)s?|out of|% correct"
    r"|points possible|max(imum)? (points|score)|maximum|(answer )?key"
)
means_right = _like(r"correct|right|full credit|yes|y|pass(ed)?|solved|t|wahr|richtig|✓|1/1|100%")
means_wrong = _like(r"incorrect|wrong|no credit|no|n|fail(ed)?|unsolved|f|falsch|✗|0/1|0%")
means_missing = _like(
    r"\W*|ex|.*(missing|omit|absent|excus|skip|not |no (resp|answ)|unansw|blank|#).*"
)
_is_prerequisite = _like(
    r"(pre.?req(uisite)?s?|requires|required|requirements?|needs|depends(.?on)?|dependency"
    r"|pre.?decessor|parent|source|from|before|builds.?on)(.?(id|name|item|skill|topic|kc))?"
)


def pair_columns(header: Sequence[str]) -> tuple[int, int] | None:
    """Find the prerequisites' column and their items', if the names of a list of pairs tell."""
    lower = [index for index, name in enumerate(header) if _is_prerequisite(name)]
    upper = [
        k for k, name in enumerate(header) if k not in lower and (len(header) == 2 or is_item(name))
    ]
    # The pairs of a review are no map, for some are contradicted.
    return (
        (lower[0], upper[0]) if len(lower) == len(upper) == 1 and "verdict" not in header else None
    )


def family(name: str) -> str:
    """Give a wildcard for the names that differ from this one only in their numbers."""
    return re.sub(r"\d+", "*", name)


def matching(asked: object, names: Sequence[str]) -> list[int]:
    """Find a name; or else in any letter case, with the wildcards * and ?."""
    if found := [index for index, name in enumerate(names) if name == str(asked)]:
        return found
    pattern = re.escape(str(asked)).replace(r"\*", ".*").replace(r"\?", ".")
    matches = re.compile(pattern, re.I | re.S).fullmatch
    return [index for index, name in enumerate(names) if matches(name)]


def find(
    asked: Iterable[object], names: Sequence[str], origin: str, noun: str = "column"
) -> list[int]:
    found = {str(name): matching(name, names) for name in asked}
    if absent := [name for name, indices in found.items() if not indices]:
        raise InputError(
            f"{origin}: no {noun} is named {listing(map(quoted, absent))}. "
            f"The {noun}s are {listing(names, 40)}."
        )
    return list(dict.fromkeys(index for indices in found.values() for index in indices))


def shortened(some: Sequence[str], names: Sequence[str]) -> list[str]:
    """Write each large family of `some` names as its wildcard, where that matches no other."""
    members: dict[str, list[str]] = {}
    for name in some:
        members.setdefault(family(name), []).append(name)
    return [
        name
        for wildcard, own in members.items()
        for name in ([wildcard] if 2 < len(own) == len(matching(wildcard, names)) else own)
    ]
