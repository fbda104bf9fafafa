"""All runs under some paths, by name, kept up to date as files come and grow."""

import os
from typing import Dict, List, Optional, Sequence

from tfevents_lite import _Path
from viewer.basics.names import _Choice, _natural, _Patterns
from viewer.basics.wording import _Refusal
from viewer.records.files import DamagedFile, _FileReader, _Progress
from viewer.runs.run import _LoggedRun
from viewer.runs.search import _Search


def _common_folder(paths: Sequence[str]) -> str:
    """Return the path itself if there is only one, and "" if they share no folder."""
    absolute = set(map(os.path.abspath, paths))
    if len(absolute) == 1:
        return paths[0]
    try:
        return os.path.commonpath(list(absolute))
    except ValueError:  # they are on different drives
        return ""


class _Logs:
    """The runs under some paths, in natural order. A path may be one event file.

    A run is named as TensorBoard would name it in the folder that the paths share.
    With `follow`, they will be read again, and a missing path counts as empty.
    """

    def __init__(
        self,
        *paths: _Path,
        runs: _Patterns = None,
        tags: _Patterns = None,
        progress: Optional[_Progress] = None,
        follow: bool = False,
    ) -> None:
        self.paths = [os.fsdecode(path) for path in paths]
        self.path = _common_folder(self.paths)
        self.runs: List[_LoggedRun] = []
        self.wanted_run = _Choice("run", runs)
        self.wanted_tag = _Choice("tag", tags)
        self._progress = progress
        self.is_followed = follow
        self._search = _Search()
        self.refresh()

    def __str__(self) -> str:
        return ", ".join(self.paths)

    def refresh(self) -> None:
        """Take notice of new runs, files and bytes.

        A run starts over if a file that was read is gone or replaced, or if a new one
        has to be read before it.
        """
        known = {run.name: run for run in self.runs}
        self.runs = []
        found = self._find()
        for name in sorted(filter(self.wanted_run, found), key=_natural):
            paths = found[name]
            run = known.get(name)
            if run is None or not _continues(run.files, paths):
                run = _LoggedRun(name, self.wanted_tag)
            for path in paths[len(run.files) :]:
                run.files.append(_FileReader(path, self._progress))
            for file in run.files:
                file.measure()
            self.runs.append(run)

    def damage(self) -> List[DamagedFile]:
        """Return all that has been found wrong so far."""
        found = list(self._search.unreadable)
        for run in self.runs:
            found += run.problems.values()
            found += [file.damage for file in run.files if file.damage]
        return found

    def passed_over(self) -> List[str]:
        """Say what was not read, or not found, without being damaged."""
        return self._search.notes + self.wanted_run.misses()

    def missing_paths(self) -> List[str]:
        """Say which paths are not there, as only followed ones can be."""
        missing = (path for path in self.paths if not os.path.exists(path))
        return [f"{path} does not exist" for path in missing]

    def _find(self) -> Dict[str, List[str]]:
        """Return each run's files, by its name."""
        self._search = _Search()
        found = {}
        for path in self.paths:
            try:
                runs = self._search.runs_under(path)
            except FileNotFoundError:
                if not self.is_followed:
                    raise
                runs = {}
            if not runs and len(self.paths) > 1:
                self._search.notes.append(f"{path}: no event files")
            for place, files in runs.items():
                name = os.path.relpath(place, self.path) if self.path else place
                found[name.replace(os.sep, "/")] = files
        return found


def _continues(files: List[_FileReader], paths: List[str]) -> bool:
    if [file.path for file in files] != paths[: len(files)]:
        return False
    return not any(file.was_replaced() for file in files)


def _require_a_tag(logs: _Logs) -> None:
    """Refuse if --tag has matched nothing, unless damage may be the reason."""
    if logs.wanted_tag.found_nothing() and not logs.damage():
        raise _Refusal("; ".join(logs.wanted_tag.misses()))
