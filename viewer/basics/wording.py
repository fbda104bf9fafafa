"""What is said to the user beside the results: notes, refusals and their parts."""

import re
from typing import List, NamedTuple

_PROGRAM = "tfevents-lite"

# Controls, line and paragraph separators, what reverses the text around it, and what
# is no character. Joiners, wide spaces and the like are ordinary text in some scripts.
_UNPRINTABLE = re.compile(
    r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u206f\ud800-\udfff"
    r"\ufeff\ufff9-\ufffb\ufffe\uffff]"
)


class _Refusal(Exception):
    """A command cannot do what it was asked. Its arguments are lines that say why."""


class _Note(NamedTuple):
    """Something that a table or a chart does not show, and whom it concerns."""

    title: str
    items: List[str]
    most: int = 5  # of the items are spelled out

    def first(self, count: int) -> List[str]:
        """Return so many items, and a count of the rest."""
        rest = len(self.items) - count
        return self.items[:count] + ([f"+{rest:,} more"] if rest > 0 else [])

    def __str__(self) -> str:
        items = ", ".join(self.first(self.most))
        return f"{self.title}: {items}" if self.items else self.title


def _printable(text: str) -> str:
    """Spell out line breaks, escape codes and whatever else a terminal would act on."""
    if text.isprintable():
        return text
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text)


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + ("" if count == 1 else "s")


def _and_more(name: str, others: int) -> str:
    return f"{name} and {others:,} more" if others else name
