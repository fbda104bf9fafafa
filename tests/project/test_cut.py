"""The writer without all that stands below its cut line."""

import importlib.util
import shutil
import subprocess

import pin
import pytest
import walls
from interpreters import find, run_bare
from judges import ROOT, points

import tfevents_lite

KEPT, _ = walls.CUT_LINE.split((ROOT / "tfevents_lite.py").read_text(encoding="ascii"))


@pytest.fixture
def cut(tmp_path):
    """A folder with the cut writer and the reader."""
    (tmp_path / "tfevents_lite.py").write_text(KEPT, encoding="ascii")
    shutil.copy(ROOT / "proto_wire.py", tmp_path)
    return tmp_path


@pytest.mark.parametrize("version", ["3.6", "3.13"])
def test_it_logs_and_the_reader_reads(cut, version):
    script = "from tfevents_lite import *; Writer('run').add_metrics({'a': 1.5}, 3)"
    run_bare(find(version), "-c", script, cwd=cut)
    assert points(cut / "run", "a") == [(3, 1.5)]
    for command in "summary", "plot", "report -o page.html", "copy -o copy":
        assert run_bare(
            find(version), "proto_wire.py", *command.split(), "run", cwd=cut
        )


def test_every_method_writes_what_the_whole_file_does(cut):
    spec = importlib.util.spec_from_file_location("cut", cut / "tfevents_lite.py")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    assert not hasattr(module, "save_state")

    def written_by(lite):
        def program(folder):
            with (
                pytest.MonkeyPatch.context() as patch,
                lite.Writer(folder / "run") as w,
            ):
                patch.setattr(pin, "lite", lite)
                pin.log_numbers(w)
                pin.log_media(w)
                pin.log_the_rest(w)

        return pin.written(program)

    written = written_by(module)
    assert len(written["run"]) > 50 and written == written_by(tfevents_lite)


def test_the_manuals_command_cuts_there(tmp_path):
    manual = (ROOT / "docs" / "vendoring.md").read_text(encoding="utf-8")
    (command,) = [line for line in manual.splitlines() if line.startswith("sed ")]
    shutil.copy(ROOT / "tfevents_lite.py", tmp_path)
    (tmp_path / "your_project").mkdir()
    subprocess.run([find("bash"), "-c", command], cwd=tmp_path, check=True)
    assert (tmp_path / "your_project" / "tfevents_lite.py").read_text() == KEPT
