"""The hparams that a run has logged."""

import json
import re
from typing import Dict, Union

from tfevents_lite import _HPARAMS_TAG
from viewer.records.decoder import _decode, _Message
from viewer.records.tensors import _without_fences

_HParam = Union[bool, float, str]
_HParams = Dict[str, _HParam]

_CONFIG_PATTERN = re.compile(re.escape(_HPARAMS_TAG.encode("ascii")))

# The text in which transformers logs its settings, as JSON.
_ARGS_TAGS = ("args", "args/text_summary")
_ARGS_PATTERN = re.compile(b"args")


def _config(value: _Message) -> _HParams:
    """Return the hparams in a session's start. TensorBoard shows only these types."""
    content = value.get("metadata", {}).get("plugin_data", {}).get("content", b"")
    start = _decode("HParamsPluginData", content, {}).get("session_start_info", {})
    config = {}
    for hparam in start.get("hparams", ()):
        given = hparam.get("value", {})
        for name in "number_value", "string_value", "bool_value":
            if name in given:
                config[hparam.get("key", "")] = given[name]
    return dict(sorted(config.items()))


def _config_in_text(value: _Message) -> _HParams:
    """Return the items of a JSON object; none if the text is anything else."""
    try:
        (text,) = value.get("tensor", {}).get("string_val", [])
        found = json.loads(_without_fences(text))
        if not isinstance(found, dict):
            return {}
        return {name: _json_hparam(found[name]) for name in sorted(found)}
    except (ValueError, RecursionError):
        return {}


def _json_hparam(item: object) -> _HParam:
    if isinstance(item, (bool, float, str)):
        return item
    if isinstance(item, int) and abs(item) < 2**53:  # which a float holds exactly
        return float(item)
    return json.dumps(item, ensure_ascii=False, sort_keys=True)
