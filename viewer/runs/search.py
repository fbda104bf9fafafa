"""Which files under a path are event files, and what is passed over."""

import os
import re
from typing import Dict, List, Set

from tfevents_lite import _event_file_names
from viewer.records.files import DamagedFile

# While rsync receives NAME, it writes .NAME.XXXXXX, or into one of these folders.
_HALF_COPY = re.compile(r"\.(.+)\.[A-Za-z0-9]{6}")
_HALF_COPY_FOLDERS = (".rsync-partial", ".~tmp~")

_USUAL_PREFIX = "events.out.tfevents."
_STAMPED = re.compile(r"tfevents\.[0-9]")  # as every writer names its files
_OTHER_FILE = re.compile(r"tfevents[-_]lite|\.(py[cio]?|ipynb|sh|html|svg|csv)$")


def _is_event_name(name: str) -> bool:
    """Say whether a file counts as an event file, by its name.

    As for TensorBoard, that has "tfevents" in it. But so may the name of a program,
    such as the writer, and that of a page or figure which a command wrote.
    """
    if name.startswith(_USUAL_PREFIX) or _STAMPED.search(name):
        return True
    return "tfevents" in name and not _OTHER_FILE.search(name)


def _lies_in(path: str, folder: str) -> bool:
    """Say whether a path is a folder or lies in it, once links are followed."""
    path, folder = [
        os.path.normcase(os.path.join(os.path.realpath(each), ""))
        for each in (path, folder)
    ]
    return path.startswith(folder)


class _Search:
    """Finds event files, and keeps account of all that it has to pass over."""

    def __init__(self) -> None:
        self.unreadable: List[DamagedFile] = []
        self.notes: List[str] = []

    def runs_under(self, path: str) -> Dict[str, List[str]]:
        """Return event files by their folder; a file stands for itself."""
        if not os.path.isdir(path):
            os.stat(path)  # raises if it is missing
            return {path: [path]}

        found = {}
        seen = set()
        walk = os.walk(path, onerror=self._note_unreadable, followlinks=True)
        for folder, children, names in walk:
            seen.add(os.path.realpath(folder))
            children[:] = [
                child
                for child in sorted(children)
                if child not in _HALF_COPY_FOLDERS
                and not self._leads_back(os.path.join(folder, child), path, seen)
            ]
            self._note_dead_links(folder, names)
            files = self.files_in(folder)
            if files:
                found[folder] = files
        return found

    def files_in(self, folder: str) -> List[str]:
        files = []
        names = list(filter(_is_event_name, _event_file_names(folder)))
        for name in names:
            path = os.path.join(folder, name)
            half_copy = _HALF_COPY.fullmatch(name)
            if half_copy:
                if half_copy[1] not in names:
                    self.notes.append(f"{path}: passed over, as an unfinished copy")
                continue
            try:
                os.stat(path)
            except OSError as error:
                self._note_unreadable(error)
                continue
            if os.path.isfile(path):
                files.append(path)
            elif not os.path.isdir(path):  # to open a pipe might take for ever
                self.notes.append(f"{path}: passed over, as it is no regular file")
        return files

    def _leads_back(self, child: str, top: str, seen: Set[str]) -> bool:
        """Say whether this is a link to a folder seen, or to one above the search."""
        if not os.path.islink(child):
            return False
        if _lies_in(os.path.dirname(child), child) or _lies_in(top, child):
            return True
        is_seen = os.path.realpath(child) in seen
        if is_seen and _Search().files_in(child):
            self.notes.append(f"{child}: passed over, as its run has a name already")
        return is_seen

    def _note_dead_links(self, folder: str, names: List[str]) -> None:
        """Any of them may have led to a run."""
        for name in sorted(names):
            path = os.path.join(folder, name)
            if not _is_event_name(name) and os.path.islink(path):
                if not os.path.exists(path):
                    self.notes.append(f"{path}: the link leads nowhere")

    def _note_unreadable(self, error: OSError) -> None:
        cause = str(error.strerror)
        if isinstance(error, FileNotFoundError) and os.path.islink(error.filename):
            cause = "the link leads nowhere"
        self.unreadable.append(DamagedFile(error.filename, 0, cause))
