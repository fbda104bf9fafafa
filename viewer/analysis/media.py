"""The images, clips and text inside an event, as files."""

import re
from typing import List, NamedTuple

from viewer.basics.sequences import _evenly
from viewer.records.decoder import _Message
from viewer.records.tensors import _dim_sizes, _without_fences
from viewer.runs.points import _LoggedEntry

_MEDIA_KINDS = ("images", "audio", "text")

# A file is known by its first bytes, not by what its event claims.
_FORMATS = [
    (rb"\x89PNG", ".png", "image/png"),
    (rb"\xff\xd8\xff", ".jpg", "image/jpeg"),
    (rb"GIF8", ".gif", "image/gif"),
    (rb"RIFF....WEBP", ".webp", "image/webp"),
    (rb"BM", ".bmp", "image/bmp"),
    (rb"RIFF....WAVE", ".wav", "audio/wav"),
    (rb"fLaC", ".flac", "audio/flac"),
    (rb"OggS", ".ogg", "audio/ogg"),
    (rb"ID3|\xff[\xf2\xf3\xfa\xfb]", ".mp3", "audio/mpeg"),
]


class _Medium(NamedTuple):
    data: bytes
    suffix: str
    mime_type: str


def _at_even_steps(entries: List[_LoggedEntry], count: int) -> List[_LoggedEntry]:
    """Choose at most `count` steps, each with all its entries."""
    steps = set(_evenly(sorted({entry.step for entry in entries}), count))
    return [entry for entry in entries if entry.step in steps]


def _media(entry: _LoggedEntry) -> List[_Medium]:
    """Return the images, the clips or the text that one step of a tag holds."""
    value = entry.load()
    tensor = value.get("tensor", {})
    strings = tensor.get("string_val", [])
    if entry.kind == "text":
        return [_Medium(_joined_text(tensor), ".txt", "text/plain")]

    if "image" in value:
        files = [value["image"].get("encoded_image_string", b"")]
    elif "audio" in value:
        files = [value["audio"].get("encoded_audio_string", b"")]
    elif entry.kind == "images":
        files = strings[2:]  # after the width and the height
    else:
        files = strings[0::2]  # each clip is followed by its label
    return [_recognized(data) for data in files]


def _recognized(data: bytes) -> _Medium:
    for start, suffix, mime_type in _FORMATS:
        if re.match(start, data, re.DOTALL):
            return _Medium(data, suffix, mime_type)
    return _Medium(data, ".bin", "application/octet-stream")


def _text_rows(tensor: _Message) -> List[List[bytes]]:
    """Return a table's strings by row; of a list, each is a row."""
    strings = tensor.get("string_val", [])
    sizes = _dim_sizes(tensor.get("tensor_shape", {}))
    width = max(sizes[-1], 1) if len(sizes) > 1 else 1
    return [strings[at : at + width] for at in range(0, len(strings), width)]


def _joined_text(tensor: _Message) -> bytes:
    """Put each row on a line, with tabs between its strings."""
    rows = _text_rows(tensor)
    return b"\n".join(b"\t".join(map(_without_fences, row)) for row in rows)
