"""The extract command."""

import io
import wave

import numpy as np
from handmade import start, write_run
from judges import DATA, pixels
from shell import HOSTILE, run
from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.plugins.text.summary_v2 import text_pb

from tfevents_lite import Writer


def extracted(logs, output, *options):
    """The content of each file, by its path in the output."""
    lines, _ = run("extract", logs, "-o", output, *options)
    paths = [path for path in output.rglob("*") if path.is_file()]
    assert lines[0].startswith(f"Wrote {len(paths)} file")
    return {path.relative_to(output).as_posix(): path.read_bytes() for path in paths}


def text(tag, content, step=0):
    return Event(step=step, summary=text_pb(tag, content))


def test_files_by_run_tag_and_step(tmp_path):
    picture = np.arange(24, dtype="u1").reshape(2, 4, 3)
    with Writer(tmp_path / "logs" / "sweep" / "a") as writer:
        writer.add_image("val/sample", picture, 12, dataformats="HWC")
        writer.add_audio("tone", np.zeros(80), 3, sample_rate=8000)
        writer.add_text("note", "é\n", 1)
        writer.add_scalar("loss", 1)

    found = extracted(tmp_path / "logs", tmp_path / "out")
    assert (pixels(found.pop("sweep/a/val_sample/000012.png")) == picture).all()
    with wave.open(io.BytesIO(found.pop("sweep/a/tone/000003.wav"))) as clip:
        assert (clip.getnframes(), clip.getframerate()) == (80, 8000)
    assert found == {"sweep/a/note_text_summary/000001.txt": "é\n".encode()}


def test_tensorflows_tensors_and_a_choice_of_tags(tmp_path):
    found = extracted(DATA / "tensorflow", tmp_path / "all")
    assert found["v2/note/000000.txt"] == "héllo".encode()
    assert pixels(found["v2/picture/000000.png"]).size
    chosen = extracted(DATA / "tensorflow", tmp_path / "some", "--tag", "p*")
    assert list(chosen) == ["v2/picture/000000.png"]


def test_batches_tables_repeats_and_purges(tmp_path):
    tensor = dict(dtype=7, string_val=[b"1", b"1", b"GIF89a", b"<svg/>"])
    metadata = dict(plugin_data=dict(plugin_name="images"))
    batch = Event(summary=dict(value=[dict(tag="i", tensor=tensor, metadata=metadata)]))
    events = [text("t", "purged", 5), start(5), batch, text("t", "again")]
    write_run(tmp_path / "logs", *events, text("t", [["a", "b"], ["c", "d"]]))
    assert extracted(tmp_path / "logs", tmp_path / "out") == {
        "i/000000-0.gif": b"GIF89a",
        "i/000000-1.bin": b"<svg/>",
        "t/000000.txt": b"again",
        "t/000000~2.txt": b"a\tb\nc\td",
    }


def test_hostile_tags_stay_inside_the_folder_and_apart(tmp_path):
    tags = ["..", "../../x", "/x", "..\\x", ".", "", "a/b", "a_b", "A_B", "a_b~2"]
    tags += ["\x01", "%01", "\0", "x" * 999, "x" * 998 + "y", "sub", *HOSTILE]
    write_run(tmp_path / "logs", *(text(tag, tag) for tag in tags))
    write_run(tmp_path / "logs" / "sub", text("000000.txt", "in the sub-run"))

    found = extracted(tmp_path / "logs", tmp_path / "deep" / "er" / "out")
    assert sorted(found.values()) == sorted(map(str.encode, [*tags, "in the sub-run"]))
    assert len({path.lower() for path in found}) == len(found)
    assert all(path.isprintable() for path in found)


def test_a_link_in_the_folder_is_not_followed_out_of_it(tmp_path):
    write_run(tmp_path / "logs", text("t", "content"))
    for name in "out", "elsewhere":
        (tmp_path / name).mkdir()
    (tmp_path / "out" / "t").symlink_to(tmp_path / "elsewhere")
    _, (error,) = run("extract", tmp_path / "logs", "-o", tmp_path / "out", status=2)
    assert "a link leads out" in error and not any((tmp_path / "elsewhere").iterdir())


def test_nothing_to_extract_is_said(tmp_path):
    logs = DATA / "tensorflow" / "v1"
    _, (error,) = run("extract", logs, "-o", tmp_path / "out", status=2)
    assert "no images, audio or text" in error and not any(tmp_path.iterdir())
