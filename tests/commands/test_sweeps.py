"""Best values, groups, sub-runs and resumes, judged by pandas and by TensorBoard."""

import contextlib
import io
import math
import statistics
import tempfile
import tracemalloc
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
import pytest
from handmade import NAME, config, records, scalar, start, write_run
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from shell import compare, run
from tbserve import serve

import proto_wire
from tfevents_lite import Writer

numbers = st.sampled_from([0, 0.5, 1, 1, 2.25, 7, -3, math.nan, math.inf, -math.inf])
steps = st.integers(0, 12)
points = st.tuples(steps, st.sampled_from("aab"), numbers)
starts = st.tuples(steps, st.just("START"), st.none())


@st.composite
def runs(draw):
    """A rate, and a log that ascends until it is perhaps resumed."""
    before, after = (sorted(draw(st.lists(points, max_size=n))) for n in (12, 4))
    return draw(st.sampled_from([1, 2])), before + draw(
        st.lists(starts, max_size=1)
    ) + after


sweeps = st.lists(runs(), min_size=1, max_size=5)


def printed(sweep, *args):
    """Log a sweep, and return a command's output and notes."""
    output, notes = io.StringIO(), io.StringIO()
    with tempfile.TemporaryDirectory() as folder:
        for seed, (rate, log) in enumerate(sweep):
            events = [start(s) if n is None else scalar(s, tag, n) for s, tag, n in log]
            hparams = config(rate=rate)
            hparams.wall_time = -60  # so that no first 0 is a placeholder
            write_run(Path(folder, f"r{rate}s{seed}"), hparams, *events)
        with contextlib.redirect_stdout(output), contextlib.redirect_stderr(notes):
            with mock.patch.dict("os.environ", COLUMNS="999"):
                assert proto_wire.main([*args, folder]) == 0, notes.getvalue()
    return output.getvalue(), notes.getvalue()


def surviving(sweep, restart=True):
    """The points that no later START, or new start of their tag, goes back over."""
    rows = []
    for seed, (rate, log) in enumerate(sweep):
        kept = []
        for step, tag, number in log:
            own = [each[0] for each in kept if each[1] == tag]
            if number is None:
                kept = [each for each in kept if each[0] < step]
                continue
            if restart and own and own[-1] > step <= own[0]:
                kept = [each for each in kept if each[1] != tag]
            kept.append((step, tag, float(number)))
        rows += [(f"r{rate}s{seed}", *point) for point in kept]
    return pd.DataFrame(rows, columns=["run", "step", "tag", "value"])


def last_values(table):
    last = table.drop_duplicates(["run", "tag"], keep="last")
    return last.pivot(index="run", columns="tag", values="value")


def expected_rows(sweep, best, descending):
    table = surviving(sweep)
    assume("a" in set(table.tag))
    rows = last_values(table)
    if best:
        table = table.sort_values("step", kind="stable")
        by_run = (
            table[(table.tag == "a") & np.isfinite(table.value)].groupby("run").value
        )
        found = table.loc[by_run.idxmax() if descending else by_run.idxmin()]
        found = found.set_index("run")
        at = found.step
        is_single = table.groupby(["run", "tag"]).step.transform("nunique") == 1
        last = rows.a
        table = table[is_single | (table.step <= table.run.map(at))]
        rows = last_values(table).reindex_like(rows)
        rows["a"] = found.value.combine_first(last)
        rows["best step"] = at

    rates = {f"r{rate}s{seed}": rate for seed, (rate, _) in enumerate(sweep)}
    return rows.reindex(list(rates)).assign(rate=pd.Series(rates)).astype(float)


def assert_same(found, expected):
    assert sorted(found.columns) == sorted(expected.columns)
    assert sorted(found.index) == sorted(expected.index)
    found = found.loc[expected.index, expected.columns]
    np.testing.assert_allclose(found.astype(float), expected.astype(float), atol=1e-12)


def assert_ranked(column, descending):
    column = column.where(np.isfinite(column))
    np.testing.assert_array_equal(column, column.sort_values(ascending=not descending))


def options(best, descending):
    return ["--best", "a"] * best + ["--descending"] * descending


@given(sweeps, st.booleans(), st.booleans())
def test_pandas_agrees_on_last_and_best_values(sweep, best, descending):
    expected = expected_rows(sweep, best, descending)
    text, _ = printed(sweep, "compare", "--csv", *options(best, descending))
    found = pd.read_csv(io.StringIO(text), index_col="run")
    assert_same(found, expected)
    if best:
        assert_ranked(found.a, descending)


