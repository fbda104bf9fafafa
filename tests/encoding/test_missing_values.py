"""Masked values, pandas.NA and deep images: nothing turns into wrong data."""

import io
import math
import struct
import warnings
import wave

import numpy as np
import pandas
import pytest
from judges import files, points, values
from loader import first_row, load
from PIL import Image
from tensorboard.util.tensor_util import make_ndarray

import tfevents_lite as lite

pytestmark = pytest.mark.filterwarnings("ignore:tag ")


def test_a_masked_cost_is_nan_and_never_the_best(tmp_path):
    masked = np.ma.masked_invalid([np.nan, np.nan]).mean()
    with lite.Writer(tmp_path) as writer:
        checkpoints = lite.Checkpoints(tmp_path / "saved", writer=writer)
        for step, cost in enumerate([0.9, masked, 0.5]):
            checkpoints.update(step, {"w": [step]}, 1, cost)
    assert math.isnan(make_ndarray(load(tmp_path, "cost/test")[1].tensor_proto))
    assert checkpoints.restore().step == 2


def test_a_masked_pixel_leaves_the_others_alone(tmp_path):
    image = np.ma.masked_equal(np.array([[7, 10, 100, 200]], "uint8"), 7)
    with lite.Writer(tmp_path) as writer:
        writer.add_image("t", image, dataformats="HW")
    assert first_row(tmp_path, "t") == [0, 10, 100, 200]


@pytest.mark.parametrize("dtype, white", [("float32", 1), ("uint16", 65535)])
def test_deep_pillow_images_keep_their_shades(tmp_path, dtype, white):
    ramp = (np.array([[0, 0.25, 0.5, 1]]) * white).astype(dtype)
    with lite.Writer(tmp_path) as writer:
        writer.add_image("t", Image.fromarray(ramp))
    assert first_row(tmp_path, "t") == pytest.approx([0, 64, 128, 255], abs=1)


def test_a_table_of_labels_gives_its_rows(tmp_path):
    labels = pandas.DataFrame({"kind": ["cat", "dog"], "source": ["a", "b"]})
    with lite.Writer(tmp_path) as writer:
        writer.add_embedding([[1], [2]], labels)
    (path,) = tmp_path.rglob("metadata.tsv")
    assert path.read_text().split() == ["kind", "source", "cat", "a", "dog", "b"]


def test_weights_given_as_a_generator_reach_every_file(tmp_path):
    checkpoints = lite.Checkpoints(tmp_path, snapshot_every=1)
    checkpoints.update(0, {"w": (x for x in [1.5, 2.5])}, 1, 1)
    assert "2.5" in (tmp_path / "network-0.txt").read_text()
    assert checkpoints.restore().weights["w"].tolist() == [1.5, 2.5]


def test_each_problem_of_a_tag_has_its_warning(tmp_path):
    with (
        lite.Writer(tmp_path) as writer,
        warnings.catch_warnings(record=True) as caught,
    ):
        warnings.simplefilter("always")
        writer.add_histogram("h", [1, math.nan])
        writer.add_scalar("h", 1)
    assert len(caught) == 2


MISSING = [np.ma.masked, pandas.NA, np.ma.array([5], mask=[True]), [pandas.NA]]


@pytest.mark.parametrize("missing", MISSING, ids=range(len(MISSING)))
def test_a_missing_number_is_nan_in_every_method(writer, tmp_path, missing):
    for _ in range(3):  # the later calls take the fast path
        writer.add_scalar("a", missing)
        writer.add_scalars("m", {"k": missing})
    writer.add_scalar_series("a", [missing])
    writer.add_hparams({"gap": missing}, {"a": missing})
    found = points(tmp_path, "a") + points(tmp_path / "m_k", "m")
    assert len(found) == 8 and all(math.isnan(value) for _, value in found)
    assert b"nan" in values(tmp_path)[-2].metadata.plugin_data.content


@pytest.mark.parametrize("missing", MISSING[:2], ids=["masked", "NA"])
def test_a_missing_step_is_refused(writer, tmp_path, missing):
    with pytest.raises((TypeError, ValueError), match="'a'.*step"):
        writer.add_scalar("a", 1, missing)
    assert files(tmp_path) == []


@pytest.mark.parametrize(
    "image",
    [
        [[pandas.NA, 10, 200]],
        [[np.ma.masked, np.uint8(10), 200]],
        [np.ma.masked_equal(np.array([7, 10, 200], "u1"), 7)],
        pandas.DataFrame([[None, 10, 200]], dtype="Int64"),
        np.ma.masked_equal(np.array([[7, 10.5 / 255, 200.5 / 255]]), 7),
    ],
    ids=range(5),
)
def test_a_missing_pixel_is_black_and_changes_no_scale(writer, tmp_path, image):
    writer.add_image("t", image, dataformats="HW")
    assert first_row(tmp_path, "t") == [0, 10, 200]


def test_a_masked_sample_is_silence(writer, tmp_path):
    writer.add_audio("t", np.ma.masked_equal(np.array([7, 100, -3], "i2"), 7))
    with wave.open(io.BytesIO(values(tmp_path)[0].audio.encoded_audio_string)) as file:
        assert struct.unpack("<3h", file.readframes(3)) == (0, 100, -3)


@pytest.mark.filterwarnings("ignore:.*MaskedTensor")
def test_torchs_masked_tensors(torch, writer, tmp_path):
    mask = torch.tensor([True, False, True])
    writer.add_histogram("h", torch.masked.masked_tensor(torch.arange(3.0), mask))
    assert (values(tmp_path)[0].histo.num, values(tmp_path)[0].histo.sum) == (2, 2)


@pytest.mark.parametrize(
    "mode, white", [("I", 65535), ("I", 255), ("I;16B", 65535), ("I;16L", 65535)]
)
def test_other_deep_modes_alone_and_in_a_batch(writer, tmp_path, mode, white, backend):
    image = Image.new(mode, (3, 1))
    for x, share in enumerate([0, 0.2, 1]):
        image.putpixel((x, 0), round(share * white))
    with backend():
        writer.add_images("t", [image, image])
        writer.add_histogram("h", image)
    assert first_row(tmp_path, "t") == [0, 51, 255] * 2
    assert values(tmp_path)[1].histo.max == white


def test_missing_labels_keep_their_rows(writer, tmp_path):
    writer.add_embedding([[1], [2]], np.ma.masked_equal([7, 8], 7), tag="a")
    writer.add_embedding([[1], [2]], pandas.Series([None, 8], dtype="Int64"), tag="b")
    tables = [path.read_text() for path in tmp_path.rglob("metadata.tsv")]
    assert tables == ["nan\n8\n"] * 2


def test_missing_values_in_a_table_count_as_nan(tmp_path):
    table = pandas.DataFrame({"a": [1, None], "b": [0, 1]}, dtype="Float64")
    with lite.Writer(tmp_path) as writer:
        writer.add_histogram("h", table)
    assert make_ndarray(load(tmp_path, "h")[0].tensor_proto)[:, 2].sum() == 3
