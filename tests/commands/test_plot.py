"""The plot command, through a pipe and in a real terminal."""

import math
import os
import re
import shlex
import shutil
import signal
import subprocess
import tempfile
import time

import pytest
from handmade import config, scalar, start, write_run
from shell import COMMAND, HOSTILE, compare, run

import proto_wire
from tfevents_lite import Writer

BRAILLE = "[\u2801-\u28ff]"
EXACT = dict(new_style=True, double_precision=True)


def plot(folder, numbers, *options):
    """The lines of an ASCII chart of 80 columns."""
    with Writer(folder) as writer:
        for step, number in enumerate(numbers):
            writer.add_scalar("a", number, step, **EXACT)
    return run("plot", folder, *options, encoding="ascii", columns=80)[0]


def drawn(lines):
    """The lines of the chart itself, as a label and the columns that have a mark."""
    rows = [re.fullmatch(r" *(\S*) [|+]([ *]*)", line) for line in lines]
    return [
        (row[1], [at for at, char in enumerate(row[2]) if char == "*"])
        for row in rows
        if row
    ]


def marked(lines):
    return [(label, columns) for label, columns in drawn(lines) if columns]


def test_a_line_runs_from_corner_to_corner(tmp_path):
    lines = plot(tmp_path, range(101))
    rows = drawn(lines)
    assert [label for label, _ in rows if label] == "100 80 60 40 20 0".split()
    assert rows[0][1][-1] == 71 and rows[-1][1][0] == 0
    assert lines[0] == "a" and lines[-1].split() == ["*", ".", "100"]
    assert lines[-2].split() == "0 20 40 60 80 100".split()
    assert max(map(len, lines)) == 79


@pytest.mark.parametrize("spike", [50, -50])
def test_a_single_spike_in_200_000_points_shows(writer, tmp_path, spike):
    numbers = [0] * 200_000
    numbers[150_001] = spike
    writer.add_scalar_series("a", numbers)
    lines, _ = run("plot", tmp_path, encoding="ascii", columns=80)
    assert dict(drawn(lines))[str(spike)] == [53]  # three quarters of 71


@pytest.mark.parametrize(
    "numbers, label, width",
    [([3] * 11, "3.0", 72), ([3], "3.0", 1), ([1e300] * 11, "1e300", 69)],
    ids=["constant", "one point", "1e300"],
)
def test_a_flat_curve_lies_on_its_tick(tmp_path, numbers, label, width):
    ((found, columns),) = marked(plot(tmp_path, numbers))
    assert (found, len(columns)) == (label, width)


def test_the_largest_doubles_of_both_signs_draw(tmp_path):
    rows = drawn(plot(tmp_path, [1.79e308, -1.79e308], "--smooth", "0.01"))
    assert (rows[0][0], rows[-1][0]) == ("2e308", "-2e308")
    assert sum(1 for _, columns in rows if columns) >= len(rows) - 2


def test_nothing_but_nan_draws_nothing_and_says_so(tmp_path):
    lines = plot(tmp_path, [math.nan] * 3)
    assert drawn(lines) and not marked(lines)
    assert lines[-1] == "3 points not drawn: NaN or infinite"


def test_nan_leaves_a_gap(tmp_path):
    ((_, columns),) = marked(plot(tmp_path, [1, 1, 1, 1, 1, math.nan, 1, 1, 1, 1, 1]))
    assert columns == [*range(29), *range(43, 72)]


def test_log_leaves_out_zero_and_negative_values(tmp_path):
    lines = plot(tmp_path, [1000, 1, 0, -5], "--log")
    assert [label for label, _ in drawn(lines) if label] == ["1000", "100", "10", "1"]
    assert lines[-1] == "2 points not drawn: NaN, infinite or not positive"


def test_log_without_a_positive_value_is_linear(tmp_path):
    lines = plot(tmp_path, [0, -5], "--log")
    assert marked(lines)[-1][0] == "-5" and lines[-1].startswith("linear scale")


def test_smoothing_changes_the_line_but_not_the_last_value(tmp_path):
    lines = plot(tmp_path, [0] * 50 + [100], "--smooth", "0.9")
    assert drawn(lines)[0][0] == "12" and lines[-3].split()[-1] == "100"
    assert lines[-1] == "Each run smoothed by 0.9"


def test_a_step_that_repeats_erases_only_with_rewind(tmp_path):
    write_run(tmp_path, scalar(0), scalar(5, value=900), scalar(5))
    for options, top in ([], "1000"), (["--rewind"], "5"):
        assert drawn(run("plot", tmp_path, *options, encoding="ascii")[0])[0][0] == top


def test_without_colour_one_run_has_braille_and_several_have_a_mark_each(tmp_path):
    for name in "t10", "t2":
        write_run(tmp_path / name, scalar(0), scalar(1, value=len(name)))
    assert re.search(BRAILLE, "".join(run("plot", tmp_path / "t2")[0][1:5]))

    lines, _ = run("plot", tmp_path)
    assert lines[-1].split() == ["*", "t2", "2", "o", "t10", "3"]
    assert "".join(lines).isascii()


