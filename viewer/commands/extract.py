"""`extract`: images, audio and text as files."""

import argparse
import os
import unicodedata
from typing import Dict

from tfevents_lite import _folder_name
from viewer.analysis.media import _MEDIA_KINDS, _media
from viewer.basics.wording import _counted, _Refusal
from viewer.commands.command import _Command
from viewer.commands.output import _destination, _write_inside
from viewer.runs.logs import _Logs
from viewer.runs.points import _LoggedEntry
from viewer.terminal.console import _Console


class _Names:
    """Hands out paths in a folder, which differ even where case does not count."""

    def __init__(self, folder: str) -> None:
        self._folder = folder
        self._uses: Dict[str, int] = {}
        self._runs = {".": folder}

    def new(self, parent: str, stem: str, suffix: str = "") -> str:
        """Return a new path. A name that is taken gets ~2, then ~3, and so on."""
        stem = "".join(char if char.isprintable() else "_" for char in stem)
        path = os.path.join(parent, _folder_name(stem) + suffix)
        wanted = self._key(path)
        while self._key(path) in self._uses:
            self._uses[wanted] += 1
            name = _folder_name(f"{stem}~{self._uses[wanted]}")
            path = os.path.join(parent, name + suffix)
        self._uses[self._key(path)] = 1
        return path

    def of_run(self, name: str) -> str:
        """Return a run's folder. Runs are nested as they were."""
        if name not in self._runs:
            parent, _, last = name.rpartition("/")
            self._runs[name] = self.new(self.of_run(parent or "."), last)
        return self._runs[name]

    @staticmethod
    def _key(path: str) -> str:
        return unicodedata.normalize("NFC", path).casefold()


def _extract(logs: _Logs, args: argparse.Namespace, console: _Console) -> None:
    names = _Names(args.output)
    run_folders = [names.of_run(run.name) for run in logs.runs]  # before any tag's
    count = 0
    for run, run_folder in zip(logs.runs, run_folders):
        folders: Dict[str, str] = {}
        for batch in run.surviving(rewind=False):
            for entry in batch.entries:
                if entry.kind not in _MEDIA_KINDS:
                    continue
                if entry.tag not in folders:
                    name = entry.tag.replace("/", "_")
                    folders[entry.tag] = names.new(run_folder, name)
                count += _extract_entry(entry, folders[entry.tag], names, args.output)

    if not count and not logs.damage():
        misses = logs.wanted_tag.misses()
        raise _Refusal("; ".join([f"{logs}: no images, audio or text", *misses]))
    console.print([f"Wrote {_counted(count, 'file')} to {args.output}"])


def _extract_entry(entry: _LoggedEntry, folder: str, names: _Names, output: str) -> int:
    """Write one step of a tag, and return the number of its files."""
    media = _media(entry)
    for index, medium in enumerate(media):
        stem = f"{entry.step:06}"
        if len(media) > 1:
            stem += f"-{index}"
        _write_inside(output, names.new(folder, stem, medium.suffix), [medium.data])
    return len(media)


_EXTRACT_COMMAND = _Command(
    "extract",
    _extract,
    "images, audio and text as files, by run, tag and step",
    [_destination("FOLDER", "where to put the files")],
    takes_several_paths=False,
)
