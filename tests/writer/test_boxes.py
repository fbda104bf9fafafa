"""add_image_with_boxes, opened by Pillow."""

import math

import numpy as np
import pytest
from judges import files, pixels, values

BLACK = np.zeros((3, 40, 90))


def drawn(writer, *args, **options):
    writer.add_image_with_boxes("t", *args, **options)
    return pixels(values(writer.log_dir)[-1].image.encoded_image_string)


def test_outlines_lie_where_torch_draws_them(torch, writer):
    from torch.utils.tensorboard.summary import image_boxes

    boxes = np.array([[2, 3, 20, 30], [15, 0, 89, 39]])
    (theirs,) = image_boxes("t", BLACK, boxes).value
    # torch's lines are two pixels wide, and ours one.
    ours = drawn(writer, BLACK, torch.tensor(boxes))[..., 0] > 0
    assert (pixels(theirs.image.encoded_image_string)[ours, 0] > 0).mean() > 0.99
    assert ours[3, 2:21].all() and ours[3:31, 20].all() and not ours[4:30, 3:15].any()


def test_boxes_are_clipped_and_one_with_nan_is_left_out(writer, backend):
    boxes = [[-5, -math.inf, 1e300, 10], [math.nan, 20, 30, 30], [100, 0, 120, 9]]
    with pytest.warns(UserWarning, match="NaN"), backend():
        writer.add_image_with_boxes("t", BLACK.tolist(), boxes)
    expected = np.zeros((40, 90), bool)
    expected[[0, 10], :] = expected[:11, [0, 89]] = True
    found = pixels(values(writer.log_dir)[0].image.encoded_image_string)
    assert np.array_equal(found[..., 0] > 0, expected)


def test_every_character_has_a_glyph_of_its_own(writer):
    characters = "abcdefghijklmnopqrstuvwxyz0123456789 .,:-_+=%/()[]<>#'!?"
    letters = [
        drawn(writer, BLACK, [[0, 20, 9, 29]], labels=each)[..., 1].tobytes()
        for each in characters + "字"
    ]
    assert len(set(letters)) == len(characters) and letters[-1] == letters[-2]


def test_a_label_at_the_edge_stays_whole(writer):
    inside = drawn(writer, BLACK, [[5, 20, 9, 29]], labels=["cat 0.9"])
    at_edge = drawn(writer, BLACK, [[85, 0, 89, 9]], labels=["cat 0.9"])
    assert (inside[..., 1] > 0).sum() == (at_edge[..., 1] > 0).sum() > 50
    assert drawn(writer, BLACK, [[0, 0, 5, 5]], labels=["x" * 10**6]).shape[1] == 90


def test_grey_gets_colour_and_rescale_moves_the_boxes(writer):
    grey = np.arange(12, dtype="u1").reshape(3, 4)
    found = drawn(writer, grey, [[1, 1, 1, 1]], rescale=2, dataformats="HW")
    expected = np.stack([grey.repeat(2, 0).repeat(2, 1)] * 3, -1)
    expected[2, 2] = 208, 0, 0
    assert found.tolist() == expected.tolist()
    assert drawn(writer, np.ones((4, 2, 2)), []).tolist() == [[[255] * 4] * 2] * 2


def test_labels_that_do_not_match_are_left_out_with_a_warning(writer):
    with pytest.warns(UserWarning, match="2 labels, as there are 1 boxes"):
        assert not drawn(writer, BLACK, [[0, 20, 9, 29]], labels=[1, 2])[..., 1].any()


@pytest.mark.parametrize(
    "boxes, rescale, cause",
    [([[1, 2, 3]], 1, r"\[n, 4\]"), ([], 0, "rescale"), ([], 1e9, "rescale")],
)
def test_wrong_calls_write_nothing(writer, tmp_path, boxes, rescale, cause):
    with pytest.raises(ValueError, match=f"'t'.*{cause}"):
        writer.add_image_with_boxes("t", BLACK, boxes, rescale=rescale)
    assert files(tmp_path) == []


def test_two_problems_in_one_call_are_both_named(writer):
    with pytest.warns(UserWarning) as caught:
        drawn(writer, BLACK, [[math.nan] * 4] * 3, labels="one")
    (message,) = [str(each.message) for each in caught]
    assert "left out 1 labels" in message and "have a NaN" in message