@given(sweeps, st.booleans(), st.booleans(), st.booleans())
def test_pandas_agrees_on_groups(sweep, best, descending, by_name):
    rows = expected_rows(sweep, best, descending)
    groups = rows.replace([math.inf, -math.inf], math.nan).groupby("rate")
    expected = groups.mean().join(groups.std().add_suffix(" std"))
    for name, counts in groups.count().items():
        if (counts < groups.size()).any():
            expected[f"{name} n"] = counts
    expected["n"] = groups.size()

    how = ["--group-names", "r(.)"] if by_name else ["--group", "rate"]
    text, _ = printed(sweep, "compare", "--csv", *how, *options(best, descending))
    found = pd.read_csv(io.StringIO(text), index_col="rate").drop(columns="group")
    assert_same(found, expected)
    if best:
        assert_ranked(found.a, descending)


@settings(max_examples=60)
@given(sweeps)
def test_pandas_agrees_on_last_steps_nan_and_hidden_points(sweep):
    table = surviving(sweep)
    text, _ = printed(sweep, "compare")
    rows = {
        line.split()[0]: line.split() for line in text.split("\n\n")[0].splitlines()
    }
    for name, own in table.groupby("run"):
        by_tag = own.groupby("tag").step
        repeated = by_tag.max()[by_tag.nunique() > 1]
        ends = repeated if len(repeated) else by_tag.max()
        assert rows[name][-2] == str(statistics.median_low(ends))

    backwards = table[::-1].assign(is_finite=np.isfinite(table.value.astype(float)))
    tails = backwards[~backwards.groupby(["run", "tag"]).is_finite.cummax()]
    bad = tails.drop_duplicates(["run", "tag"], keep="last").sort_values(
        ["step", "tag"]
    )
    bad = bad.drop_duplicates("run")
    assert text.count(" from step ") == len(bad)
    for name, step, tag, *_ in bad.itertuples(index=False):
        assert f"{name} from step {step} in {tag}" in text

    logged = [
        (f"r{rate}s{seed}", step, tag, repr(float(number)))
        for seed, (rate, log) in enumerate(sweep)
        for step, tag, number in log
        if number is not None
    ]
    shown = {(*row[:3], repr(float(row[3]))) for row in table.itertuples(index=False)}
    count = f"hide {len(logged) - len(table)} of {len(logged)} point"
    assert (count in text) == (set(logged) != shown)


@settings(max_examples=60)
@given(sweeps)
def test_pandas_agrees_on_wide_scalars(sweep):
    table = surviving(sweep, restart=False)
    table = table.drop_duplicates(["run", "step", "tag"], keep="last")
    text, _ = printed(sweep, "scalars", "--wide")
    found = pd.read_csv(io.StringIO(text), index_col=["run", "step"])
    assert_same(
        found, table.pivot(index=["run", "step"], columns="tag", values="value")
    )


@pytest.fixture
def keras(tmp_path):
    """Trials as Keras and TensorBoard's HParams callback lay them out."""
    for units in 8, 16:
        trial = tmp_path / f"trial{units}"
        write_run(trial, config(units=units), scalar(0, "score", units))
        for part, offset in ("train", 0), ("validation", 0.5), ("validation/hard", 2):
            losses = [units + offset + loss for loss in (3, 1, 2)]
            events = [scalar(step, "epoch_loss", n) for step, n in enumerate(losses)]
            write_run(trial / part, *events)
    write_run(tmp_path / "trial8" / "own", config(units=1), scalar(0, "score", 1))
    return tmp_path


def test_sub_runs_join_their_trial_as_in_tensorboard(keras, fast):
    query = {"allowedStatuses": ["STATUS_UNKNOWN"], "sliceSize": 10}
    with serve(keras, fast) as tb:
        groups = tb.get_json("/data/plugin/hparams/session_groups", query)
    expected = {}
    for group in groups["sessionGroups"]:
        (session,) = group["sessions"]
        expected[session["name"]] = row = dict(group["hparams"])
        for metric in session["metricValues"]:
            name = metric["name"]
            row[f"{name['group']}/{name['tag']}".lstrip("/")] = metric["value"]

    lines, _ = run("compare", keras, "--csv")
    found = pd.read_csv(io.StringIO("\n".join(lines)), index_col="run")
    assert expected["trial8"]["validation/epoch_loss"] == 10.5
    assert_same(found, pd.DataFrame(expected).T)


