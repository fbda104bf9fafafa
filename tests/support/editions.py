"""The two writers, and a mark that runs a test on each."""

import pytest

import tfevents_lite as full
from small import tfevents_lite as small

# Sets the fixture `edition` to each module in turn; `writer` follows it.
both_editions = pytest.mark.parametrize(
    "edition", [full, small], ids=["full", "small"], indirect=True
)
