"""Which tags matter most: the order of columns and charts, and which one to name."""

import collections
import re
from typing import Iterable, List, Optional, Sequence, Tuple

from viewer.basics.names import _natural

_FEW_TAGS = 4  # a prefix with no more keeps its place among the others

_LOSS = re.compile(r"loss|cost|err", re.IGNORECASE)
_HELD_OUT = re.compile(r"val|test", re.IGNORECASE)


def _metrics_first(tags: Iterable[str]) -> List[str]:
    """Sort tags naturally, but a prefix with many, as for each layer, after others."""
    in_order = sorted(tags, key=_natural)
    prefixes = {tag: tag[: tag.find("/") + 1] for tag in in_order}
    sizes = collections.Counter(prefixes.values())
    return sorted(in_order, key=lambda tag: max(sizes[prefixes[tag]], _FEW_TAGS))


def _likely_goal(names: Iterable[str]) -> str:
    """Guess what runs are ranked by: a held-out loss, if there is any."""
    return max(
        sorted(names, key=_natural),
        key=lambda name: (bool(_LOSS.search(name)), bool(_HELD_OUT.search(name))),
        default="",
    )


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
