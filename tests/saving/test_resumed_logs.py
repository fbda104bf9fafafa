"""What a resume hides of the log, and when."""

import json
import os
import pickle
import shutil
import tempfile
import warnings
from pathlib import Path
from unittest import mock

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from judges import DATA, events, served
from tbserve import serve
from tensorboard.backend.event_processing.plugin_event_accumulator import (
    EventAccumulator,
)
from tensorboard.compat.proto.event_pb2 import SessionLog

import proto_wire
from tfevents_lite import Checkpoints, Node, Writer


def python_loader(folder):
    """Each tag's (step, value) as TensorBoard's Python loader keeps them."""
    loaded = EventAccumulator(str(folder), size_guidance={"tensors": 0}).Reload()
    return {
        tag: [(e.step, e.tensor_proto.float_val[0]) for e in loaded.Tensors(tag)]
        for tag in loaded.PluginTagToContent("scalars")
    }


def ours(folder, tag, run="."):
    curve = proto_wire.read_scalars(folder).get(run, {}).get(tag, [])
    return [point[:2] for point in curve]


def steps(folder, tag):
    return [step for step, _ in ours(folder, tag)]


def starts(folder):
    return [e for e in events(folder) if e.session_log.status == SessionLog.START]


def log_loss(writer, step):
    writer.add_scalar("loss", 1, step)


def job(folder, stop, log=log_loss, every=10, states="states", set_up=None):
    with Writer(folder) as writer:
        checkpoints = Checkpoints(folder / states, writer=writer)
        last, _ = checkpoints.resume() or (-1, None)
        if set_up:
            set_up(writer)
        for step in range(last + 1, stop):
            log(writer, step)
            if step % every == every - 1:
                checkpoints.save(step, None)


def test_saving_by_epoch_keeps_a_curve_by_batch(tmp_path, fast):
    def epoch(writer, number):
        batches = range(100 * number, 100 * number + 100)
        writer.add_scalar_series("loss", [1] * 100, batches)
        writer.add_scalar("accuracy", 1, number)

    job(tmp_path, 5, epoch, every=2)
    job(tmp_path, 8, epoch, every=2)
    assert steps(tmp_path, "loss") == list(range(800))
    assert steps(tmp_path, "accuracy") == list(range(8))
    start = starts(tmp_path)[-1]
    assert start.step == 400
    assert json.loads(start.session_log.msg)["tags"] == {"loss": 399, "accuracy": 3}
    with serve(tmp_path, fast) as tb:
        assert [step for step, _ in served(tb, ".", "loss")] == list(range(800))
        assert {step for step, _ in served(tb, ".", "accuracy")} == set(range(8))


def test_each_tag_counts_on_from_its_own_step(tmp_path):
    def log(writer, step):
        writer.add_scalar("often", 1)
        writer.add_metrics({"often": 1})
        if step % 5 == 0:
            writer.add_scalar("rare", 1)
            writer.add_scalars("pair", {"a": 1})

    job(tmp_path, 17, log)
    job(tmp_path, 20, log)
    assert steps(tmp_path, "often") == list(range(40))
    assert steps(tmp_path, "rare") == [0, 1, 2, 3]
    assert ours(tmp_path, "pair", "pair_a") == [(step, 1) for step in range(4)]


@pytest.mark.parametrize("how", ["add_scalar", "add_metrics", "add_scalar_series"])
def test_a_tag_that_goes_back_keeps_its_highest_step(tmp_path, how):
    def log(writer, _):
        for step in 1, 2, 50, 3:
            if how == "add_scalar":
                writer.add_scalar("a", 1, step)
            elif how == "add_metrics":
                writer.add_metrics({"a": 1}, step)
        if how == "add_scalar_series":
            writer.add_scalar_series("a", [1] * 4, [1, 2, 50, 3])

    job(tmp_path, 1, log, every=1)
    job(tmp_path, 2, every=1)
    assert steps(tmp_path, "a") == [1, 2, 50, 3]
    assert python_loader(tmp_path)["a"] == ours(tmp_path, "a")


