"""Folders, file names, steps, tags, scalars, text and serialized messages."""

import decimal
import math
import os
import pickle
import re
import resource
import socket
import tempfile
import threading
import time
from pathlib import Path

import numpy as np
import pytest
from editions import both_editions, full
from google.protobuf.internal.encoder import _VarintBytes
from hypothesis import given
from hypothesis import strategies as st
from judges import DATA, events, files, parse, points, values
from tensorboard.compat.proto.event_pb2 import Event, SessionLog
from tensorboard.compat.proto.graph_pb2 import GraphDef
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.plugin_util import markdown_to_safe_html

from tfevents_lite import Checkpoints, Node, Writer, save_weights


@both_editions
def test_the_default_folder_is_named_like_torchs(edition, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    writer = edition.Writer(comment="_x")
    name = rf"[A-Z][a-z]{{2}}\d\d_\d\d-\d\d-\d\d_{re.escape(socket.gethostname())}_x"
    assert re.fullmatch(f"{re.escape(str(tmp_path))}/runs/{name}", writer.log_dir)
    assert writer.log_dir == writer.get_logdir()


def test_logdir_is_another_name_for_log_dir(writer, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert writer.logdir == writer.log_dir
    assert Writer(logdir="b").log_dir == str(tmp_path / "b")


@both_editions
@pytest.mark.parametrize(
    "url", ["s3://bucket/run", "gs://bucket", Path("s3://bucket/run")]
)
def test_a_url_is_refused(edition, url, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(ValueError, match="URL; log to a local folder"):
        edition.Writer(url)
    assert os.listdir() == []


@both_editions
def test_a_bad_folder_fails_in_the_constructor(edition, tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(OSError):
        edition.Writer(tmp_path / "file" / "run")


def test_a_bad_suffix_or_name_shows_in_the_constructor(tmp_path):
    with pytest.raises(ValueError, match="suffix"):
        Writer(tmp_path, filename_suffix="/../x")
    with pytest.warns(UserWarning, match="'tfevents' is in its name"):
        Writer(tmp_path / "my_tfevents")


def test_the_file_appears_at_first_use_and_once(tmp_path):
    writer = Writer(tmp_path, filename_suffix=".x", filename_prefix="p")
    writer.flush()
    writer.close()
    assert files(tmp_path) == []
    name = writer.filename
    writer.open()
    assert files(tmp_path) == [Path(name)]
    stamp = re.fullmatch(
        rf"p\.out\.tfevents\.(\d+)\.{socket.gethostname()}\.x", Path(name).name
    )[1]
    assert abs(int(stamp) - time.time()) < 60
    assert events(tmp_path) == []


@both_editions
def test_a_new_file_sorts_after_one_from_a_clock_that_is_ahead(writer, tmp_path):
    (tmp_path / "events.out.tfevents.4000000000.zzz").write_bytes(b"theirs")
    writer.add_scalar("a", 1)
    assert parse(files(tmp_path)[1].read_bytes())[-1].summary.value[0].tag == "a"
    assert files(tmp_path)[0].read_bytes() == b"theirs"


def test_sync_reaches_the_files_of_sub_runs_too(writer, tmp_path, inject):
    writer.add_scalar("a", 1)
    writer.add_scalars("m", {"a": 1})
    synced = []
    inject.system_call("fsync", lambda fd: synced.append(os.fstat(fd).st_ino))
    writer.flush()
    assert synced == []
    writer.flush(sync=True)
    assert {path.stat().st_ino for path in tmp_path.rglob("*tfevents*")} <= set(synced)


@both_editions
@given(
    st.text(),
    st.lists(
        st.tuples(
            st.floats(allow_nan=False),
            st.integers(-(2**63), 2**63 - 1) | st.integers(0, 2**36),
            st.floats(allow_nan=False, allow_infinity=False),
        ),
        min_size=1,
        max_size=5,
    ),
)
def test_scalars_decode_with_tensorboards_classes(edition, tag, rows):
    tag = "t" + tag
    with tempfile.TemporaryDirectory() as folder, edition.Writer(folder) as writer:
        for row in rows:
            writer.add_scalar(tag, *row)
        assert events(folder) == [
            Event(
                wall_time=when,
                step=step,
                summary=dict(value=[dict(tag=tag, simple_value=x)]),
            )
            for x, step, when in rows
        ]


@pytest.mark.parametrize(
    "value, expected",
    [
        (True, 1),
        ("1.5", 1.5),
        (decimal.Decimal("0.5"), 0.5),
        (np.float16(2), 2),
        (np.ones((1, 1)), 1),
        (1e300, math.inf),
        (-(10**400), -math.inf),
        (0.0, 0),
    ],
    ids=lambda value: type(value).__name__,
)
def test_a_scalar_is_whatever_float_takes(writer, tmp_path, value, expected):
    for step in "3", np.int64(4):
        writer.add_scalar("a", value, step)
    assert points(tmp_path, "a") == [(3, expected), (4, expected)]
    assert values(tmp_path)[0].WhichOneof("value") == "simple_value"


def test_a_double_rides_along_with_its_float32(writer, tmp_path):
    writer.add_scalar("a", 0.1, new_style=True, double_precision=True)
    tensor = values(tmp_path)[0].tensor
    assert (tensor.dtype, tensor.float_val, tensor.double_val) == (
        1,
        [np.float32(0.1)],
        [0.1],
    )


@both_editions
@pytest.mark.parametrize(
    "error, cause, args",
    [
        (TypeError, "one number, got str", ("abc",)),
        (TypeError, "one number, got NoneType", (None,)),
        (TypeError, "one number, got ndarray", (np.ones(2),)),
        (TypeError, "one number, got complex", (1j,)),
        (ValueError, "step.*'abc'", (1.0, "abc")),
        (ValueError, "step.*int64", (1.0, 2**63)),
        (ValueError, "step.*infinity", (1.0, math.inf)),
        (ValueError, "walltime must be finite", (1.0, 0, math.nan)),
    ],
)
def test_a_wrong_call_names_tag_and_cause_and_writes_nothing(
    writer, tmp_path, error, cause, args
):
    for _ in range(2):  # as the tag's first call, and as a later one
        with pytest.raises(error, match=f"'loss'.*{cause}"):
            writer.add_scalar("loss", *args)
        writer.add_scalar("loss", 5)
    assert points(tmp_path, "loss") == [(0, 5), (1, 5)]


@both_editions
@pytest.mark.parametrize(
    "tag, error",
    [(None, TypeError), ([], TypeError), ("\ud800", ValueError)],
    ids=["none", "list", "surrogate"],
)
def test_a_tag_must_be_text(writer, tmp_path, tag, error):
    for call in writer.add_scalar, lambda tag, x: writer.add_scalars(tag, {"k": x}):
        with pytest.raises(error, match="tag"):
            call(tag, 1)
    assert os.listdir(tmp_path) == []


@both_editions
def test_no_step_means_one_past_the_tags_last(writer, tmp_path):
    for tag, step in ("a", None), ("b", None), ("a", 10), ("a", None), ("b", None):
        writer.add_scalar(tag, 0, step)
    writer.close()
    writer.add_scalar("a", 0)
    assert [event.step for event in events(tmp_path)] == [0, 0, 10, 11, 1, 12]


def test_a_pickled_copy_counts_on(writer, tmp_path):
    writer.add_scalar("a", 0, 12)
    pickle.loads(pickle.dumps(writer)).add_scalar("a", 0)
    assert [event.step for event in events(tmp_path)] == [12, 13]


@both_editions
def test_threads_that_share_a_tag_get_steps_in_order(writer, tmp_path):
    def log():
        for _ in range(1000):
            writer.add_scalar("a", 0.0)

    threads = [threading.Thread(target=log) for _ in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert [event.step for event in events(tmp_path)] == list(range(4000))


def test_tag_tables_are_bounded_yet_no_curve_is_rewound(writer, tmp_path, inject):
    inject.small_tables(10)
    writer.add_scalar("rare", 0, 70)
    for i in range(100):
        writer.add_scalar(f"once{i}", 0, 0)
        writer.add_scalar("busy", 0)
    writer.add_scalar("rare", 0)
    assert len(writer._run.tags.recent) + len(writer._run.tags._older) <= 20
    assert [step for step, _ in points(tmp_path, "busy")] == list(range(100))
    assert points(tmp_path, "rare") == [(70, 0), (71, 0)]


@both_editions
def test_one_tag_for_two_kinds_warns_once_at_the_caller(writer):
    writer.add_text("a", "words")
    with pytest.warns(UserWarning, match="holds text.*drop its scalars") as caught:
        for _ in range(3):
            writer.add_scalar("a/text_summary", 1.0)
    assert [warning.filename for warning in caught] == [__file__]


@both_editions
def test_a_tag_that_blanks_the_page_is_kept_with_a_warning(writer, tmp_path):
    with pytest.warns(UserWarning, match="blanks"):
        writer.add_scalar("valueOf/x", 1)
    assert points(tmp_path, "valueOf/x") == [(0, 1)]


def test_a_purge_is_written_once_and_reaches_sub_runs(tmp_path):
    writer = Writer(tmp_path, purge_step=5)
    copy = pickle.loads(pickle.dumps(writer))
    for each in writer, writer, copy:
        each.add_scalar("a", 1)
        each.close()
    for _ in range(2):
        writer.add_scalars("m", {"a": 1})
        writer.close()
    for run in tmp_path, tmp_path / "m_a":
        assert [
            e.step for e in events(run) if e.session_log.status == SessionLog.START
        ] == [5, 5]


@both_editions
def test_add_scalars_stays_inside_the_folder(edition, tmp_path):
    keys = [
        "train",
        3,
        None,
        "../../../up",
        "/root",
        "nul\0",
        "tfevents",
    ]
    if edition is full:  # the small one refuses them
        keys += ["é" * 300, "é" * 301]
    with edition.Writer(tmp_path / "a" / "b") as writer:
        writer.add_scalars("loss/all", dict.fromkeys(keys, 1), 2)
    runs = [path.parent for path in tmp_path.rglob("*.out.*")]
    names = {str(run.relative_to(tmp_path / "a" / "b")) for run in runs}
    assert (
        len(names) == len(keys)
        and {"loss_all_train", "loss_all_3", "loss_all_None"} < names
    )
    assert not any("tfevents" in name for name in names)
    assert all(points(run, "loss/all") == [(2, 1)] for run in runs)


@both_editions
def test_add_scalars_checks_every_value_first(writer, tmp_path):
    with pytest.raises(TypeError, match="'m'.*'bad'"):
        writer.add_scalars("m", {"good": 1, "bad": None})
    assert os.listdir(tmp_path) == []


@both_editions
def test_hundreds_of_keys_work_with_256_descriptors(writer, tmp_path):
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (256, limits[1]))
    try:
        for _ in range(2):
            writer.add_scalars("m", {key: key for key in range(400)})
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)
    assert len(list(tmp_path.rglob("*tfevents*"))) == 400
    assert points(tmp_path / "m_399", "m") == [(0, 399), (1, 399)]


def test_verbatim_text_survives_tensorboards_markdown(writer, tmp_path):
    writer.add_text("log", "# a_b_ *c*\n```\n  <d>", verbatim=True)
    (value,) = values(tmp_path)
    assert value.tag == "log/text_summary"
    html = markdown_to_safe_html(value.tensor.string_val[0])
    assert html == "<pre><code># a_b_ *c*\n```\n  &lt;d&gt;\n</code></pre>"


def test_serialized_summaries_and_events_pass_through(writer, tmp_path):
    data = (DATA / "summary.pb").read_bytes()
    summary = Summary.FromString(data)
    writer.add_summary(data, 4, 1.5)
    writer.add_summary(summary, walltime=2.5)
    writer.add_event(Event(step=-9, wall_time=3.5, summary=summary))
    writer.add_event(Event(step=1).SerializeToString())
    *stamped, last = events(tmp_path)
    expected = [(4, 1.5), (5, 2.5), (-9, 3.5)]
    assert stamped == [Event(step=s, wall_time=t, summary=summary) for s, t in expected]
    assert last.step == 1 and abs(last.wall_time - time.time()) < 60


@pytest.mark.parametrize(
    "data, cause",
    [
        ((DATA / "summary.pb").read_bytes()[:-1], "cut off"),
        (b"not a summary", "invalid field key"),
        (b"\x0a\x03\x0a\x01\xff", "tag is not UTF-8"),
        (b"\x0a\x05\x2a\x03\x32\x01\x00", "bucket_limit is cut off"),
        (b"\x08\x01", "wire type"),
    ],
)
def test_malformed_messages_are_refused(writer, tmp_path, data, cause):
    with pytest.raises(ValueError, match=cause):
        writer.add_summary(data)
    with pytest.raises(ValueError, match=cause):
        writer.add_event(b"\x2a" + _VarintBytes(len(data)) + data)
    assert files(tmp_path) == []


def test_an_event_with_a_nan_time_is_refused(writer):
    with pytest.raises(ValueError, match="finite"):
        writer.add_event(Event(wall_time=math.nan))


def test_odd_paths_are_text_in_attributes_metadata_and_notes(writer, tmp_path):
    odd = os.fsdecode(b"caf\xe9")
    writer.add_graph([Node("a", attrs={"path": odd, "seed": 2**64})])
    attrs = GraphDef.FromString(events(tmp_path)[0].graph_def).node[0].attr
    assert (attrs["path"].s, attrs["seed"].s) == (rb"caf\udce9", b"%d" % 2**64)
    save_weights(tmp_path / "w.safetensors", {}, metadata={"path": odd})
    Checkpoints(tmp_path, info={"path": odd}).update(0, {}, 1)
    assert r"caf\udce9" in (tmp_path / "costs.txt").read_text()
