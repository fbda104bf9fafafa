"""The one place where tests reach into the writer to make things go wrong."""

import io
import os
import resource
from contextlib import contextmanager

import tfevents_lite
from small import tfevents_lite as small


class _SmallEditionsFile(io.FileIO):
    """Unlike FileIO itself, it lets its methods be replaced."""


class Injector:
    def __init__(self, monkeypatch):
        self._monkeypatch = monkeypatch
        monkeypatch.setattr(small, "FileIO", _SmallEditionsFile)

    def _replace_write(self, write):
        for kind in tfevents_lite._AppendOnlyFile, _SmallEditionsFile:
            self._monkeypatch.setattr(kind, "write", write, raising=False)

    def into_next_write(self, then, after_bytes=20):
        """Cut the next write to an event file short, and call `then` as it returns."""

        def write(file, data):
            self._replace_write(io.FileIO.write)
            written = io.FileIO.write(file, data[:after_bytes])
            then()
            return written

        self._replace_write(write)

    def fail_next_write(self, error, after_bytes=20):
        def fail():
            raise error

        self.into_next_write(fail, after_bytes)

    def fail_every_write(self, error):
        def write(file, data):
            raise error

        self._replace_write(write)

    def system_call(self, name, replacement):
        """Replace a function of the module os."""
        self._monkeypatch.setattr(os, name, replacement)

    def count_calls(self, module, name):
        """Return a list that collects the arguments of each call."""
        calls = []
        original = getattr(module, name)

        def counted(*args, **options):
            calls.append(args)
            return original(*args, **options)

        self._monkeypatch.setattr(module, name, counted)
        return calls

    def small_tables(self, size):
        self._monkeypatch.setattr(tfevents_lite, "_MAX_REMEMBERED", size)

    def forbid_python_numbers(self):
        """Fail any call that turns an array into a list."""
        self._monkeypatch.setattr(tfevents_lite, "_numbers", None)

    def cpu_as_device(self, piece=None):
        """Send tensors on the CPU down the paths for an accelerator.

        Return a list that gets the size of each transfer.
        """
        self._monkeypatch.setattr(tfevents_lite, "_is_on_device", lambda tensor: True)
        if piece:
            self._monkeypatch.setattr(tfevents_lite, "_DEVICE_PIECE", piece)
        transfers = []
        original = tfevents_lite._torch_bytes

        def counted(tensor):
            transfers.append(tensor.numel() * tensor.element_size())
            return original(tensor)

        self._monkeypatch.setattr(tfevents_lite, "_torch_bytes", counted)
        return transfers

    def no_float64_on_the_device(self):
        self._monkeypatch.setattr(tfevents_lite, "_has_float64", lambda tensor: False)

    def undo(self):
        self._monkeypatch.undo()

    @contextmanager
    def full_disk(self, room=100_000):
        """No file can grow past `room` bytes."""
        limits = resource.getrlimit(resource.RLIMIT_FSIZE)
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
        try:
            yield
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
