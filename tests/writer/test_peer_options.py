"""What the peers' writers offer beside their add_* methods."""

import json
import os
from pathlib import Path

import pytest
import tensorboardX
from judges import events, points
from tensorboard.compat.proto.event_pb2 import Event

from tfevents_lite import Writer


def test_write_to_disk_false_creates_nothing_but_still_checks(tmp_path):
    with Writer(tmp_path / "run", purge_step=3, write_to_disk=False) as writer:
        writer.open()
        for _ in range(3):
            writer.add_scalar("a", 1)
            writer.add_scalars("m", {"k": 1})
            writer.add_hparams({"a": 1}, {"a": 1})
        writer.add_scalar_series("a", [1])
        writer.add_embedding([[1]])
        writer.flush(sync=True)
        assert writer.filename == os.devnull
        with pytest.raises(TypeError, match="'a'"):
            writer.add_scalar("a", None)
    assert os.listdir(tmp_path) == []


def test_the_json_export_is_tensorboardxs(tmp_path):
    def exports(writer):
        for steps in range(3), range(3, 5), []:
            for step in steps:
                writer.add_scalars("a/b", {"x": step / 4, "y/z": -1}, step, 9.5)
                writer.add_scalar("not exported", 1, step)
            writer.export_scalars_to_json(str(tmp_path / "all.json"))
            yield json.loads((tmp_path / "all.json").read_text())
        writer.close()

    folder = str(tmp_path / "run")
    Writer(folder).add_scalars("a/b", {"x": 7}, -1)  # an earlier job's
    theirs = list(exports(tensorboardX.SummaryWriter(folder)))
    assert list(exports(Writer(folder))) == theirs and len(theirs[1]) == 2


@pytest.mark.parametrize(
    "spell",
    [
        Path.as_uri,
        lambda path: Path(path.as_uri()),
        lambda path: f"file://localhost{path}",
    ],
)
def test_a_file_url_is_a_folder(tmp_path, spell):
    assert Writer(spell(tmp_path / "é b")).log_dir == str(tmp_path / "é b")


@pytest.mark.parametrize("url", ["file://host/share", "gs://bucket/run"])
def test_other_urls_get_advice(url):
    with pytest.raises(ValueError, match="mount the bucket"):
        Writer(url)


def test_the_inner_writer_takes_events_as_torchs_does(writer, tmp_path):
    event = Event(
        step=1, wall_time=2, summary=dict(value=[dict(tag="a", simple_value=3)])
    )
    writer.file_writer.add_event(event, 7, 8.5)
    writer._get_file_writer().add_summary(event.summary)
    assert points(tmp_path, "a") == [(7, 3), (8, 3)]
    assert events(tmp_path)[0].wall_time == 8.5
    writer.file_writer = "a subclass's own"
    assert writer.file_writer == "a subclass's own"


def test_a_key_with_a_slash_in_front_keeps_its_chart(writer, tmp_path):
    for chart in "ab":
        writer.add_scalars(chart, {"/x": 1})
    writer.export_scalars_to_json(tmp_path / "all.json")
    assert len(json.loads((tmp_path / "all.json").read_text())) == 2
