"""What is said to the user beside the results: notes, refusals and their parts."""

from typing import List, NamedTuple

_PROGRAM = "tfevents-lite"


class _Refusal(Exception):
    """A command cannot do what it was asked. Its arguments are lines that say why."""


class _Note(NamedTuple):
    """Something that a table or a chart does not show, and whom it concerns."""

    title: str
    items: List[str]

    def __str__(self) -> str:
        return f"{self.title}: {', '.join(self.items)}" if self.items else self.title


def _printable(text: str) -> str:
    """Spell out line breaks, escape codes and whatever else a terminal would act on."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + ("" if count == 1 else "s")


def _and_more(name: str, others: int) -> str:
    return f"{name} and {others:,} more" if others else name
