"""What the names of columns, and the words in cells, suggest."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import takewhile
from unicodedata import normalize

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
is_mark = _like(r"(.* )?(score|points?|pts|marks?|grade|earned|credit|result)( .*)?")
is_full_marks = _like(
    r"(.* )?(max|maximum|possible|available|worth|out of|full marks)( .*)?|max(score|points)"
)
is_key = _like(r"(answer )?key|solution|answer|(correct|right)( (answer|option|resp(onse)?))?")
is_about_answers = _like(
    r"(.* )?(max\w*|possible|prior|previous|hints?|correct (ans|resp)\w*)( .*)?"
)
is_order = _like(
    r"(.* )?(time ?stamp|(date ?)?time|date|order|sequence|attempt|created|at)( (id|no|number))?"
)
is_attempt = _like(r"(.* )?attempts?( (no|number|count))?")
is_clock = _like(r"(.* )?((date ?)?time|time ?stamp|date|day|created|at|ts|epoch)( (utc|ms|s))?")
is_skill = _like(
    r"(.* )?(skill|kc|knowledge component|concept|topic|objective|competenc[ey]|standard|tag)s?"
    r" ?(id|code|number|name|no)?( ?\(.*\))?"
)
is_step = _like(r"step ?(id|name)?")
is_weight = _like(r"weights?|freq(uency)?")
is_count = _like(rf"counts?|freq(uency)?|weights?|n( r)?|x|({_PEOPLE})s")
is_frequency = _like(
    rf"(.* )?(freq(uency|uencies)?|counts?)|n|n .*|num(ber)?|(number of )?({_PEOPLE})s"
)
is_pattern = _like(r"(pattern|response|answers).*|")
is_personal = _like(r"(is |it|student )?(sex|gender|female|male|girl|boy|woman|man)|geschlecht")
is_summary = _like(
    r"(.* )?(total|sum|grade|percent(age)?|earned|n (in)?correct|age)\b.*|score|mean"
)
is_summary_row = _like(
    r"(grand |overall |class |group )?(total|sum|mean|average)s?|out of|% correct"
    r"|(points|marks) (possible|available)|(max(imum)?|full) (points|score|marks)|maximum"
    r"|(answer )?key"
)
means_credit = _like(r"correct|right|full credit|solved|richtig")
means_right = _like(r"correct|right|full credit|yes|y|pass(ed)?|solved|t|wahr|richtig|✓|1/1|100%")
means_wrong = _like(
    r"incorrect|not correct|wrong|no credit|no|n|fail(ed)?|unsolved|f|falsch|✗|0/1|0%"
)
means_missing = _like(
    r"\W*|ex|.*(missing|omit|absent|excus|skip|not |no (resp|answ)|unansw|blank|#).*"
)
_is_prerequisite = _like(
    r"((direct|immediate) )?(pre.?req(uisite)?|requires|requirement|needs|parent"
    r"|depends(.?(up)?on)?|dependenc(y|ie)|pre.?decessor|prior knowledge"
    r"|builds.?on)(.?(id|name|item|skill|topic|kc))?(s| ?\(s\))?"
)
_is_topic = _like(r"(topic|concept|unit|lesson|objective|target|dependent)( ?(id|name))?|to")
# These headings tell the direction only beside their counterpart, or in a list without remarks.
_COUNTERPARTS = {"from": "to", "source": "target", "before": "after"}
_is_required = _like("required")
points_forward = _like(
    r"(.* )?(for|by|to|of|next|then|unlock|enable|dependent|successor)(s| ?\(s\))?( .*)?"
)
_NUMBER = r"(\d+(?:[.,]\d+)?)"
_FULL_MARKS = re.compile(
    rf"[(\[] ?{_NUMBER} ?(?:pts?|points?|marks?|p|punkte?)\.? ?[)\]]"
    rf"|[-–:,] {_NUMBER} (?:pts?|points?|marks?)\.?$"
    rf"|\b(?:out of|max(?:imum)?(?: points| marks| score)?[:.]?) {_NUMBER}[)\]]?$"
    rf"|[^\W\d](?:.* \(?)?/{_NUMBER}\)?$",
    re.I,
)


def full_marks_in(name: str) -> float | None:
    """Read the full marks in a name such as "Task 1 (2 points)" or "Q. 1 /2.50"."""
    if not (match := _FULL_MARKS.search(name)):
        return None
    return float(match[match.lastindex or 0].replace(",", ".")) or None


def is_topic_name(name: str) -> bool:
    """Tell whether a heading in a list of pairs stands for what is learnt."""
    return is_item(name) or _is_topic(name)


def pair_columns(header: Sequence[str]) -> tuple[int, int] | None:
    """Find the prerequisites' column and their items', if the names of a list of pairs tell."""
    words = list(map(folded, header))
    for first, second in _COUNTERPARTS.items():
        if first in words and second in words:
            return words.index(first), words.index(second)
    lower = [
        index
        for index, name in enumerate(header)
        if _is_prerequisite(name) or (_is_required(name) and len(header) == 2)
    ]
    # The pairs of a review are no map, for some are contradicted.
    if len(lower) != 1 or "verdict" in header:
        return None
    others = [index for index in range(len(header)) if index != lower[0]]
    named = [index for index in others if is_topic_name(header[index])]
    upper = others if len(others) == 1 else named
    return (lower[0], upper[0]) if len(upper) == 1 else None


def family(name: str) -> str:
    """Give a wildcard for the names that differ from this one only in their numbers."""
    return re.sub(r"\d+", "*", name)


def words(name: str) -> tuple[str, ...]:
    """Split a name into its words and numbers, in lower case."""
    return tuple(re.findall(r"\d+|[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()))


def folded(name: object) -> str:
    """Give what the careless spellings of a name have in common."""
    return " ".join(normalize("NFKC", str(name)).casefold().split()).rstrip(".")


def check_spellings(spelled: Iterable[str], origin: str, plural: str) -> None:
    """Two spellings of one item or skill would silently become two."""
    first: dict[str, str] = {}
    for name in spelled:
        if (other := first.setdefault(folded(name), name)) != name:
            raise InputError(
                f"{origin} has both the {plural} {quoted(other)} and {quoted(name)}. If they are "
                "one, spell them alike; if not, give them clearly different names."
            )


def looked_up[Value](name: str, by_name: Mapping[str, Value]) -> Value | None:
    """Find a name's own entry, or else that of the last wildcard which matches it."""
    if name in by_name:
        return by_name[name]
    return next(
        (by_name[asked] for asked in reversed(list(by_name)) if matching(asked, [name])), None
    )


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
    """Write `some` names, or each large family of them, as a wildcard that matches no other."""
    members: dict[str, list[str]] = {}
    for name in some:
        members.setdefault(family(name), []).append(name)
    if len(members) > 2:
        start = _common_start(some)
        end = _common_start([name[len(start) :][::-1] for name in some])[::-1]
        is_telling = any(len(word) > 2 for word in words(f"{start} {end}"))
        if is_telling and len(matching(f"{start}*{end}", names)) == len(some):
            members = {f"{start}*{end}": list(some)}
    short = (
        name
        for wildcard, own in members.items()
        for name in ([wildcard] if 2 < len(own) == len(matching(wildcard, names)) else own)
    )
    # A line break in a name would break the offered command.
    return ["".join(char if char.isprintable() else "?" for char in name) for name in short]


def _common_start(texts: Sequence[str]) -> str:
    shared = takewhile(lambda chars: len(set(chars)) == 1, zip(*texts, strict=False))
    return "".join(chars[0] for chars in shared)