def test_an_evaluation_just_after_a_save_outlasts_later_resumes(tmp_path):
    for last in 3, 5:
        with Writer(tmp_path) as writer:
            checkpoints = Checkpoints(tmp_path / "states", writer=writer)
            if not checkpoints.resume():
                writer.add_scalar("test", 1, 1)
            checkpoints.save(last, None)
            if last == 3:
                writer.add_scalar("test", 1, 3)
                writer.add_scalar("test", 1, 4)
    job(tmp_path, 7)
    assert steps(tmp_path, "test") == [1, 3]


def test_another_writers_tag_keeps_all_from_before_the_save(tmp_path):
    def log(writer, step):
        log_loss(writer, step)
        other.add_scalar("tokens", 1, 1000 * step)

    with Writer(tmp_path) as other:
        Checkpoints(tmp_path / "states").save(-1, None)
        job(tmp_path, 13, log)
    job(tmp_path, 11)
    assert steps(tmp_path, "tokens") == list(range(0, 10_000, 1000))


def test_a_state_that_was_saved_without_the_writer_loses_nothing(tmp_path):
    with Writer(tmp_path) as writer:
        writer.add_scalar_series("loss", [1] * 50)
        Checkpoints(tmp_path / "states").save(0, None)
        writer.add_scalar_series("loss", [2] * 5)
    job(tmp_path, 2, lambda writer, step: writer.add_scalar("loss", 3))
    expected = [(step, 1) for step in range(50)] + [(50, 3)]
    assert ours(tmp_path, "loss") == python_loader(tmp_path)["loss"] == expected


def test_an_onlooker_with_the_same_set_up_hides_nothing(tmp_path):
    def set_up(writer):
        writer.add_hparams({"rate": 1}, {"score": 0})
        writer.add_text("about", "a job")
        writer.add_graph([Node("x")])

    def log(writer, step):
        log_loss(writer, step)
        if step in (5, 15, 25):
            job(tmp_path, 0, set_up=set_up)

    job(tmp_path, 23, log, set_up=set_up)
    job(tmp_path, 40, log, set_up=set_up)
    whole = [(step, 1) for step in range(40)]
    assert python_loader(tmp_path) == {"score": [(0, 0)], "loss": whole}
    assert ours(tmp_path, "loss") == whole and len(starts(tmp_path)) == 4


def test_an_onlooker_that_only_resumes_makes_no_file(tmp_path):
    job(tmp_path, 15)
    before = sorted(os.listdir(tmp_path))
    checkpoints = Checkpoints(tmp_path / "states", writer=Writer(tmp_path))
    assert checkpoints.resume().step == checkpoints.resume().step == 9
    assert sorted(os.listdir(tmp_path)) == before


def test_a_copy_that_goes_on_first_is_not_hidden(tmp_path):
    job(tmp_path, 10)
    with Writer(tmp_path) as writer:
        checkpoints = Checkpoints(tmp_path / "states", writer=writer)
        checkpoints.resume()
        with pickle.loads(pickle.dumps(writer)) as copy:
            log_loss(copy, 10)
        checkpoints.save(10, None)
    assert python_loader(tmp_path)["loss"] == [(step, 1) for step in range(11)]


def test_a_mistyped_folder_hides_nothing_until_it_logs_and_then_warns_once(tmp_path):
    job(tmp_path, 20)
    job(tmp_path, 0, states="typo")
    assert len(python_loader(tmp_path)["loss"]) == 20
    with pytest.warns(UserWarning, match="found no state") as caught:
        job(tmp_path, 3, states="typo")
    assert len(caught) == 1 and caught[0].filename == __file__
    assert python_loader(tmp_path)["loss"] == [(0, 1), (1, 1), (2, 1)]


@pytest.mark.filterwarnings("ignore:resume.. found no state")
def test_starting_over_keeps_all_of_this_writers_files(tmp_path):
    Writer(tmp_path).add_hparams({"rate": 1}, {"score": 5})
    job(tmp_path, 3)
    with Writer(tmp_path) as writer:
        writer.add_scalar("early", 1, 0)
        writer.close()
        Checkpoints(tmp_path / "states", writer=writer).resume()
        writer.add_scalars("pair", {"a": 2}, 0)
        writer.add_scalar("loss", 3, 1)
    shown = {tag: curve for tag, curve in python_loader(tmp_path).items() if curve}
    assert shown == {"early": [(0, 1)], "loss": [(1, 3)]}
    assert python_loader(tmp_path / "pair_a") == {"pair": [(0, 2)]}