@pytest.mark.parametrize("columns", [20, 80, 200])
def test_hostile_and_long_names_stay_text_and_fit(tmp_path, columns):
    for number in range(25):
        events = [scalar(1, tag) for tag in [*HOSTILE, "x" * 300]]
        write_run(tmp_path / f"\x1b[2J{'n' * 200}{number}", *events)
    lines, _ = run("plot", tmp_path, columns=columns)
    assert all(line.isprintable() and len(line) < columns for line in lines)
    assert r"\x1b[2J\x9b\u202e" in "".join(lines)


class Terminal:
    """A shell in a tmux of its own."""

    def __init__(self, socket):
        self.socket = socket

    def tmux(self, *args):
        command = ["tmux", "-u", "-f", "/dev/null", "-S", self.socket, *args]
        # Without env, the COLUMNS that readline sets behind Python's back goes along.
        return subprocess.check_output(command, encoding="utf-8", env=os.environ)

    def type(self, line):
        self.tmux("send-keys", "-l", line + "\n")

    def plot(self, *args, prefix=""):
        command = shlex.join([*COMMAND, "plot", *map(str, args)])
        self.type(f"{prefix} PYTHONIOENCODING=utf-8 {command}; echo status=$?")

    def wait_for(self, pattern, *options):
        deadline = time.monotonic() + 30
        while time.monotonic() < deadline:
            screen = self.tmux("capture-pane", "-p", *options)
            if re.search(pattern, screen):
                return screen
            time.sleep(0.05)
        pytest.fail(f"{pattern!r} did not appear in:\n{screen}")

    def state(self):
        """Whether the alternate screen is on, and whether the cursor shows."""
        return self.tmux("display", "-p", "#{alternate_on} #{cursor_flag}").split()


@pytest.fixture
def terminal(monkeypatch):
    if not shutil.which("tmux"):
        pytest.skip("tmux is not installed")
    for name in "NO_COLOR", "COLUMNS", "LINES":
        monkeypatch.delenv(name, raising=False)
    with tempfile.TemporaryDirectory() as folder:  # a socket's path must be short
        terminal = Terminal(f"{folder}/socket")
        terminal.tmux("new-session", "-d", "-x", "80", "-y", "30", "bash --norc")
        yield terminal
        terminal.tmux("kill-server")


@pytest.mark.parametrize("prefix, colours", [("", 2), ("NO_COLOR=1", 0)])
def test_colour_in_a_terminal_unless_it_is_declined(
    terminal, tmp_path, prefix, colours
):
    for name in "a", "bb":
        write_run(tmp_path / name, scalar(0), scalar(1, value=len(name)))
    terminal.plot(tmp_path, prefix=prefix)
    screen = terminal.wait_for("status=0", "-e")
    assert len(set(re.findall(r"\x1b\[38;5;\d+m", screen))) == colours
    assert bool(re.search(BRAILLE, screen)) == bool(colours)


@pytest.mark.slow
def test_follow_shows_what_is_new_and_leaves_the_terminal_as_it_was(terminal, tmp_path):
    terminal.type("echo before=$(stty -g | cksum)")
    modes = re.search(r"before=(\d+)", terminal.wait_for(r"before=\d"))[1]
    terminal.plot(tmp_path, "--follow")
    terminal.wait_for("No scalars yet")
    assert terminal.state() == ["1", "0"]

    with Writer(tmp_path / "second") as writer:
        writer.add_scalar("loss", 0.5, 1)
        terminal.wait_for(r"second +0\.5")
        writer.add_scalar("loss", 0.25, 2)
        write_run(tmp_path / "first", *(scalar(3, tag) for tag in ("loss", "y", "z")))
        screen = terminal.wait_for(r"first +3 .*second +0\.25")
    assert screen.startswith("loss\n") and "No room for 1 more tag" in screen

    terminal.tmux("resize-window", "-x", "200", "-y", "50")
    terminal.wait_for(r"(?s)^loss +y\n.*\nz\n")

    terminal.tmux("send-keys", "C-c")
    terminal.type("echo after=$(stty -g | cksum)")
    screen = terminal.wait_for(r"after=\d")
    assert f"before={modes}" in screen and f"after={modes}" in screen
    assert "status=130" in screen and "loss" not in screen
    assert terminal.state() == ["0", "1"]


def test_follow_waits_for_its_folder_and_tidies_up_after_sigterm(terminal, tmp_path):
    folder = tmp_path / "later"
    command = shlex.join([*COMMAND, "plot", str(folder), "--follow"])
    noted = f"echo $$ > {tmp_path}/pid; exec {command}"
    terminal.type(f"sh -c {shlex.quote(noted)}; echo status=$?")
    terminal.wait_for("does not exist")
    write_run(folder / "first", scalar(1), scalar(2), start(2), scalar(2, value=7))
    terminal.wait_for(r"first +7\n\s*Resumes and restarts hide 1 of 3")

    os.kill(int((tmp_path / "pid").read_text()), signal.SIGTERM)
    terminal.wait_for("status=143")
    assert terminal.state() == ["0", "1"]


