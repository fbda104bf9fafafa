"""Which runs a chart lacks, less the sub-runs that are there for other tags."""

import collections
import posixpath
from typing import Dict, Iterable, List, Set

from viewer.basics.names import _above, _natural


class _Absences:
    """Remembers which trials have each tag, in any of their runs."""

    def __init__(self) -> None:
        self._having: Dict[str, Set[str]] = collections.defaultdict(set)
        self._trials: Set[str] = set()
        self._families: Dict[str, str] = {}

    def add(self, trial: str, tags: Iterable[str]) -> None:
        self._trials.add(trial)
        self._families = {}
        for tag in tags:
            self._having[tag].add(trial)

    def of(self, tags: Iterable[str]) -> List[str]:
        """Name the trials that have none of these tags, though one would expect it."""
        self._families = self._families or _families(self._trials)
        having = {trial for tag in tags for trial in self._having[tag]}
        families = {self._families[trial] for trial in having}
        roles = set(map(posixpath.basename, having))
        lacking = [
            trial
            for trial in self._trials - having
            if self._families[trial] not in families
            or posixpath.basename(trial) in roles
        ]
        return sorted(lacking, key=_natural)


def _families(names: Set[str]) -> Dict[str, str]:
    """Give each run the folder of the job that it seems to be a part of.

    That is the outermost run that holds it, short of the whole sweep's folder. Or it is
    the folder above, if its own name comes again elsewhere, as `validation` does.
    """
    roles = collections.Counter(map(posixpath.basename, names))
    families = {}
    for name in names:
        holders = [each for each in _above(name) if each in names and each != "."]
        folder, role = posixpath.split(name)
        if holders:
            families[name] = holders[-1]
        else:
            families[name] = folder if folder and roles[role] > 1 else name
    return families
