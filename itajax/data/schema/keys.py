"""Questions about a key that does not suit the chosen options."""

import re
import string
from collections import Counter

from itajax.data.cells import MISSING, as_number
from itajax.data.codebooks import OUT_OF, as_option, meaning
from itajax.data.options import Key, Options
from itajax.data.schema import names
from itajax.data.schema.coding import Coding
from itajax.data.schema.doubts import Doubt, Readings, Values
from itajax.display import listing, quoted
from itajax.errors import option

# Among fewer answers, it is no surprise if nobody chose the right option.
_ANSWERS_TO_TELL = 10
_MOST_OFFERED = 5  # Of an item's options, as its right one


def hint() -> str:
    return f"If the cells hold the chosen options, give the right ones with {option('key')}."


def from_file(options: Options) -> Key:
    """Give the key in the file's only column of options, or in those that the user has chosen."""
    keys = options.keys_in_file or {}
    headings = list(keys)
    if options.key_column:
        headings = [headings[k] for k in names.find(options.key_column, headings, str(options.key))]
    elif len(headings) > 1:
        readings: Readings = {f"{quoted(x)} holds them": {"key_column": [x]} for x in headings}
        partial = [x for x in headings if not all(map(any, keys[x].values()))]
        if len(partial) == len(headings) - 1:
            readings = {"each of them holds right options": {"key_column": headings}} | readings
        listed = listing(map(quoted, headings))
        raise Doubt(f"{options.key}: any of {listed} could hold the right options.", readings)
    return {
        item: [x for each in headings for x in keys[each].get(item, [])]
        for each in headings
        for item in keys[each]
    }


def check(coding: Coding, values: Values) -> None:
    for item, counts in values.counts.items():
        _check_missing_words(coding, item, values)
        if not counts or coding.accepted(item) is not None:
            continue
        chosen = Counter[str]()
        for value, count in counts.items():
            chosen[as_option(value)] += count
        right = [as_option(each) for each in coding.right_options(item) if each.strip()]
        if not right:
            problem = "the key gives no right option"
        elif chosen.keys().isdisjoint(right) and _is_surprising(right, chosen):
            problem = f"nobody chose the key's option {listing(map(quoted, right))}"
        else:
            _check_spellings(item, right, chosen, values)
            continue
        readings = _other_keys(item, right, chosen, coding)
        correct = f"Or correct the key, or name an item's right options with {option('accept')}."
        raise Doubt(f"{values.place(item, '')}: {problem}.", readings, correct)


def _is_surprising(right: list[str], chosen: Counter[str]) -> bool:
    is_alike = any(_kind(each) in map(_kind, chosen) for each in right)
    return chosen.total() >= _ANSWERS_TO_TELL or not is_alike


def _kind(text: str) -> str:
    if as_number(text) is not None:
        return "number"
    return "letter" if len(text) == 1 else "text"


def _other_keys(item: str, right: list[str], chosen: Counter[str], coding: Coding) -> Readings:
    """Give what the key may have meant, the likeliest first."""
    text = right[0] if right else ""
    candidates = [[each for each in chosen if text and meaning(each) == meaning(text)]]
    parts = [as_option(part) for part in re.split(r"\s*(?:[,;|/&+]|\bor\b)\s*|\s+", text)]
    if len(parts) == 1 and all(len(each) == 1 for each in chosen):
        parts = (
            [as_option(letter) for letter in text] if set(text.upper()) <= set(chosen) else parts
        )
    if len(parts) > 1 and not chosen.keys().isdisjoint(parts):
        candidates.append(parts)
    letters = dict(zip(map(str, range(1, 27)), string.ascii_uppercase, strict=True))
    counterpart = (letters | {letter: number for number, letter in letters.items()}).get(text)
    if counterpart and _kind(counterpart) in map(_kind, chosen):
        candidates.append([counterpart])
    readings = dict(_accepting(item, options) for options in candidates if options)
    if right and _kind(text) in map(_kind, chosen):
        readings |= [_accepting(item, right)]
    readings[f"{quoted(item)} is to be left out"] = {"ignore": [item]}
    if not right:
        readings |= (_accepting(item, [each]) for each, _ in chosen.most_common(_MOST_OFFERED))
    return readings


def as_accepted(item: str) -> str:
    """On the command line the first = ends the item's name, so a wildcard takes its place."""
    return item.replace("=", "?")


def _accepting(item: str, options: list[str]) -> tuple[str, dict]:
    condition = f"{listing(map(quoted, options), separator=' or ')} is right in {quoted(item)}"
    return condition, {"accept": {as_accepted(item): options}}


def _check_spellings(item: str, right: list[str], chosen: Counter[str], values: Values) -> None:
    """Typed answers differ from the key in ways that are mere carelessness, or the very point."""
    variants = [
        each for each in chosen if each not in right and any(_resembles(each, x) for x in right)
    ]
    if variants:
        readings = dict([_accepting(item, right + variants), _accepting(item, right)])
        raise Doubt(
            f"{values.place(item, variants[0])}: found {quoted(variants[0])}, which is nearly the "
            f"key's {quoted(right[0])}.",
            readings,
        )


def _resembles(first: str, second: str) -> bool:
    if meaning(first) != meaning(second):
        return False
    if as_number(first) is not None:  # Other signs make another option, but further zeros may not.
        return OUT_OF not in first + second and ("," in first) == ("," in second)
    # Two letters with capitals are symbols, such as Co and CO.
    return len(first) > 2 or first.islower() or second.islower()


def _check_missing_words(coding: Coding, item: str, values: Values) -> None:
    """Among letters that label the options, "None" may be one more or a program's word for none."""
    counts = values.counts[item]
    codebook = coding.codebook(item)
    words = [
        x for x in counts if coding.general.of_text(x) == MISSING and codebook.named(x) is None
    ]
    if words and all(len(value) == 1 and value.isalpha() for value in counts if value not in words):
        shown = listing(map(quoted, words))
        readings: Readings = {f"{shown} is an option": {"wrong": words}}
        readings[f"{shown} means no answer"] = {"missing": words}
        place = values.place(item, words[0])
        raise Doubt(f"{place}: found {quoted(words[0])} among single letters.", readings)
