"""A cohort's notes can name patients. Those about who was kept and left out have a form that does not."""

import re
from collections.abc import Iterable

from coxbench.errors import some


class FlowNote(str):
    """`public` may go on a page, or into a saved model."""

    public: str


def flow_note(text: str, ids: Iterable[object] = (), most: int = 5) -> FlowNote:
    note = FlowNote(f"{text}: {named}." if (named := some(ids, most)) else f"{text}.")
    note.public = f"{text}."
    return note


def prefixed(prefix: str, note: str) -> str:
    if not isinstance(note, FlowNote):
        return prefix + note
    longer = FlowNote(prefix + note)
    longer.public = prefix + note.public
    return longer


def public_notes(notes: Iterable[str]) -> list[str]:
    return [note.public for note in notes if isinstance(note, FlowNote)]


def shareable(text: str, ids: Iterable[str], instead: str) -> str:
    """`instead` if the text holds any id. A number or a short id must stand whole, and a count can pass for it."""
    words = {*re.findall(r"\w+", text), *re.findall(r"\d+", text)}
    found = (id in (words if id.isdigit() or (id.isalnum() and len(id) < 3) else text) for id in ids)
    return instead if any(found) else text