@pytest.mark.parametrize("log_first", [True, False])
def test_a_repeated_config_comes_back_after_starting_over(tmp_path, log_first):
    for _ in range(3):
        with Writer(tmp_path) as writer, warnings.catch_warnings():
            warnings.simplefilter("ignore")
            calls = [
                lambda: writer.add_hparams({"rate": 1}, {"score": 5}),
                Checkpoints(tmp_path / "states", writer=writer).resume,
            ]
            for call in calls if log_first else calls[::-1]:
                call()
            writer.add_scalar("score", 6)
    assert python_loader(tmp_path) == {"score": [(0, 5), (1, 6)]}
    assert not list(tmp_path.glob("hparams-*"))


@pytest.mark.filterwarnings("ignore:resume.. found no state")
def test_every_repeated_call_comes_back_after_starting_over(tmp_path):
    for _ in range(2):
        with Writer(tmp_path) as writer:
            for tag in "ab":
                writer.add_hparams({"rate": 1}, {tag: 5}, run_name=".")
            Checkpoints(tmp_path / "states", writer=writer).resume()
            log_loss(writer, 1)
    assert python_loader(tmp_path) == {"a": [(0, 5)], "b": [(0, 5)], "loss": [(1, 1)]}


def test_a_final_result_that_is_made_again_is_no_second_trial(tmp_path):
    for result in 1, 2:

        def log(writer, step, result=result):
            log_loss(writer, step)
            if step == 12:
                writer.add_hparams({"rate": 1}, {"final": result})

        job(tmp_path, 13, log)
    assert not list(tmp_path.glob("hparams-*"))
    assert ours(tmp_path, "final")[-1] == (0, 2)


@pytest.mark.filterwarnings("ignore:resume.. found no state")
def test_deleting_a_mistaken_attempts_file_brings_the_history_back(tmp_path):
    job(tmp_path, 12)
    job(tmp_path, 3, states="typo")
    max(tmp_path.glob("*tfevents*")).unlink()
    job(tmp_path, 20)
    assert python_loader(tmp_path)["loss"] == [(step, 1) for step in range(20)]


def test_a_full_disk_only_delays_the_start(tmp_path, inject):
    job(tmp_path, 15)
    with Writer(tmp_path) as writer:
        Checkpoints(tmp_path / "states", writer=writer).resume()
        full = OSError(28, "No space left on device")
        with mock.patch("os.open", side_effect=full), pytest.raises(OSError):
            log_loss(writer, 10)
        log_loss(writer, 10)
    assert steps(tmp_path, "loss") == list(range(11))


def test_a_state_of_1_2_cuts_every_tag_at_its_step(tmp_path, torch):
    shutil.copytree(DATA / "release-1.2" / "states", tmp_path / "states")
    Writer(tmp_path).add_scalar_series("loss", [1] * 20)

    def log(writer, step):
        writer.add_scalar("loss", 2)
        writer.add_scalar("slow", 1, step - 8)

    job(tmp_path, 12, log)
    assert [(e.step, e.session_log.msg) for e in starts(tmp_path)] == [(8, "")] * 2
    job(tmp_path, 11, log)
    assert ours(tmp_path, "loss") == [(step, 1 + (step > 7)) for step in range(11)]
    assert steps(tmp_path, "slow") == [0, 1, 2]


@pytest.mark.parametrize("message", ["restarted", "[]", '{"tags": {"loss": null}}'])
def test_another_programs_start_is_a_plain_one(writer, tmp_path, message):
    writer.add_scalar_series("loss", [1] * 5)
    writer.add_event(dict(step=2, session_log=dict(status=1, msg=message)))
    assert steps(tmp_path, "loss") == [0, 1]


# ---- Whole histories ----

# How many steps each tag takes in one of the job's. The last two are sub-runs.
PACES = {"batch": 7, "step": 1, "metric": 3, "rare": 0.4, "sub_a": 5, "sub_b": 0.5}
LIVES = st.lists(
    st.fixed_dictionaries(
        dict(
            tags=st.sets(st.sampled_from(sorted(PACES)), min_size=1),
            states_back=st.sampled_from([0, 0, 1, 2]),
            save_every=st.integers(1, 3),
            calls=st.integers(0, 25),  # before the kill
            onlooker_at=st.integers(0, 25),
        )
    ),
    min_size=1,
    max_size=5,
)


