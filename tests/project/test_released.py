"""A program written against a release keeps working, and its files still open."""

import json
import pickle
import re
import shutil

import pin
import pytest
from judges import DATA, events, points
from safetensors.numpy import load_file

import proto_wire
from proto_wire import DamagedFile, read_events, read_scalars
from tfevents_lite import Checkpoints, load_weights

RELEASES = sorted(path.name for path in DATA.glob("release-*"))
PINNED = {
    release: json.loads((DATA / release / "pinned.json").read_bytes())
    for release in RELEASES
}

# Results that were wrong: this node has 8 total_bytes, which the table left out.
CORRECTED_OUTPUT = {
    "memory release-1.0": [
        "run run, tag stats, step 0, on /device:CPU:0",
        "  node   micros  outputs  requested  allocated  total  peak  live  allocator",
        "  net/y       0                   0          0      8     0     0",
    ]
}

# Notes that are worded anew: a gap gives its place, and hidden points the way to them.
CORRECTED_LINES = {
    "means over fewer runs in places: optimizer=sgd down to 1 of 4": (
        "means over fewer runs: optimizer=sgd down to 1 of 4 after 106s to 108s"
    ),
    "Resumes and repeated steps hide 2 of 35 points: 2 in rate0.5": (
        "Resumes and restarts hide 2 of 35 points (see --all-points): 2 in rate0.5"
    ),
}

# A chart now says how it was summed up: lines to put so far before the output's end.
ADDED_LINES = {
    "--smooth 0.5": (0, ["", "Each run smoothed by 0.5"]),
    "--group optimizer --x time": (1, ["Mean ± standard deviation of n runs"]),
}

# How to give each released flag. Any other takes the value 1.
SWITCHES = set(
    "--all-points --area --csv --descending --follow --json --latex --linear --log "
    "--markdown --rewind --wide".split()
)
VALUES = {
    "--group-names": "(a)",
    "--silent": "1m",
    "--smooth": "0.5",
    "--sort": "time",
    "--spread": "ci",
    "--ylim": "1 2",
}


def each_pinned(part):
    """Run a test for each distinct item that any release has pinned in this part."""
    cases = {}
    for release, pinned in PINNED.items():
        for name, item in pinned.get(part, {}).items():
            case = pytest.param(name, item, id=f"{release} {name}")
            cases.setdefault((name, repr(item)), case)
    return pytest.mark.parametrize("name, released", cases.values())


def each_release_with(sample):
    releases = [release for release in RELEASES if (DATA / release / sample).exists()]
    paths = [DATA / release / sample for release in releases]
    return pytest.mark.parametrize("sample", paths, ids=releases)


def with_warnings_of_1_1(written):
    """Later releases end a warning with its step, and warn of unknown nodes."""
    warnings = [
        re.sub(r" \(at step -?\d+\)$", "", text)
        for text in written["warnings"]
        if not text.startswith("tag 'spans': none of its nodes is in the graph")
    ]
    return dict(written, warnings=warnings)


def with_waiting_starts(released):
    """What "methods of 1.2" writes, now that a START waits and carries a message."""
    _, _, *job = released["job"]
    step_0, rest = job[:3], job[3:]
    message = json.dumps(
        '{"step": 1, "time": 0, "tags": {"cost/train": 1, "cost/test": 1}}'
    )
    rest = [line.replace("START", f"START msg: {message}") for line in rest]
    return dict(released, job=step_0 + released["job"][:2] + step_0 + rest)


@pytest.fixture(scope="module")
def flags():
    return pin.flags()


@each_pinned("signatures")
def test_every_released_call_still_binds(name, released):
    current = pin.signatures()[name]
    if released is None:
        assert current is None
        return

    def positional(parameters):
        return [key for key, kind, _ in parameters if kind == "POSITIONAL_OR_KEYWORD"]

    assert positional(current)[: len(positional(released))] == positional(released)

    defaults = {key: default for key, _, default in current}
    for key, _, default in released:
        assert key in defaults and default in (None, defaults[key])

    required = {key for key, default in defaults.items() if default is None}
    assert required <= {key for key, _, default in released if default is None}


@each_pinned("flags")
@pytest.mark.slow
def test_every_released_flag_is_still_there(name, released, flags):
    assert "--tag" in released and set(released) <= set(flags[name])


def abbreviations(flags):
    """Each start of a long flag that no other of these has, with that flag."""
    for flag in set(flags) - {"--help", "--version"}:
        for start in (flag[:length] for length in range(3, len(flag))):
            if [each for each in flags if each.startswith(start)] == [flag]:
                yield start, flag


@each_pinned("flags")
def test_every_released_abbreviation_keeps_its_meaning(name, released):
    def parsed(start, flag):
        default = "" if flag in SWITCHES else "1"
        output = ["-o", "out"] if "-o" in released else []
        needed = ["--group", "rate"] if flag == "--spread" else []
        words = [
            name,
            "logs",
            *output,
            *needed,
            start,
            *VALUES.get(flag, default).split(),
        ]
        return proto_wire._arguments(words)

    found = list(abbreviations(released))
    assert ("--ta", "--tag") in found
    for start, flag in found:
        assert parsed(start, flag) == parsed(flag, flag), start


