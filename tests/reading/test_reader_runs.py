"""Choosing runs and tags, the rewind rule, hparams, and logs that grow."""

import gc
import random

import pytest
import tensorboardX
from handmade import NAME, nested, records, scalar, start, write_run
from judges import DATA, frame, served
from tbserve import serve
from tensorboard.plugins.hparams import summary_v2

import proto_wire
from proto_wire import read_hparams, read_scalars
from tfevents_lite import Writer

CONFIG = {"rate": 0.001, "layers": 3, "name": "é", "zero": 0, "empty": ""}


def names(curves):
    return {run: list(tags) for run, tags in curves.items()}


def test_runs_and_tags_are_names_or_patterns(tmp_path):
    for run in "a1", "a2", "b[1]":
        write_run(tmp_path / run, scalar(1, "x/y"), scalar(1, "z"))
    assert names(read_scalars(tmp_path, runs="a*", tags="x/?")) == {
        "a1": ["x/y"],
        "a2": ["x/y"],
    }
    assert names(read_scalars(tmp_path, runs=iter(["b[1]", "a2"]), tags={"z"})) == {
        "a2": ["z"],
        "b[1]": ["z"],
    }
    assert read_scalars(tmp_path, tags=[]) == {}
    with pytest.raises(TypeError, match="a name or a shell pattern, got 3"):
        read_scalars(tmp_path, runs=[3])


@pytest.mark.parametrize("enabled", [False, True])
def test_the_garbage_collector_is_left_as_it_was(enabled):
    if not enabled:
        gc.disable()
    try:
        assert read_scalars(DATA / "tensorflow") and gc.isenabled() == enabled
    finally:
        gc.enable()


def test_the_side_files_of_macos_are_not_event_files(tmp_path):
    write_run(tmp_path, scalar(1))
    (tmp_path / f"._{NAME}").write_bytes(b"\0\5\x16\7" + bytes(100))
    assert names(read_scalars(tmp_path)) == {".": ["a"]}


def test_rewind_equals_a_live_default_tensorboard(tmp_path):
    generator = random.Random(0)
    for run in range(8):
        (tmp_path / str(run)).mkdir()
        step = 0
        for number in range(3):
            events = []
            for _ in range(200):
                step += generator.choices([1, 3, 0, -25], [60, 20, 10, 3])[0]
                events.append(scalar(step, generator.choice("ab"), generator.random()))
                if run % 2 and generator.random() < 0.02:
                    events.append(start(step - 10))
            (tmp_path / str(run) / f"{NAME}{number}").write_bytes(records(*events))

    ours = read_scalars(tmp_path, rewind=True)
    assert len(ours) == 8 and ours != read_scalars(tmp_path)
    with serve(tmp_path, fast=True) as tb:
        for run, curves in ours.items():
            for tag in "ab":
                assert [point[:2] for point in curves[tag]] == served(tb, run, tag)


def test_hparams_from_us(tmp_path):
    with Writer(tmp_path / "a") as writer:
        writer.add_hparams({**CONFIG, "net": {"bias": False}}, {"score": 1})
    write_run(tmp_path / "none", scalar(1))
    found = read_hparams(tmp_path)
    assert found == {"a": {**CONFIG, "net.bias": False}}
    assert found["a"]["net.bias"] is False


def test_hparams_from_torch(torch, tmp_path):
    from torch.utils.tensorboard import SummaryWriter

    with SummaryWriter(tmp_path) as writer:
        writer.add_hparams({**CONFIG, "on": True}, {"score": 1}, run_name="trial")
    assert read_hparams(tmp_path) == {"trial": {**CONFIG, "on": True}}


def test_hparams_from_tensorboardx(tmp_path):
    with tensorboardX.SummaryWriter(str(tmp_path)) as writer:
        writer.add_hparams({**CONFIG, "on": True}, {"score": 1}, name="trial")
    assert read_hparams(tmp_path) == {"trial": {**CONFIG, "on": True}}


def tensorboards_hparams(config):
    summary = summary_v2.hparams_pb(config).SerializeToString()
    return frame(nested(summary, 5))


def test_the_first_hparams_from_tensorboards_api_count_even_after_a_purge(tmp_path):
    first = tensorboards_hparams({**CONFIG, "on": True})
    second = tensorboards_hparams({"other": 1})
    (tmp_path / NAME).write_bytes(first + records(start(0)) + second)
    assert read_hparams(tmp_path) == {".": {**CONFIG, "on": True}}


def test_malformed_hparams_give_a_warning(tmp_path):
    plugin = nested(b"hparams", 1) + nested(b"\x1a\x7f", 2)
    value = nested(b"_hparams_/session_start_info", 1) + nested(plugin, 9, 1)
    (tmp_path / NAME).write_bytes(frame(nested(value, 5, 1)))
    with pytest.warns(UserWarning, match="offset 0: the hparams are malformed"):
        assert read_hparams(tmp_path) == {}


def test_a_run_without_hparams_is_left_out():
    assert read_hparams(DATA / "tensorflow") == {}


class Follower:
    """What plot --follow holds, and how many bytes of records it has read."""

    def __init__(self, folder, monkeypatch):
        self.logs = proto_wire._Logs(folder)
        self.read = 0
        frame_block = proto_wire._frame

        def counting(block, offset):
            self.read += len(block)
            return frame_block(block, offset)

        monkeypatch.setattr(proto_wire, "_frame", counting)

    def steps(self):
        self.logs.refresh()
        for run in self.logs.runs:
            run.catch_up(lambda tag: True, proto_wire._Hiding.PURGE_AND_REWIND)
        return {run.name: list(run.history.curves["a"].steps) for run in self.logs.runs}


