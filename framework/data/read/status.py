"""The column that says how follow-up ended: which of its values are events, censored or unknown."""

import re
from difflib import get_close_matches
from functools import cache

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from coxbench.data.notes import flow_note
from coxbench.data.read.missing_codes import coded_value, equals_any, is_usual_code
from coxbench.data.read.options import Choices, listed
from coxbench.data.text.cells import as_number, is_missing_number, is_number, name_key, plain, texts
from coxbench.errors import CoxbenchError, some

# Flags mean whatever the column's name says; words speak for themselves.
_FLAGS = dict.fromkeys(["1", "true", "t", "yes", "y"], 1) | dict.fromkeys(["0", "false", "f", "no", "n"], 0)
_KINDS_OF_EVENT = {
    "death": "dead deceased died death expired dec dod exitus mort décédé décédée tot verstorben fallecido morto",
    "relapse": "relapse relapsed recurred recurrence recurrent recur",
    "progression": "progressed progression",
    "event": "event",
}
_KIND_OF = {word: kind for kind, words in _KINDS_OF_EVENT.items() for word in words.split()}
_CENSORED = "alive living censored censor noevent diseasefree relapsefree progressionfree eventfree"
_CENSORED += " norelapse norecurrence noprogression notrecurred"
_WORDS = dict.fromkeys([*_KIND_OF, "recurred/progressed"], 1) | dict.fromkeys(_CENSORED.split(), 0)
_NEGATION = re.compile(r"\b(no|not|non|without|alive|living)\b|(relapse|recurrence|progression|event)\W*free")
_SPELT_OUT = re.compile(r"\bd\.?o\.?d\b")
_DISEASE = {"cancer", "tumor", "tumour"}
_NO_EVENT_SEEN = re.compile(r"\b(lost|ltfu?|lfu|withdr\w+|moved|emigrated|ned|awd|ongoing|remission|censor\w*)\b")
_FILLERS = {"of", "from", "due", "to", "by", "with", "the", "patient", "is", "has"}
_UNKNOWN = re.compile(
    r"^u$|\b(unk|unknown|missing|unclear|uncertain|un(determin|specifi|record|confirm)ed|indeterminate|tbd|n/a"
    r"|no\W(info|data|record)\w*|not\W(evalu\w+|documented|assess\w+|stated|specified|given|known|available|recorded|reported|determined))\b"
)
_REVERSED_NAME = re.compile(r"cens|cnsr|alive|living|survived|survivor|remission|free$|^not?[\W_]|^survival$", re.I)


def read_events(column: pd.Series, choices: Choices, notes: list[str]) -> NDArray[np.float64]:
    """1 for an event, 2 for a competing one, 0 for a censored time and NaN where it is unknown."""
    spellings, name = list(map(cache(_spelling), texts(column))), str(column.name)
    wanted = [_spelling(value) for value in listed(choices.event_value)]
    rivals = [_spelling(value) for value in listed(choices.competing_value)]
    values = sorted({text for text in set(spellings) if text in (*wanted, *rivals) or not _is_unknown(text)})
    competing = _competing(values, rivals, wanted, name, is_new=not choices.recipe)
    values = [value for value in values if value not in competing]
    if not values:
        raise CoxbenchError(f"The event column {name!r} is empty for these patients.")
    for code in _missing_codes([value for value in values if value not in wanted], values, choices):
        raise coded_value(f"{name!r} of patient {column.index[spellings.index(code)]}", float(code), choices, name)
    meanings = _chosen_meanings(values, wanted, name) if wanted else _usual_meanings(values, name)
    if all(meanings.values()) and "none" in spellings:  # beside `relapse` and `death`, it says that there was none
        meanings["none"] = 0
    meanings |= dict.fromkeys(competing, 2)
    if all(meanings.values()) and set(spellings) - meanings.keys():
        raise CoxbenchError(f"{name!r} holds only events and empty cells. Fill in the censored patients with 0.")
    event, censored = ([value for value in meanings if meanings[value] == meaning] for meaning in (1, 0))
    notes.append(f"In {name}, an event is {some(event) or 'absent'}; censored is {some(censored, 12) or 'absent'}.")
    others = [value for value in censored if _sense(value) or (len(censored) > 1 and not _is_censoring(value))]
    if competing:
        notes.append(f"A competing event is {some(competing)}, so probabilities are cumulative incidences.")
    elif others:
        notes.append(
            flow_note(
                f"With {some(others)} censored, probabilities are those of a world in which it never happens, and "
                "overstate the risk. If it rules the event out, name it in dataset.competing_value"
            )
        )
    return np.array([meanings.get(text, np.nan) for text in spellings], dtype=float)


def _competing(values: list[str], rivals: list[str], wanted: list[str], name: str, is_new: bool) -> list[str]:
    """The values named as competing events, with their synonyms. A validation cohort need not have any."""
    for choice in (choice for choice in rivals if is_new and not any(_names(choice, value) for value in values)):
        raise CoxbenchError(f"No patient has {choice!r} in {name!r}, which holds {some(values)}.")
    named = [value for value in values if any(_names(choice, value) for choice in rivals)]
    if both := [value for value in named if any(_names(choice, value) for choice in wanted)]:
        raise CoxbenchError(f"{both[0]!r} is in both dataset.event_value and dataset.competing_value. Choose one.")
    return [value for value in values if value in named or _sense(value) in filter(None, map(_sense, named))]


