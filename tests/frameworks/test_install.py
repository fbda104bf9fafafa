"""install(), with the real packages present, absent and broken."""

import shutil
import subprocess
import sys
import venv

import pytest
from interpreters import find, python, run_bare
from judges import ROOT, points, values
from tensorboard.plugins.hparams.plugin_data_pb2 import HParamsPluginData

INSTALL = "import sys, tfevents_lite as lite; lite.install()\n"
BREAK_PROTOBUF = "import sys; sys.modules['google.protobuf'] = None\n"
LOG = """
import importlib.util, {0}.summary, {0}.writer
from {0} import SummaryWriter
assert SummaryWriter is {0}.writer.SummaryWriter is lite.Writer
assert importlib.util.find_spec("{0}") and importlib.util.find_spec("tensorboard")
writer = SummaryWriter(sys.argv[1])
for summary in {0}.summary.hparams({{"rate": 0.5}}, {{"loss": 0}}):
    writer.file_writer.add_summary(summary)
"""


def run(code, *args):
    done = python(code, *args, timeout=120)
    assert done.returncode == 0, done.stderr
    return done


def assert_only_the_start_info(folder):
    (value,) = values(folder)
    data = HParamsPluginData.FromString(value.metadata.plugin_data.content)
    assert data.session_start_info.hparams["rate"].number_value == 0.5


def test_importing_changes_nothing_and_installing_adds_one_finder():
    run(
        "import sys; before = list(sys.meta_path); import tfevents_lite as lite\n"
        "assert sys.meta_path == before\n"
        "lite.install(); import tensorboardX; lite.install()\n"
        "assert sys.meta_path[1:] == before and 'torch' not in sys.modules"
    )


@pytest.mark.parametrize("version", ["3.6", "3.13", "pypy3"])
def test_with_nothing_installed(version, tmp_path):
    run_bare(
        find(version),
        "-B",
        "-c",
        INSTALL + LOG.format("tensorboardX"),
        tmp_path,
        cwd=ROOT,
    )
    assert_only_the_start_info(tmp_path)


def test_metadata_is_given_only_when_asked_for_by_name():
    code = "from importlib import metadata as m\n"
    code += "print(m.version('tensorboardX'), list(m.distributions(path=[])))"
    assert run_bare(sys.executable, "-c", INSTALL + code, cwd=ROOT) == "2.6 []\n"


@pytest.mark.parametrize("before", ["", BREAK_PROTOBUF], ids=["present", "broken"])
@pytest.mark.parametrize("package", ["tensorboardX", "torch.utils.tensorboard"])
@pytest.mark.slow
def test_with_the_real_packages(torch, tmp_path, package, before):
    code = LOG.format(package) + f"assert not hasattr({package}, 'nonsense')"
    run(before + INSTALL + code, tmp_path)
    assert_only_the_start_info(tmp_path)


def test_the_real_packages_stay_usable(torch, tmp_path):
    code = """
import importlib.metadata, tensorboardX, tensorboardX.x2num
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from torch.utils.tensorboard import FileWriter, _utils
from torch.utils.tensorboard.summary import scalar
assert importlib.metadata.distribution("tensorboardX").files
assert tensorboardX.FileWriter.__module__ == "tensorboardX.writer"
tensorboardX.SummaryWriter(sys.argv[1]).add_summary(scalar("a", 2))
print(EventAccumulator(sys.argv[1]).Reload().Scalars("a")[0].value)
"""
    assert run(INSTALL + code, tmp_path).stdout == "2.0\n"


def test_a_late_call_warns_and_still_serves_later_imports(tmp_path):
    before = (
        "import sys, tensorboardX; real = tensorboardX.SummaryWriter(sys.argv[1])\n"
    )
    code = "from tensorboardX import SummaryWriter as W; assert W is lite.Writer\n"
    code += "real.file_writer.add_summary(tensorboardX.summary.hparams({}, {})[1])"
    code += "; real.close()"
    done = run(before + INSTALL + code, tmp_path)
    assert "install() came after the import of tensorboardX" in done.stderr


UNEDITED = """
import multiprocessing, subprocess, sys
from tensorboardX import SummaryWriter

def log(tag):
    SummaryWriter("run").add_scalar(tag, 1)

if __name__ == "__main__":
    log("parent")
    child = multiprocessing.get_context("spawn").Process(target=log, args=("spawned",))
    child.start()
    child.join()
    subprocess.run([sys.executable, "-c", "import train; train.log('started')"])
"""


def test_the_documented_pth_recipe(tmp_path):
    manual = (ROOT / "docs" / "frameworks.md").read_text(encoding="utf-8")
    recipe = next(block for block in manual.split("```sh\n")[1:] if ".pth" in block)
    venv.create(tmp_path / "env")
    shutil.copy(ROOT / "tfevents_lite.py", tmp_path)
    (tmp_path / "job").mkdir()
    (tmp_path / "job" / "train.py").write_text(UNEDITED)
    script = f". env/bin/activate\n{recipe.split('```')[0]}\ncd job; python train.py"
    subprocess.run(["bash", "-ec", script], cwd=tmp_path, check=True)
    for tag in "parent", "spawned", "started":
        assert points(tmp_path / "job" / "run", tag) == [(0, 1)]
