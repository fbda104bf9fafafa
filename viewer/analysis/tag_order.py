"""Which tags matter most: the order of columns and charts, and which one to name."""

import collections
import re
from typing import Iterable, List, Optional, Sequence, Set, Tuple

from viewer.basics.names import _natural

_FEW_TAGS = 4  # a prefix with no more keeps its place among the others

# The words for what runs are judged by, in the order of showing.
_GOALS = [
    {"reward", "rewards", "rew", "return", "returns"},
    {"accuracy", "accuracies", "acc", "auc", "iou", "map"},
    {"loss", "losses", "cost", "error", "err"},
]
_HELD_OUT = {"val", "valid", "validation", "eval", "test"}


def _words(text: str) -> Set[str]:
    return set(re.findall(r"[^\W\d_]+", text.lower()))


def _importance(tag: str) -> Tuple[int, int, bool]:
    """A key to sort by. Loss/learning_rate, a goal by its prefix alone, comes late."""
    words = _words(tag)
    for rank, goal in enumerate(_GOALS):
        if words & goal:
            is_by_prefix = not goal & _words(tag.rpartition("/")[2])
            return (0 if words & _HELD_OUT else 1), rank, is_by_prefix
    return 2, 0, False


def _metrics_first(tags: Iterable[str]) -> List[str]:
    """Sort tags: rewards, accuracies and losses first, and the held-out ones of those.

    Among equals, a prefix with many tags, as for each layer, comes after the others.
    """
    in_order = sorted(tags, key=_natural)
    prefixes = {tag: tag[: tag.find("/") + 1] for tag in in_order}
    sizes = collections.Counter(prefixes.values())
    in_order.sort(key=lambda tag: max(sizes[prefixes[tag]], _FEW_TAGS))
    return sorted(in_order, key=_importance)


def _culprit(bad: Sequence[Tuple[int, str]]) -> Optional[Tuple[int, str, int]]:
    """Of steps with tags, return the first step, a tag there, and the others' count.

    One bad weight spoils every gradient, so the norm of a weight is named before all.
    """
    if not bad:
        return None
    first = min(step for step, _ in bad)
    tags = [tag for step, tag in bad if step == first]
    tag = min(tags, key=lambda tag: ("weight_norm/" not in tag, _natural(tag)))
    return first, tag, len(tags) - 1
