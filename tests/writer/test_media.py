"""Images, video and audio, opened by Pillow and wave."""

import io
import math
import tempfile
import wave

import numpy as np
import pytest
from editions import both_editions, full
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp
from judges import files, numpy_hidden, pixels, values
from PIL import Image, ImageSequence

RANDOM = np.random.default_rng(0)
RGB = RANDOM.integers(0, 256, (5, 7, 3), "u1")


def last_image(folder):
    return values(folder)[-1].image.encoded_image_string


def last_sound(folder):
    with wave.open(io.BytesIO(values(folder)[-1].audio.encoded_audio_string)) as file:
        samples = np.frombuffer(file.readframes(file.getnframes()), "<i2")
        return samples.reshape(-1, file.getnchannels()).T.tolist(), file.getframerate()


@both_editions
@given(
    hnp.arrays(
        "u1",
        st.tuples(st.integers(1, 9), st.integers(1, 9), st.sampled_from([1, 3, 4])),
    ),
    st.data(),
)
def test_pixels_survive_in_any_layout(edition, image, choices):
    layouts = st.sampled_from(["CHW", "HWC"])
    axes = choices.draw(st.permutations("HWC") if edition is full else layouts)
    with tempfile.TemporaryDirectory() as folder, edition.Writer(folder) as writer:
        moved = image.transpose(["HWC".index(axis) for axis in axes])
        writer.add_image("i", moved, dataformats="".join(axes))
        data = last_image(folder)
    Image.open(io.BytesIO(data)).verify()
    assert np.atleast_3d(pixels(data)).tolist() == image.tolist()


@both_editions
@pytest.mark.parametrize(
    "row, expected",
    [
        (
            [-0.5, 0.5, 1.0, 1.01, math.nan, math.inf, 1e300],
            [0, 127, 255, 255, 0, 255, 255],
        ),
        ([-1, 0, 1, 200, 256, 2**40], [0, 0, 1, 200, 255, 255]),
        ([True, False], [255, 0]),
        (np.array([-5, 100], "i1"), [0, 100]),
        (np.array([0.5, 300], ">f2"), [127, 255]),
    ],
)
def test_ranges_are_clipped_and_never_wrap(writer, tmp_path, backend, row, expected):
    with backend():
        writer.add_image("i", [np.asarray(row).tolist()], dataformats="HW")
    writer.add_image("i", np.asarray(row)[None], dataformats="HW")
    found = [
        pixels(value.image.encoded_image_string).tolist() for value in values(tmp_path)
    ]
    assert found == [[expected], [expected]]


def test_lists_without_numpy_give_the_same_bytes(writer, tmp_path):
    image = np.concatenate([RANDOM.random(768), np.arange(256) / 255]).reshape(
        4, 16, 16
    )
    sound = RANDOM.uniform(-1.2, 1.2, (2, 500))
    writer.add_image("i", image)
    writer.add_audio("a", sound)
    with numpy_hidden():
        writer.add_image("i", image.tolist())
        writer.add_audio("a", sound.tolist())
    assert values(tmp_path)[:2] == values(tmp_path)[2:]


def test_channels_last_is_recognised(writer, tmp_path):
    writer.add_image("i", RGB)
    assert pixels(last_image(tmp_path)).tolist() == RGB.tolist()
    writer.add_image("i", RGB[..., 0])
    assert pixels(last_image(tmp_path)).tolist() == RGB[..., 0].tolist()
    for options in {}, {"dataformats": "HWC"}:
        writer.add_images("i", [RGB, RGB[::-1]], **options)
        assert (
            pixels(last_image(tmp_path)).tolist()
            == np.hstack([RGB, RGB[::-1]]).tolist()
        )


@pytest.mark.parametrize("layout", ["CHW", "HWC"])
def test_one_image_as_nested_lists_is_not_taken_for_a_batch(writer, tmp_path, layout):
    image = RGB.transpose(["HWC".index(axis) for axis in layout])
    for given_image in image, image.tolist():
        writer.add_images("i", given_image, dataformats=layout)
        assert pixels(last_image(tmp_path)).tolist() == RGB.tolist()


@pytest.mark.parametrize("mode", ["RGB", "RGBA", "L", "1", "P", "LA", "CMYK"])
def test_pillow_images(writer, tmp_path, mode):
    # Three rows: its shape would fit CHW too.
    image = Image.fromarray(RGB[:3]).convert(mode)
    writer.add_image("i", image)
    assert (
        pixels(last_image(tmp_path), "RGBA").tolist()
        == np.array(image.convert("RGBA")).tolist()
    )


@pytest.mark.parametrize("kind", ["PNG", "JPEG", "GIF"])
def test_ready_made_bytes_pass_through(writer, tmp_path, kind):
    file = io.BytesIO()
    Image.fromarray(RGB).save(file, kind)
    writer.add_image("i", file.getvalue())
    assert last_image(tmp_path) == file.getvalue()


