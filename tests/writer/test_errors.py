"""Errors and warnings: what they name, also where another library fails."""

import io
import os

import pytest
from judges import files, points
from PIL import Image

import tfevents_lite as lite


class DeviceError(Exception):
    pass


class Broken:
    def fail(self, *args, **options):
        raise DeviceError("lost the device")

    __array__ = savefig = SerializeToString = __str__ = fail


@pytest.mark.parametrize(
    "kind", ["scalar", "scalar_series", "histogram", "image", "figure", "audio", "mesh"]
)
def test_another_librarys_error_comes_out_as_ours(writer, tmp_path, kind):
    with pytest.raises((TypeError, ValueError), match="tag 't'.*Broken"):
        getattr(writer, f"add_{kind}")("t", Broken())
    assert files(tmp_path) == []


def test_such_errors_in_messages_configs_and_weights(writer, tmp_path):
    for call in [
        lambda: writer.add_summary(Broken()),
        lambda: writer.add_hparams({"a": Broken()}, {}),
        lambda: writer.add_embedding([[1]], [Broken()]),
        lambda: lite.save_weights(tmp_path / "w.json", {"a": Broken()}),
    ]:
        with pytest.raises(ValueError, match="DeviceError: lost the device"):
            call()
    assert os.listdir(tmp_path) == []


def test_a_cut_off_image_file_names_the_tag(writer):
    file = io.BytesIO()
    Image.effect_noise((64, 64), 50).save(file, "PNG")
    with pytest.raises(ValueError, match="tag 't'.*truncated"):
        writer.add_image("t", Image.open(io.BytesIO(file.getvalue()[:500])))


def test_a_warning_names_its_step_and_a_call_gives_one(writer, tmp_path):
    for tag in "abcde":
        writer.add_histogram(tag, [1], 0)
    with pytest.warns(UserWarning) as caught:
        writer.add_metrics(dict.fromkeys("abcde", 1), 3)
        writer.add_histogram("a", [1, float("inf")])
    assert [str(each.message)[-40:] for each in caught] == [
        "drop its scalars; and 2 more (at step 3)",
        " 2 values as NaN or infinite (at step 4)",
    ]
    assert points(tmp_path, "e")[-1] == (3, 1)