def test_damage_has_its_released_attributes():
    with pytest.raises(DamagedFile) as caught:
        list(read_events(DATA / "summary.pb"))
    damage = caught.value
    assert isinstance(damage, ValueError) and "checksum" in damage.cause
    assert (damage.path, damage.offset) == (str(DATA / "summary.pb"), 0)


@each_pinned("command lines")
@pytest.mark.slow
def test_command_lines_print_and_write_the_same(name, released):
    output = CORRECTED_OUTPUT.get(name, released["output"])
    output = [CORRECTED_LINES.get(line, line) for line in output]
    for options, (back, lines) in ADDED_LINES.items():
        if name.startswith("plot") and options in name and lines[-1] not in output:
            output[len(output) - back : len(output) - back] = lines
    assert pin.command_line(name) == dict(released, output=output)


@pytest.mark.parametrize("name", pin.PROGRAMS)
def test_programs_write_the_same(name, request):
    if "torch" in name:
        request.getfixturevalue("torch")
    released = [pinned[name] for pinned in PINNED.values() if name in pinned]
    written = pin.written(pin.PROGRAMS[name])
    if name == "methods of 1.2":
        released[0] = with_waiting_starts(released[0])
    assert released
    for each in released:
        assert written == each or with_warnings_of_1_1(written) == each


@pytest.mark.filterwarnings("ignore:tag")
@each_release_with("writer.pickle")
def test_a_pickled_writer_goes_on_where_it_was(sample, tmp_path):
    data = sample.read_bytes().replace(pin.PICKLED_FOLDER.encode(), bytes(tmp_path))
    with pickle.loads(data) as writer:
        writer.add_scalar("scalar", 5)
        writer.add_metrics({"a": 6, "b": 7})
        writer.add_scalars("pair", {"x": 8})
        writer.add_hparams({"rate": 2}, {"score": 9})
        pin.log_numbers(writer)
        pin.log_media(writer)
        pin.log_the_rest(writer)
    assert points(tmp_path, "scalar")[0] == (3, 5)
    assert points(tmp_path, "a") + points(tmp_path, "b") == [(3, 6), (3, 7)]
    assert points(tmp_path / "pair_x", "pair") == [(3, 8)]
    assert points(tmp_path / "hparams-2", "score")[0] == (0, 9)


@each_release_with("weights.safetensors")
def test_weights_open_whole(sample):
    def described(arrays):
        return {name: (str(a.dtype), a.tolist()) for name, a in arrays.items()}

    assert len(load_file(sample)) == 13
    assert described(load_weights(sample)) == described(load_file(sample))


@each_release_with("run")
def test_event_files_open_whole(sample):
    assert len(list(read_events(sample))) == len(events(sample)) + 1 == 626
    curve = read_scalars(sample)["."]["cost/test"]
    assert [point[:2] for point in curve] == [(0, 0.5), (1, 0.25), (2, 0.75)]


@each_release_with("checkpoints")
def test_checkpoints_restore_and_go_on(sample, tmp_path):
    folder = shutil.copytree(sample, tmp_path / "copy")
    checkpoints = Checkpoints(folder, keep=1)
    step, cost, weights = checkpoints.restore()
    assert (step, cost, weights["b"].tolist(), weights["w"].shape) == (
        1,
        0.25,
        1,
        (16, 20),
    )
    assert weights["w"].tolist()[0][:2] == [13 / 64, 24 / 64]
    assert load_weights(folder / "best.json")["w"].tolist() == weights["w"].tolist()
    assert checkpoints.update(3, {}, 1, 0.3) is None
    assert checkpoints.update(4, {}, 1, 0.2) == str(folder / "ckpt-3.safetensors")
    assert not (folder / "ckpt-2.safetensors").exists()


@each_release_with("states")
def test_states_resume_whole(sample, torch):
    step, state = Checkpoints(sample).resume()
    assert (step, repr(state)) == (7, repr(pin.torch_state()))
    assert state["versioned"]._metadata == {"": {"version": 2}}
    first, second = state["tied"]
    assert first is second and first.stride() == (1, 2)


@each_release_with("job")
def test_a_job_resumes_with_each_tag_at_its_own_step(sample, tmp_path):
    folder = shutil.copytree(sample, tmp_path / "job")
    pin.job_by_epoch(folder, folder / "states", 4)
    curves = read_scalars(folder)
    assert list(curves) == [".", "pair_a"]
    assert [point.value for point in curves["."]["loss"]] == [3] * 4 + [4] * 4
    assert [point.value for point in curves["pair_a"]["pair"]] == [3, 3, 4, 4]


@each_release_with("small")
def test_the_small_editions_files_open_whole(sample):
    assert len(list(read_events(sample / "run"))) == len(events(sample / "run")) + 1
    assert read_scalars(sample)["run"]["scalar"][0] == (3, 0.5, 5.0)