@pytest.mark.parametrize("close", [True, False])
def test_figures_are_closed_on_request(writer, tmp_path, close):
    import matplotlib.pyplot as plt

    figure = plt.figure(figsize=(2, 1), dpi=10, facecolor="red")
    writer.add_figure("f", [figure, figure], close=close)
    assert pixels(last_image(tmp_path)).tolist() == [[[255, 0, 0]] * 40] * 10
    assert plt.fignum_exists(figure.number) != close
    plt.close(figure)


@pytest.mark.parametrize("count", [1, 3, 4, 5])
def test_video_frames_are_tiled_as_torch_tiles_them(torch, writer, tmp_path, count):
    from torch.utils.tensorboard._utils import _prepare_video

    video = RANDOM.integers(0, 256, (count, 4, 3, 5, 6), "u1")
    writer.add_video("v", video, fps=8)
    writer.add_video("v", video.transpose(0, 1, 3, 4, 2), fps=8)
    first, second = (value.image.encoded_image_string for value in values(tmp_path))
    animation = Image.open(io.BytesIO(first))
    frames = [np.array(frame).tolist() for frame in ImageSequence.Iterator(animation)]
    assert frames == np.rint(_prepare_video(video) * 255).tolist() and first == second
    assert (animation.info["duration"], animation.info["loop"]) == (125, 0)


@pytest.mark.parametrize(
    "sound, expected",
    [
        ([0.5, -2.0, 2.0, math.nan], [[16383, -32767, 32767, 0]]),
        (np.array([[-32768, 5, 32767]], ">i2"), [[-32768, 5, 32767]]),
        ([-32768, 5, 32767], [[-32768, 5, 32767]]),
        ([[1, 2, 3], [4, 5, 6]], [[1, 2, 3], [4, 5, 6]]),
        ([[1, 4], [2, 5], [3, 6]], [[1, 2, 3], [4, 5, 6]]),
        ([1.0], [[32767]]),
    ],
)
def test_audio_samples(writer, tmp_path, backend, sound, expected):
    with backend():
        writer.add_audio("a", sound, sample_rate=8000)
    assert last_sound(tmp_path) == (expected, 8000)


def test_integers_past_16_bits_are_not_clipped_silently(writer, tmp_path):
    with pytest.warns(UserWarning, match="past 16 bits"):
        writer.add_audio("a", np.array([1, 2**20], "i4"))
    assert last_sound(tmp_path)[0] == [[1, 32767]]


@pytest.mark.parametrize(
    "kind", ["image", "images", "figure", "video", "audio", "mesh"]
)
def test_empty_data_warns_and_writes_nothing(writer, tmp_path, kind):
    with pytest.warns(UserWarning, match="'t'.*empty"):
        getattr(writer, f"add_{kind}")("t", [])
    assert files(tmp_path) == []


@pytest.mark.parametrize(
    "kind, data, options, cause",
    [
        (
            "image",
            np.zeros((2, 5, 5)),
            {},
            r"1, 3 or 4 channels, got shape \(2, 5, 5\)",
        ),
        ("image", np.zeros((3, 5, 5)), {"dataformats": "HWC"}, "expected HWC"),
        ("image", np.zeros((5, 5)), {"dataformats": "HH"}, "dataformats needs"),
        ("image", b"<svg>", {}, "PNG, JPEG or GIF"),
        ("image", np.zeros((5, 5), complex), {}, "real numbers"),
        ("figure", RGB, {}, "matplotlib figure"),
        (
            "video",
            np.zeros((2, 3, 5, 3)),
            {},
            "expected NTCHW",
        ),  # both TCHW and THWC fit
        ("video", np.zeros((1, 2, 3, 5, 5)), {"fps": 0}, "fps"),
        ("audio", np.zeros((3, 9)), {}, "mono or stereo"),
        ("audio", [0.0], {"sample_rate": 0}, "sample_rate"),
        ("mesh", np.zeros((1, 4, 2)), {}, "VERTEX of shape"),
        ("text", 3, {}, "expected a str, got int"),
    ],
)
def test_wrong_calls_name_the_cause(writer, tmp_path, kind, data, options, cause):
    with pytest.raises((TypeError, ValueError), match=f"'t'.*{cause}"):
        getattr(writer, f"add_{kind}")("t", data, **options)
    assert files(tmp_path) == []


def test_each_image_of_a_list_keeps_its_own_range(writer, tmp_path):
    writer.add_images("i", [np.full((1, 1, 1), 1, "u1"), np.full((1, 1, 1), 0.5)])
    assert pixels(last_image(tmp_path)).tolist() == [[1, 127]]


def test_a_chart_that_is_no_pair_is_named(writer):
    with pytest.raises(ValueError, match="Multiline"):
        writer.add_custom_scalars({"c": {"t": {"a": 1, "b": 2}}})


def test_mesh_colours_from_0_to_1_draw_a_warning(writer):
    corners = [[0, 0, 0], [1, 1, 1]]
    writer.add_mesh("m", corners, colors=[[0, 0, 0], [0, 0, 0]])
    writer.add_mesh("m", corners, colors=[[0.5, 0, 0], [200, 0, 0]])
    with pytest.warns(UserWarning, match=r"'m': colours are 0..255.*\(at step 2\)"):
        writer.add_mesh("m", corners, colors=[[0.9, 0.2, 0.4], [0.1, 0.8, 1]])
