"""Copies of 1.2's reader take private names from the writer beside them.

They refuse a writer whose _INTERFACE is not 1. So raise that number, and delete this
file, if one of the names must change.
"""

import hashlib
import inspect

import tfevents_lite

TAKEN = """
    Array _CRC_MASK_DELTA _CRC_SIZE _DELIMITED _DTYPES _FIXED_SIZES _HEADER_SIZE
    _HPARAMS_TAG _LEGACY_KINDS _MAX_SIZE _PROJECTOR_CONFIG _Path _SESSION_START
    _STEP_KEY _TIME_KEY _VARINT _change_table _deeper _delimited _event_file_names
    _folder_name _read_varint _record _record_header _replace_file _signed _split
    _unpack_numbers crc32c masked_crc32c
""".split()


def described(name):
    """A name; a function or a record with its parameters."""
    item = getattr(tfevents_lite, name)
    has_parameters = inspect.isfunction(item) or hasattr(item, "_fields")
    return f"{name}{list(inspect.signature(item).parameters) if has_parameters else ''}"


def test_the_writer_has_what_its_number_promises():
    digest = hashlib.sha256(" ".join(map(described, TAKEN)).encode()).hexdigest()[:12]
    assert (tfevents_lite._INTERFACE, digest) == (1, "7468075c6cc4")
