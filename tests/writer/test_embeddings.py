"""The projector's files, with the config read by protobuf's own text parser."""

import os

import numpy as np
import pytest
from google.protobuf import text_format
from judges import pixels
from tbserve import serve
from tensorboard.plugins.projector.projector_config_pb2 import ProjectorConfig

from tfevents_lite import Writer


def entries(folder):
    text = (folder / "projector_config.pbtxt").read_text(encoding="utf-8")
    return list(text_format.Parse(text, ProjectorConfig()).embeddings)


@pytest.mark.parametrize(
    "labels, header, expected",
    [
        (["a\tb", "", "c\r\nd", " \u2028"], None, "a b\n(empty)\nc  d\n(empty)\n"),
        (np.arange(4), ["only"], "0\n1\n2\n3\n"),
        (
            [("a", 1), ("", ""), ("\n", 2), ("é", 3)],
            ["x", "y"],
            "x\ty\na\t1\n(empty)\t(empty)\n(empty)\t2\né\t3\n",
        ),
    ],
)
def test_labels_keep_their_rows(writer, tmp_path, labels, header, expected):
    writer.add_embedding(np.eye(4), labels, metadata_header=header)
    assert (
        tmp_path / entries(tmp_path)[0].metadata_path
    ).read_bytes() == expected.encode()


def test_tags_stay_text_and_inside_the_folder(writer, tmp_path):
    tags = ['"} embeddings {\n', "..", "../é", "a/b", "a%2fb", "", "\\", "x" * 300]
    for i, tag in enumerate(tags):
        writer.add_embedding([[i, 0.1]], tag=tag)
    assert [entry.tensor_name for entry in entries(tmp_path)] == [
        f"{t}:00000" for t in tags
    ]
    for i, entry in enumerate(entries(tmp_path)):
        path = (tmp_path / entry.tensor_path).resolve()
        assert (
            path.parent.parent == tmp_path / "00000"
            and path.read_text() == f"{i}.0\t0.1\n"
        )


@pytest.mark.parametrize(
    "resave",
    [
        lambda text: text,
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: (
            text.replace("\n", " ").replace(": ", " :\t").replace("s {", "s{")
            + "# note"
        ),
    ],
    ids=["clean", "bom-crlf", "spacing"],
)
def test_earlier_entries_are_kept_and_a_repeated_one_replaced(tmp_path, resave):
    for step in 1, 2:
        Writer(tmp_path).add_embedding([[1]], label_img=[[[0.5]]], global_step=step)
    config = tmp_path / "projector_config.pbtxt"
    config.write_bytes(resave(config.read_text()).encode())
    Writer(tmp_path).add_embedding([[2]], global_step=1)
    found = [
        (entry.tensor_name, entry.HasField("sprite")) for entry in entries(tmp_path)
    ]
    assert found == [("default:00002", True), ("default:00001", False)]


def test_tall_label_images_make_a_full_grid(writer, tmp_path):
    writer.add_embedding(
        np.eye(3), label_img=np.arange(1, 4).repeat(2).reshape(3, 1, 2, 1)
    )
    sprite = entries(tmp_path)[0].sprite
    assert sprite.single_image_dim == [1, 2]
    assert pixels((tmp_path / sprite.image_path).read_bytes()).tolist() == [
        [1, 2],
        [1, 2],
        [3, 0],
        [3, 0],
    ]


@pytest.mark.parametrize(
    "args, cause",
    [
        (([1, 2],), "row per point"),
        ((np.eye(2), ["a"]), "2 labels"),
        ((np.eye(2), None, np.zeros((3, 1, 2, 2))), "2 label images, got 3"),
        ((np.eye(2), None, np.zeros((2, 1, 1, 5000))), "8192"),
    ],
)
def test_wrong_calls_write_nothing(writer, tmp_path, args, cause):
    with pytest.raises(ValueError, match=f"'default'.*{cause}"):
        writer.add_embedding(*args)
    assert os.listdir(tmp_path) == []


def test_binary_is_served_exactly_also_where_it_would_pass_for_text(
    writer, tmp_path, fast
):
    normal = np.random.default_rng(0).normal(size=(50, 8))
    line_break_first = np.frombuffer(b"\n\0\x80?" * 4, "<f4").reshape(2, 2)
    matrices = dict(normal=normal, valid=[[0, 2], [2, 0]], broken=line_break_first)
    with pytest.warns(UserWarning, match="'valid': .*stored as text"):
        for tag, matrix in matrices.items():
            writer.add_embedding(matrix, tag=tag, binary=True)
    stored = {path.parent.name: path for path in tmp_path.rglob("tensors.*")}
    assert [stored[tag].suffix for tag in matrices] == [".bytes", ".tsv", ".bytes"]
    assert stored["normal"].stat().st_size == 50 * 8 * 4

    with serve(tmp_path, fast) as tb:
        info = tb.get_json("/data/plugin/projector/info", run=".")["embeddings"]
        assert [each["tensorShape"] for each in info] == [[50, 8], [2, 2], [2, 2]]
        for tag, matrix in matrices.items():
            route = "/data/plugin/projector/tensor"
            served = tb.get_bytes(route, run=".", name=f"{tag}:00000")
            assert served == np.array(matrix, "<f4").tobytes()
