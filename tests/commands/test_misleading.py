"""What a sweep's table or legend must not pass over in silence."""

import math

import pytest
from handmade import NAME, records, scalar, write_run
from shell import run
from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.plugins.hparams import summary_v2

import proto_wire


def config(**hparams):
    return Event(summary=summary_v2.hparams_pb(hparams))


def curve(tag, numbers, first=0):
    return [scalar(step, tag, n) for step, n in enumerate(numbers, first)]


def compare(*args):
    """Return the words of each row, and the notes."""
    lines, _ = run("compare", *args)
    end = lines.index("") if "" in lines else len(lines)
    return [line.split() for line in lines[1:end]], list(filter(None, lines[end:]))


@pytest.mark.parametrize("encoding, sign", [("utf-8", "±"), ("ascii", "+-")])
def test_a_groups_legend_is_its_cell_in_the_table(tmp_path, encoding, sign):
    write_run(tmp_path / "a", config(lr=1), scalar(0, value=5), scalar(10, value=1))
    write_run(tmp_path / "b", config(lr=1), scalar(0, value=5), scalar(9, value=3))
    lines, _ = run("plot", tmp_path, "--group", "lr", encoding=encoding)
    assert f"lr=1 (n=2)  2 {sign}1.4" in "\n".join(lines)
    run("report", tmp_path, "--group", "lr", "-o", tmp_path / "page")
    assert "<b>2 ±1.4</b>" in (tmp_path / "page").read_text("utf-8")


def test_it_shows_when_most_runs_die_or_one_logs_nothing(tmp_path):
    for name, step in dict(a=99, b=9, c=9).items():
        write_run(tmp_path / name, scalar(step))
    write_run(tmp_path / "d")
    assert compare(tmp_path)[1] == [
        "Most runs end by step 9, well short of: a at 99",
        "No scalars: d",
    ]


@pytest.mark.parametrize(
    "tag, numbers, options, is_named",
    [
        ("val/loss", [2.4, 0.47, 17.5], [], True),
        ("wer", [2.4, 0.47, 17.5], ["--best", "wer"], True),
        ("tokens", [2.4, 0.47, 17.5], [], False),
        ("score", [2.4, 0.47, 17.5], ["--best", "score", "--descending"], False),
        ("val/loss", [20, 0.47, 17.5], [], False),
        ("val/loss", [0.2, 0.01, 0.9], [], False),
    ],
)
def test_a_loss_that_explodes_is_named(tmp_path, tag, numbers, options, is_named):
    write_run(tmp_path, *curve(tag, numbers))
    note = f"Ended at over 10 times its lowest: . with 17.5 in {tag}"
    notes = [each for each in compare(tmp_path, *options)[1] if "Ended" in each]
    assert notes == [note] * is_named


def test_a_resumed_run_that_dies_again_does_not_look_finished(tmp_path):
    for name in "abc":
        write_run(tmp_path / name, *curve("loss", [1] * 100), *curve("val", [1] * 100))
    (tmp_path / "a" / f"{NAME}.2").write_bytes(records(*curve("loss", [1] * 5, 50)))
    (tmp_path / "c" / f"{NAME}.2").write_bytes(records(*curve("loss", [1] * 2, 100)))
    rows, notes = compare(tmp_path)
    assert [row[-2] for row in rows] == ["54", "99", "101"]
    assert notes[:2] == [
        "Well short of the median run's last step, 99: a at 54",
        "Values from an attempt that a resume took back: a (val)",
    ]


def test_best_says_its_direction_and_which_steps_do_not_fit(tmp_path):
    batches = [scalar(500 * epoch, "by_batch", 1) for epoch in range(3)]
    write_run(tmp_path, *curve("acc", [0.1, 0.3, 0.2]), *batches, scalar(0, "size"))
    assert compare(tmp_path, "--best", "acc")[1] == [
        "Each run is taken at its lowest: acc",
        "Steps seem to count other things than the best's: by_batch",
    ]
    notes = compare(tmp_path, "--best", "acc", "--descending")[1]
    assert notes[0] == "Each run is taken at its highest: acc"


