"""Looking at the logs again and again, at little cost to a shared machine."""

import math
import time
from typing import Callable, Iterator, List, Tuple

from viewer.records.files import _FileReader
from viewer.runs.logs import _Logs

_POLL_SECONDS = 1.0

# Seconds of rest for each second of the processor's time.
_REST_AFTER_LOOKING = 100
_REST_AFTER_A_CHANGE = 3


def _looks(logs: _Logs, window: Callable[[], object] = lambda: None) -> Iterator[bool]:
    """Yield without end whether the logs have changed; at first, that they have.

    The caller reads what is new. A rest ends early if `window` gives something new.
    """
    seen = _extent(logs)
    shape = window()
    yield True
    rest = 0.0
    while True:
        for _ in range(max(math.ceil(rest / _POLL_SECONDS), 1)):
            time.sleep(_POLL_SECONDS)
            if window() != shape:
                break

        began = time.process_time()
        seen = seen[0], len(logs.damage())  # with what the caller's reading has found
        logs.refresh()
        before, seen = seen, _extent(logs)
        shape = window()
        looked = time.process_time()
        yield seen != before

        factor = _REST_AFTER_LOOKING if seen == before else _REST_AFTER_A_CHANGE
        rest = _REST_AFTER_LOOKING * (looked - began)
        rest += factor * (time.process_time() - looked)


def _extent(logs: _Logs) -> Tuple[List[Tuple[_FileReader, int]], int]:
    files = [(file, file.size) for run in logs.runs for file in run.files]
    return files, len(logs.damage())