def curves(folder, **numbers):
    for name, each in numbers.items():
        write_run(folder / name, *(scalar(at, value=n) for at, n in enumerate(each)))


def test_a_diverged_run_is_cut_off_at_the_edge(tmp_path):
    curves(tmp_path, a=[1] + [1e30] * 9, b=[2] + [1] * 9, c=[1, 1, 5] + [1] * 7)
    lines, _ = run("plot", tmp_path, columns=80)
    assert lines[-1] == "off the chart: a to 1e+30"
    marks = {at for line in lines[1:-5] for at, char in enumerate(line) if char == "*"}
    assert marks == {7, 8}


def test_a_mean_is_fainter_where_it_lacks_members(terminal, tmp_path):
    curves(tmp_path, a1=[0, 0, 0], a2=[0, 0])
    terminal.plot(tmp_path, "--group-names", "(a)")
    screen = terminal.wait_for("status=0", "-e")
    row = next(line for line in screen.splitlines() if re.search(BRAILLE, line))
    halves = [len(re.findall(BRAILLE, half)) for half in row.split("\x1b[2m")]
    assert halves == [36, 36]


def test_members_that_end_a_little_apart_get_no_note(tmp_path):
    curves(tmp_path, a1=[1] * 100, a2=[1] * 98)
    assert "(n=2)" in run("plot", tmp_path, "--group-names", "(a)")[0][-3]


def test_ylim_is_the_axis_exactly(tmp_path):
    lines = plot(tmp_path, range(101), "--ylim", "25", "75")
    rows = drawn(lines)
    assert [label for label, _ in rows if label] == "70 60 50 40 30".split()
    assert (rows[-1][1][0], rows[0][1][-1]) == (18, 53)  # a quarter and three, of 71
    assert lines[-1] == "off the chart: . to 100"


def test_time_counts_from_the_first_point_and_never_goes_back(tmp_path):
    minutes = [0, 30, 20, math.nan, 60]
    events = [scalar(step, value=step) for step in range(5)]
    for event, minute in zip(events, minutes):
        event.wall_time = 1e9 + 60 * minute
    write_run(tmp_path / "run", *events)
    lines, _ = run(
        "plot", tmp_path / "run", "--x", "time", encoding="ascii", columns=80
    )
    assert lines[-2].split() == "0min 10min 20min 30min 40min 50min 60min".split()
    assert dict(drawn(lines))["2"] == [36]


def test_a_group_is_one_line_that_says_when_members_are_missing(tmp_path):
    curves(tmp_path, a1=[0, 0, 0], a2=[2, 2], b1=[4, 4, 4])
    lines, _ = run("plot", tmp_path, "--group-names", "^(.)", columns=80)
    assert lines[-4].split() == "* a (n=2) 1 ±1.4 o b (n=1) 4".split()
    assert lines[-3] == "means over fewer runs: a down to 1 of 2 at step 2"
    assert lines[-1] == "Mean ± standard deviation of n runs"
    assert dict(drawn(lines))["1"][:36] == list(range(36))


def test_purged_points_are_not_drawn_and_are_counted(tmp_path):
    write_run(tmp_path, scalar(1), scalar(9), scalar(8, "gone"), start(5))
    lines, _ = run("plot", tmp_path, encoding="ascii", columns=80)
    assert "gone" not in lines and lines[-3].split() == ["*", ".", "1"]
    assert (
        lines[-1]
        == "Resumes and restarts hide 2 of 3 points (see --all-points): 2 in ."
    )


@pytest.mark.parametrize("encoding, sign", [("utf-8", "±"), ("ascii", "+-")])
def test_a_groups_legend_is_its_cell_in_the_table(tmp_path, encoding, sign):
    write_run(tmp_path / "a", config(lr=1), scalar(0, value=5), scalar(10, value=1))
    write_run(tmp_path / "b", config(lr=1), scalar(0, value=5), scalar(9, value=3))
    lines, _ = run("plot", tmp_path, "--group", "lr", encoding=encoding)
    assert f"lr=1 (n=2)  2 {sign}1.4" in "\n".join(lines)
    run("report", tmp_path, "--group", "lr", "-o", tmp_path / "page")
    assert ">lr=1 (n=2)  2 ±1.4</text>" in (tmp_path / "page").read_text("utf-8")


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


def test_a_limit_may_be_negative_with_an_exponent(tmp_path):
    write_run(tmp_path, scalar(0), scalar(1))
    spelled_out = run("plot", tmp_path, "--ylim", "-0.002", "-0.001")
    assert run("plot", tmp_path, "--ylim", "-2e-3", "-1e-3") == spelled_out