def test_the_weight_that_went_nan_is_named_before_the_gradients(tmp_path):
    tags = "grad_norm/a", "grad_norm/z", "norm/weights", "weight_norm/z"
    write_run(tmp_path, *(scalar(7, tag, math.nan) for tag in tags))
    where = "at step 7 in weight_norm/z and 3 more"
    assert compare(tmp_path)[1] == [f"First NaN or infinite: . {where}"]
    assert run("summary", tmp_path, notes=1)[1][0].endswith(where)


def test_a_refusal_names_the_damage_that_may_be_its_cause(tmp_path):
    path = write_run(tmp_path, scalar(0))
    path.write_bytes(path.read_bytes() + bytes(20) + records(scalar(1, "val")))
    refusal, damage = run("compare", tmp_path, "--best", "val", status=2)[1]
    assert "no such scalar" in refusal and "fails its checksum" in damage


def test_a_sub_run_is_plotted_by_its_column_and_named_if_left_out(tmp_path):
    write_run(tmp_path / "a", config(lr=1), scalar(0, "loss", 1))
    write_run(tmp_path / "a/val", scalar(0, "loss", 2))
    assert run("plot", tmp_path, "--tag", "val/loss")[0][-1].split()[1:] == [
        "a/val",
        "2",
    ]
    assert (
        compare(tmp_path, "--run", "a")[1][-1]
        == "Sub-runs that --run leaves out: a/val"
    )


def test_following_draws_a_sub_run_by_its_column(tmp_path, monkeypatch, capsys):
    def interrupt(seconds):
        raise KeyboardInterrupt

    write_run(tmp_path / "a", config(lr=1))
    write_run(tmp_path / "a/val", scalar(0, "loss", 2))
    monkeypatch.setattr("time.sleep", interrupt)
    options = "--group lr --tag val/loss --follow".split()
    assert proto_wire.main(["plot", tmp_path, *options]) == 130
    assert "lr=1/val (n=1)  2" in capsys.readouterr().out


def test_forks_of_one_file_are_two_runs(tmp_path):
    base = write_run(tmp_path / "base", config(lr=1), scalar(0))
    for name, loss in ("x", 1), ("y", 5):
        path = write_run(tmp_path / "forks" / name, scalar(1, value=loss))
        path.with_name("events.out.tfevents.0").symlink_to(base)
    (row,), _ = compare(tmp_path / "forks", "--group", "lr")
    assert row[:3] == ["lr=1", "2", "3"]


def test_a_link_that_is_passed_over_is_named(tmp_path):
    write_run(tmp_path / "m/x", scalar(0))
    (tmp_path / "z").mkdir()
    (tmp_path / "z/best").symlink_to("../m/x")
    assert "best: passed over" in run("summary", tmp_path, notes=1)[1][0]


def test_hparams_that_differ_look_different(tmp_path):
    write_run(tmp_path / "a", config(lr=0.10000001), scalar(0, value=9999.6))
    write_run(tmp_path / "b", config(lr=0.10000002), scalar(0, value=1))
    rows, _ = compare(tmp_path)
    assert [row[1:3] for row in rows] == [["0.10000001", "10000"], ["0.10000002", "1"]]


def test_a_report_counts_the_entries_that_a_step_back_hid(writer, tmp_path):
    for step in 0, 1, 2, 3, 0:
        writer.add_text("t", "words", step)
    run("report", tmp_path, "-o", tmp_path / "page")
    assert "hide entries: 4 of t/text_summary" in (tmp_path / "page").read_text("utf-8")


def test_layers_leave_room_for_the_metrics_and_names_keep_their_numbers(tmp_path):
    tags = [*(f"grad_norm/layer{n}" for n in range(12)), "train/loss", "val/loss"]
    for name in "lr0.1-seed0", "lr0.01-seed0", "lr0.001-seed0 (a second, longer try)":
        write_run(tmp_path / name, *(scalar(0, tag) for tag in tags))
    lines, _ = run("compare", tmp_path, columns=80)
    assert {"train/", "val/"} <= set(lines[0].split())
    assert [line.split()[0] for line in lines[3:5]] == ["lr0.01-seed0", "lr0.1-seed0"]
    assert run("plot", tmp_path, columns=80)[0][0] == "train/loss"


def test_a_limit_may_be_negative_with_an_exponent(tmp_path):
    write_run(tmp_path, scalar(0), scalar(1))
    spelled_out = run("plot", tmp_path, "--ylim", "-0.002", "-0.001")
    assert run("plot", tmp_path, "--ylim", "-2e-3", "-1e-3") == spelled_out
