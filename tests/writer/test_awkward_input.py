"""Ordinary input that must not stop a job, and errors from other libraries."""

import os
from pathlib import Path

import numpy as np
import pytest
from judges import values

import tfevents_lite as lite

pytestmark = pytest.mark.filterwarnings("ignore:tag ")


def test_any_config_value_is_shown(tmp_path):
    with lite.Writer(tmp_path) as writer:
        writer.add_hparams(
            {"dtype": np.float32, "data": os.fsdecode(b"/data/caf\xe9")}, {}
        )
        written = Path(writer.filename).read_bytes()
    assert b"float32" in written and b"/data/caf" in written


def test_a_tensor_without_values_in_a_config_is_shown_as_text(torch, writer, tmp_path):
    writer.add_hparams({"w": torch.ones(2, device="meta"), "cls": torch.Tensor}, {})
    content = values(tmp_path)[0].metadata.plugin_data.content
    assert b"meta" in content and b"torch.Tensor" in content