def test_only_new_bytes_are_read_and_a_torn_record_waits(tmp_path, monkeypatch):
    path = write_run(tmp_path, *map(scalar, range(100)))
    follower = Follower(tmp_path, monkeypatch)
    assert follower.steps() == {".": list(range(100))}

    more = records(scalar(50))
    with open(path, "ab", buffering=0) as file:
        file.write(more[:-3])
        assert follower.steps() == {".": list(range(100))}
        file.write(more[-3:])
    assert follower.steps() == {".": list(range(51))}
    assert follower.read == path.stat().st_size


def test_new_files_and_runs_are_found_and_a_changed_run_starts_over(
    tmp_path, monkeypatch
):
    first = write_run(tmp_path / "x", scalar(1), scalar(2))
    follower = Follower(tmp_path, monkeypatch)
    assert follower.steps() == {"x": [1, 2]}

    first.with_name(NAME + "9").write_bytes(records(scalar(3)))
    other = write_run(tmp_path / "y", scalar(7))
    assert follower.steps() == {"x": [1, 2, 3], "y": [7]}

    first.with_name(NAME + "5").write_bytes(records(scalar(2)))  # sorts in between
    assert follower.steps() == {"x": [1, 2, 3], "y": [7]}

    first.write_bytes(records(scalar(0)))  # cut short
    other.unlink()
    assert follower.steps() == {"x": [0, 2, 3]}


def test_a_link_to_a_run_does_not_hide_that_runs_folders(tmp_path):
    write_run(tmp_path / "run1" / "train", scalar(1))
    (tmp_path / "latest").symlink_to("run1")
    assert list(read_scalars(tmp_path, runs="run1/*")) == ["run1/train"]


def test_a_file_that_is_overwritten_in_place_is_read_anew(tmp_path):
    write_run(tmp_path, scalar(1, "old"))
    logs = proto_wire._Logs(tmp_path)
    logs.runs[0].catch_up(lambda tag: True)
    write_run(tmp_path, scalar(1, "new"), scalar(2, "new"))
    logs.refresh()
    logs.runs[0].catch_up(lambda tag: True)
    assert list(logs.runs[0].history.curves) == ["new"]


def test_hparams_of_chosen_runs(tmp_path):
    for name in "ab":
        with Writer(tmp_path / name) as writer:
            writer.add_hparams({"name": name})
    assert read_hparams(tmp_path, runs="b") == {"b": {"name": "b"}}


@pytest.mark.parametrize(
    "ordered",
    [
        "lr1e-05 lr3e-05 lr0.0003 lr0.003 lr0.02 lr0.1 lr1 lr1.25 lr1.5 lr10",
        "lr0.003.s1 lr0.02.s0 lr0.02.s1",
        "layer3.2.conv layer3.10.conv layer10.1.conv",
        "v1.2.9 v1.2.10 v1.10.0",
    ],
)
def test_numbers_in_names_sort_by_value(tmp_path, ordered):
    for name in ordered.split():
        write_run(tmp_path / name, scalar(1))
    assert list(read_scalars(tmp_path)) == ordered.split()


@pytest.mark.parametrize("option", ["runs", "tags"])
def test_a_pattern_that_matches_nothing_gives_a_warning(tmp_path, option):
    write_run(tmp_path / "loss", scalar(1, "loss"))
    with pytest.warns(UserWarning, match="matches 'los': the closest names are loss$"):
        assert read_scalars(tmp_path, **{option: ["l*", "los"]})


def test_the_events_of_a_folder_of_runs_are_none_with_a_warning(tmp_path):
    write_run(tmp_path / "a", scalar(1))
    with pytest.warns(UserWarning, match="no event files; name a run in it"):
        assert list(proto_wire.read_events(tmp_path)) == []


def test_a_dead_link_in_place_of_an_event_file_is_damage(tmp_path):
    write_run(tmp_path, scalar(1))
    (tmp_path / f"{NAME}.gone").symlink_to("nowhere")
    with pytest.warns(UserWarning, match="gone: .*the link leads nowhere"):
        assert names(read_scalars(tmp_path)) == {".": ["a"]}
    with pytest.raises(proto_wire.DamagedFile, match="leads nowhere"):
        list(proto_wire.read_events(tmp_path))


@pytest.mark.parametrize("target", ["..", "../..", "../../.."])
def test_a_link_to_a_folder_above_is_not_followed(tmp_path, target):
    for name in "top/runs/a", "top/beside", "far":
        write_run(tmp_path / name, scalar(1))
    (tmp_path / "top/runs/a/code").symlink_to(target)
    assert list(read_scalars(tmp_path / "top/runs")) == ["a"]


@pytest.mark.parametrize(
    "damage", [records(scalar(7))[:-1] + b"?", frame(b"\x2a\x7f")], ids=["crc", "event"]
)
def test_only_a_start_before_the_damage_purges(tmp_path, damage):
    good = records(scalar(1), scalar(5), start(4), scalar(2), scalar(3))
    (tmp_path / NAME).write_bytes(good + damage + records(start(2)))
    with pytest.warns(UserWarning, match=f"offset {len(good)}"):
        assert [point.step for point in read_scalars(tmp_path)["."]["a"]] == [1, 2, 3]