def test_a_joined_column_is_chosen_and_ranked_by_its_name(keras):
    choice = ["--best", "validation/epoch_loss", "--tag", "train/*"]
    assert run("compare", keras / "trial16", "--csv", *choice)[0] == [
        "run,units,best step,train/epoch_loss,validation/epoch_loss",
        ".,16,1,17,17.5",
    ]
    legend = run("plot", keras, "--group", "units", "--tag", "epoch_loss")[0]
    assert "units=8/validation (n=1)" in "".join(legend)


def test_a_group_shows_who_died_and_who_went_nan(tmp_path):
    for seed, (step, loss) in enumerate([(99, 1), (99, 2), (99, math.nan), (20, 3)]):
        events = config(rate=0.1, seed=seed), scalar(step, "loss", loss)
        write_run(tmp_path / f"s{seed}", *events)
    (tmp_path / "latest").symlink_to("s0")
    lines, _ = run("compare", tmp_path, "--group", "rate", encoding="ascii")
    assert lines[1].split()[:-1] == "rate=0.1 4 2 +-1 (3/4) 20..99".split()
    assert list(filter(None, lines[2:])) == [
        "Each run's last value; mean +- standard deviation of n runs",
        "Same in all runs: rate=0.1",
        "Ends NaN or infinite: s2 from step 99 in loss",
        "Missing from means: s2 (loss)",
        "Hparams that vary within groups: seed",
        "Counted once, under another name: latest",
    ]
    error = run("compare", tmp_path, "--group", "rat", status=2)[1][0]
    assert "the closest names are rate" in error


def test_runs_that_fit_no_group_are_shown(tmp_path):
    write_run(tmp_path / "a1", config(rate=1e-5), scalar(1))
    write_run(tmp_path / "b", scalar(1))
    lines, _ = run("compare", tmp_path, "--group", "rate")
    assert [line.split()[0] for line in lines[1:3]] == ["rate=1e-05", "rate=(none)"]
    lines, _ = run("compare", tmp_path, "--group-names", r"(.)\d")
    assert lines[2].split()[0] == "b" and lines[-1] == "Not matched by --group-names: b"


def test_a_resume_with_other_hparams_is_named(tmp_path):
    write_run(tmp_path, config(rate=0.1, size=2), scalar(1))
    (tmp_path / f"{NAME}.2").write_bytes(records(config(rate=0.01, depth=2), scalar(2)))
    lines, (note,) = run("compare", tmp_path, "--csv", notes=1)
    assert lines == ["run,rate,size,a", ".,0.1,2,2"]
    assert note.endswith("A resume changed hparams: rate of . from 0.1 to 0.01")


def test_an_hparam_called_n_leaves_that_name_to_the_count(tmp_path):
    write_run(tmp_path, config(n=5), scalar(1), scalar(1, "a std"))
    header, _ = run("compare", tmp_path, "--csv", "--group", "n")[0]
    assert header == "group,n (hparam),n,a,a std (scalar),a std,a std std"


@pytest.mark.parametrize("command", ["compare", "plot", "report"])
def test_a_run_is_let_go_before_the_next_is_read(tmp_path, command, capsys):
    with Writer(tmp_path / "0") as writer:
        writer.add_scalar_series("a", np.arange(20_000))
    output = ["-o", tmp_path / "page"] if command == "report" else []

    def peak():
        tracemalloc.start()
        assert proto_wire.main([command, tmp_path, *output]) == 0
        _, most = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return most

    alone = peak()
    for number in range(1, 6):
        (tmp_path / str(number)).mkdir()
        (tmp_path / str(number) / NAME).write_bytes(Path(writer.filename).read_bytes())
    assert peak() - alone < 2 * 20_000 * 24  # the bytes of two runs' points


def test_forks_of_one_file_are_two_runs(tmp_path):
    base = write_run(tmp_path / "base", config(lr=1), scalar(0))
    for name, loss in ("x", 1), ("y", 5):
        path = write_run(tmp_path / "forks" / name, scalar(1, value=loss))
        path.with_name("events.out.tfevents.0").symlink_to(base)
    (row,), _ = compare(tmp_path / "forks", "--group", "lr")
    assert row[:3] == ["lr=1", "2", "3"]
