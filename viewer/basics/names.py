"""Names of runs and tags: their natural order, and choosing among them by pattern."""

import difflib
import fnmatch
import os
import re
from decimal import Decimal
from typing import Callable, Dict, Iterable, Iterator, List, Set, Tuple, Union

_Filter = Callable[[str], bool]
_Patterns = Union[str, Iterable[str], None]

_UNTAGGED = ""  # what a test for tags is asked about an event that has none

# A number in a name. Among other dots, as in layer3.10.conv, a dot is no decimal point
# unless the number starts with "0.".
_NUMBER_IN_A_NAME = re.compile(
    r"((?:(?<![.0-9])(?:0\.[0-9]+|[0-9]+\.[0-9]+(?![.0-9]))|[0-9]+)"
    r"(?:e[-+][0-9]{1,3}(?![0-9]))?)"
)
_BETWEEN_WORDS = re.compile(r"([/_ ]+|(?<![0-9])[.-]|[.](?![0-9]))")  # not in numbers


def _natural(name: str) -> Tuple[List[Union[str, Decimal]], str]:
    """A key to sort by, which puts t2 before t10, and lr1e-05 before lr0.02."""
    if name == ".":  # the folder itself comes before all that is in it
        return [], name
    parts = _NUMBER_IN_A_NAME.split(name)  # text and numbers by turns
    return [Decimal(part) if at % 2 else part for at, part in enumerate(parts)], name


def _above(name: str) -> Iterator[str]:
    """Yield the names of the folders that hold a run, the nearest first."""
    while name != ".":
        name = name.rpartition("/")[0] or "."
        yield name


def _distinct_parts(names: List[str], mark: str = "") -> List[str]:
    """Put a mark in place of the words that all names start with, and end with."""
    words = list(map(_BETWEEN_WORDS.split, names))  # words and separators by turns
    spare = min(map(len, words)) - 1  # each name keeps a word
    start = min(len(os.path.commonprefix(words)), spare) // 2 * 2
    backwards = [each[::-1] for each in words]
    end = min(len(os.path.commonprefix(backwards)), spare - start) // 2 * 2
    parts = ["".join(each[start : len(each) - end]) for each in words]
    if len(set(names)) < 2 or not all(parts):
        return names
    return [(mark if start else "") + part + (mark if end else "") for part in parts]


def _closest(name: str, names: Iterable[str]) -> str:
    """Return the end of a message about an unknown name."""
    similar = difflib.get_close_matches(
        name, sorted(set(names) - {_UNTAGGED}), 5, cutoff=0
    )
    return (
        f"the closest names are {', '.join(similar)}" if similar else "there are none"
    )


class _Choice:
    """A test for names. A pattern is a name or a shell pattern; None is all.

    It remembers what it was asked, so that it can tell of a pattern without a match.
    """

    def __init__(self, noun: str, patterns: _Patterns) -> None:
        self.seen: Dict[str, bool] = {}
        self._noun = noun
        self.takes_all = patterns is None
        self._patterns = (
            [patterns] if isinstance(patterns, str) else list(patterns or ())
        )
        for pattern in self._patterns:
            if not isinstance(pattern, str):
                raise TypeError(f"expected a name or a shell pattern, got {pattern!r}")
        self._matched: Set[str] = set()

    def __call__(self, name: str) -> bool:
        if self.takes_all:
            return True
        if name not in self.seen:
            matching = [
                pattern
                for pattern in self._patterns
                if pattern == name or fnmatch.fnmatchcase(name, pattern)
            ]
            self._matched.update(matching)
            self.seen[name] = bool(matching)
        return self.seen[name]

    def found_nothing(self) -> bool:
        return bool(self._patterns) and not self._matched

    def misses(self) -> List[str]:
        """Return a message for each pattern that has matched no name so far."""
        return [
            f"no {self._noun} matches {pattern!r}: {_closest(pattern, self.seen)}"
            for pattern in self._patterns
            if pattern not in self._matched
        ]
