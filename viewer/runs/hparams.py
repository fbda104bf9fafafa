"""The hparams that a run has logged."""

import re
from typing import Dict, Union

from tfevents_lite import _HPARAMS_TAG
from viewer.records.decoder import _decode, _Message

_HParam = Union[bool, float, str]
_HParams = Dict[str, _HParam]

_CONFIG_TAG = re.compile(re.escape(_HPARAMS_TAG.encode("ascii")))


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