def place_of(name):
    return (name, "sub") if name.startswith("sub") else (".", name)


class History:
    """Runs a job's lives. Its model is a list of (name, step, value) for each save."""

    def __init__(self, folder):
        self.folder = folder
        self.saves = []  # that survive, each as its step and what was logged before
        self.logged = []  # before the save that was resumed, and in this life
        self.count = 0  # every value differs
        self.cut_at = {}  # of each dead point: the state's step, and the tags it had

    def checkpoints(self, writer):
        return Checkpoints(self.folder / "states", latest=99, writer=writer)

    def live(self, tags, states_back, save_every, calls, onlooker_at):
        with Writer(self.folder) as writer:
            checkpoints = self.checkpoints(writer)
            saves = self.saves[: max(len(self.saves) - states_back, 1)]
            last, valid = saves[-1] if saves else (-1, [])
            checkpoints.resume(step=last if saves else None)

            # It logs at a step above 0 or saves at once, and so takes the log over.
            for abandoned in checkpoints.states()[: len(self.saves) - len(saves)]:
                os.remove(abandoned.path)
            for point in set(self.logged) - set(valid):
                self.cut_at[point] = last, {name for name, _, _ in valid}
            self.saves, self.logged = saves, list(valid)
            writer.add_scalar("alive", 1, last + 2)

            plan = self.plan(last + 1, sorted(tags), save_every)
            for number, (name, step) in zip(range(calls), plan):
                if number == onlooker_at:
                    self.checkpoints(Writer(self.folder)).resume()
                if name == "save":
                    checkpoints.save(step, None)
                    self.saves.append((step, list(self.logged)))
                else:
                    self.log(writer, name, step)

    def plan(self, first, tags, save_every):
        for step in range(first, first + 99):
            for name in tags:
                if int(step * PACES[name]) != int((step + 1) * PACES[name]):
                    yield name, int(step * PACES[name])
            if step % save_every == 0:
                yield "save", step

    def log(self, writer, name, step):
        self.count += 1
        if name.startswith("sub"):
            writer.add_scalars("sub", {name[-1]: self.count}, step)
        elif name == "metric":
            writer.add_metrics({name: self.count}, step)
        else:
            writer.add_scalar(name, self.count, step)
        self.logged.append((name, step, self.count))

    def check(self, read, dead_may_show):
        for name in PACES:
            shown = {(name, *point) for point in read(*place_of(name))}
            valid = {point for point in self.logged if point[0] == name}
            assert valid <= shown
            for point in () if dead_may_show else shown - valid:
                state_step, known = self.cut_at[point]
                assert point[1] == state_step or name not in known


def lived(folder, lives):
    history = History(folder)
    with mock.patch("os.fsync"), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "resume.. found no state")
        for life in lives:
            history.live(**life)
    return history


@given(LIVES)
@settings(max_examples=60)
def test_no_history_loses_a_valid_point_or_shows_a_dead_tail(lives):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        history = lived(folder, lives)
        history.check(lambda run, tag: ours(folder, tag, run), dead_may_show=False)

        def in_views(run, tag):
            for logged in proto_wire._Logs(folder, runs=run).runs:
                logged.catch_up(lambda _: True)
                if tag in logged.history.curves:
                    curve = logged.history.curves[tag]
                    return zip(curve.steps, curve.numbers)
            return []

        def in_tensorboard(run, tag):
            has_tag = any(place_of(p[0]) == (run, tag) for p in history.logged)
            return python_loader(folder / run)[tag] if has_tag else []

        history.check(in_views, dead_may_show=False)
        history.check(in_tensorboard, dead_may_show=True)


@pytest.mark.slow
def test_a_live_tensorboard_loses_no_valid_point_of_any_history(tmp_path, fast):
    histories = []

    @given(LIVES)
    @settings(max_examples=25)
    def collect(lives):
        histories.append(lived(tmp_path / str(len(histories)), lives))

    collect()
    assert sum(len(history.cut_at) for history in histories) > 50
    with serve(tmp_path, fast) as tb:
        tags = tb.get_json("/data/plugin/scalars/tags")
        for history in histories:

            def read(run, tag, folder=history.folder.name):
                run = os.path.normpath(f"{folder}/{run}")
                return served(tb, run, tag) if tag in tags.get(run, ()) else []

            history.check(read, dead_may_show=True)