def _is_censoring(value: str) -> bool:
    word = name_key(value.rpartition(":")[2])
    return 0 in (_WORDS.get(word), _FLAGS.get(word)) or bool(_NEGATION.search(value) or _NO_EVENT_SEEN.search(value))


def is_in_words(column: pd.Series) -> bool:
    """Whether the values themselves say what they mean, as `Dead` does and `1` does not."""
    return any(name_key(text.rpartition(":")[2]) in _WORDS for text in texts(column.unique()))


def _spelling(text: str) -> str:
    return f"{as_number(text):.10g}" if is_number(text) else plain(text)


def _is_unknown(value: str) -> bool:
    """`dead, cause unknown` is a known outcome."""
    says_unknown = _UNKNOWN.search(value.replace("_", " ")) and _WORDS.keys().isdisjoint(_words(value))
    return is_missing_number(value) or bool(says_unknown)


def _missing_codes(unnamed: list[str], values: list[str], choices: Choices) -> list[str]:
    """Numbers such as −999, and the 9 or −1 that stands apart from a run of codes such as 0, 1 and 2."""
    numbers = {as_number(value) for value in values}
    found = []
    for value in filter(is_number, unnamed):
        number = np.array([as_number(value)])
        is_apart = number[0] < 0 or (number[0] in (7, 8, 9, 77, 88, 98) and number[0] - 2 not in numbers)
        if (is_usual_code(number) | (is_apart and len(values) > 2)).all():
            found += [] if equals_any(number, choices.not_missing).all() else [value]
    return found


def _usual_meanings(values: list[str], name: str) -> dict[str, int]:
    flags = {} if _REVERSED_NAME.search(name) else _FLAGS
    meanings, explained = {}, dict(re.findall(r"\b(\d) ?[:=] ?([^\d,;)\]]+)", name))  # `vital (0: alive; 1: dead)`
    for value in values:
        flag, _, word = (part.strip() for part in value.partition(":"))
        readings = {flags.get(flag), _WORDS.get(name_key(word or explained.get(flag, flag)))} - {None}
        if len(readings) != 1:
            raise CoxbenchError(
                f"{name!r} holds {some(values, 8)}, and it is not clear which is an event. "
                "Set dataset.event_value to the value, or list of values, that means one."
            )
        meanings[value] = int(1 in readings)
    return meanings


def _chosen_meanings(values: list[str], wanted: list[str], name: str) -> dict[str, int]:
    """The values named are events, as are their synonyms. One that may be the same event is not censored unasked."""
    for choice in wanted:
        if not any(_names(choice, value) for value in values):
            raise CoxbenchError(f"No patient has {choice!r} in {name!r}, which holds {some(values)}.")
    named = [value for value in values if any(_names(choice, value) for choice in wanted)]
    senses = [_sense(value) for value in named]
    meanings = {value: int(value in named or _sense(value) in filter(None, senses)) for value in values}
    for value in (value for value in values if not meanings[value]):
        if alike := [event for event in named if _may_be_same(event, value) or _is_stray(value, values)]:
            raise CoxbenchError(
                f"{name!r} holds {value!r}, which may be the same as the event {alike[0]!r}. Add it to "
                "dataset.event_value, or to dataset.missing if the outcome is unknown. To censor it, "
                "write `censored` in its place."
            )
    return meanings


def _is_stray(value: str, values: list[str]) -> bool:
    """Where plain words such as `alive` mark the censored, one that says nothing known may as well be an event."""
    words = {other: _WORDS.get(name_key(other.rpartition(":")[2])) for other in values}
    is_understood = words[value] is not None or _sense(value) or _NEGATION.search(value) or _NO_EVENT_SEEN.search(value)
    return 0 in words.values() and not is_understood and not is_number(value)


def _names(choice: str, value: str) -> bool:
    """Whether `choice` means `value`: `1` and `deceased` both name `1:deceased`, and `true` names `yes`."""
    return choice in (value, *value.split(":")) or _FLAGS.get(choice, -1) == _FLAGS.get(value)


def _words(value: str) -> list[str]:
    return re.findall(r"[^\W\d_]+", value)


def _sense(value: str) -> frozenset[str]:
    """The words of an event with synonyms made one, so that `DOD` is `died of disease`. Empty for anything else."""
    words = {
        _KIND_OF.get(word, "disease" if word in _DISEASE else word)
        for word in _words(_SPELT_OUT.sub("dead disease", value))
    } - _FILLERS
    is_denied = _NEGATION.match if "death" in words else _NEGATION.search  # `dead without relapse` is a death
    return frozenset(() if words.isdisjoint(_KINDS_OF_EVENT) or is_denied(value) else words)


def _may_be_same(event: str, other: str) -> bool:
    ours, theirs = _sense(event), _sense(other)
    if ours and theirs:  # `dead` may be any death, but two stated causes differ
        is_bare = any(sense <= _KINDS_OF_EVENT.keys() for sense in (ours, theirs))
        return is_bare and bool(ours & theirs) and not (_NEGATION.search(other) and "death" not in ours)
    if word := event if ours else other if theirs else None:
        rest = other if ours else event
        is_misspelt = rest not in _WORDS and get_close_matches(rest, [word, word[0]], cutoff=0.75)
        is_code = rest == event and is_number(rest) and _WORDS.get(word) == 1
        return is_code or _FLAGS.get(rest) == 1 or bool(is_misspelt and not _NEGATION.search(rest))
    return other.strip("*?+!() ") == event
