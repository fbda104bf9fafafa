"""What is particular to Windows. Standard library only; test_windows.py runs it.

From the project's root:  tests/support/windows.sh tests/support/windows_cases.py
"""

import os
import pathlib
import subprocess
import sys
import tempfile
import unittest

sys.path.insert(0, os.getcwd())

import proto_wire
from tfevents_lite import Checkpoints, Writer


class Windows(unittest.TestCase):
    def setUp(self):
        self.folder = tempfile.mkdtemp()
        self.run_folder = os.path.join(self.folder, "run")

    def test_device_names(self):
        with Writer(self.run_folder) as writer:
            writer.add_scalars("m", {"loss/aux": 1})
            writer.add_hparams({"a": 1}, {"b": 1}, run_name="nul")
            writer.add_embedding([[1]], tag="con")
        self.assertEqual(len(proto_wire.read_scalars(self.folder)), 2)

    def test_keys_that_differ_in_case_or_a_last_dot(self):
        with Writer(self.run_folder) as writer:
            writer.add_scalars("m", {"t": 1, "T": 2, "a": 3, "a.": 4})
        self.assertEqual(len(proto_wire.read_scalars(self.folder)), 4)

    def test_such_keys_find_their_folders_again(self):
        for step, keys in enumerate(["tT", "Tt"]):
            with Writer(self.run_folder) as writer:
                writer.add_scalars("m", {key: ord(key) for key in keys}, step)
        runs = proto_wire.read_scalars(self.folder).values()
        curves = sorted([point.value for point in run["m"]] for run in runs)
        self.assertEqual(curves, [[84, 84], [116, 116]])

    def test_embeddings_whose_tags_differ_in_case(self):
        with Writer(self.run_folder) as writer:
            writer.add_embedding([[1]], tag="e")
            writer.add_embedding([[2]], tag="E")
        tables = pathlib.Path(self.folder).rglob("tensors.tsv")
        self.assertEqual(sorted(path.read_text() for path in tables), ["1\n", "2\n"])

    def test_syncing_reaches_parked_sub_runs(self):
        with Writer(self.run_folder) as writer:
            for _ in range(2):
                writer.add_scalars("m", {"a": 1})
                writer.flush(sync=True)
        self.assertEqual(len(os.listdir(os.path.join(self.run_folder, "m_a"))), 1)

    def test_a_sub_run_stays_inside(self):
        with Writer(self.run_folder) as writer:
            writer.add_hparams({}, {}, run_name="..\udc80")
        self.assertEqual(os.listdir(self.folder), ["run"])

    def test_an_extended_path(self):
        with Writer("\\\\?\\" + self.run_folder) as writer:
            writer.add_embedding([[1]])
        self.assertIn("projector_config.pbtxt", os.listdir(self.run_folder))

    def test_a_url_as_a_path_object(self):
        with self.assertRaises(ValueError):
            Writer(pathlib.Path("s3://bucket/x"))

    def test_an_old_checkpoint_that_someone_has_open(self):
        checkpoints = Checkpoints(self.folder, keep=1)
        with open(checkpoints.update(0, {"a": [1]}, 1, 1), "rb"):
            checkpoints.update(1, {"a": [1]}, 1, 0.5)
        self.assertEqual(checkpoints.restore().step, 1)

    def test_the_best_and_the_latest_while_someone_has_one_open(self):
        def attempt(costs):
            with Writer(self.run_folder) as writer:
                checkpoints = Checkpoints(self.folder, best=2, latest=2, writer=writer)
                writer.add_hparams({"rate": 1})
                resumed = checkpoints.resume()
                for step in range(resumed.step + 1 if resumed else 0, len(costs)):
                    checkpoints.update(step, {"a": [step]}, 1, costs[step])
                    if step % 2:
                        checkpoints.save(step, step)
            return checkpoints

        costs = [5, 1, 4, 9, 2, 9, 3, 9]
        attempt(costs[:1])
        attempt(costs[:3])
        with open(os.path.join(self.folder, "state-1.safetensors"), "rb"):
            attempt(costs[:7])
        checkpoints = attempt(costs)
        self.assertEqual([each.step for each in checkpoints.saved()], [1, 4])
        states = [name for name in os.listdir(self.folder) if "state" in name]
        self.assertEqual(states, ["state-3.safetensors", "state-4.safetensors"])
        curve = proto_wire.read_scalars(self.run_folder)["."]["cost/test"]
        self.assertEqual([point.value for point in curve], costs)

    def test_a_closed_pipe(self):
        with Writer(self.folder) as writer:
            writer.add_scalar_series("a", range(50_000))
        command = [sys.executable, proto_wire.__file__, "scalars", self.folder]
        with subprocess.Popen(
            command, stdout=subprocess.PIPE, stderr=subprocess.PIPE
        ) as process:
            process.stdout.readline()
            process.stdout.close()
            self.assertEqual((process.stderr.read(), process.wait()), (b"", 0))


if __name__ == "__main__":
    unittest.main()
