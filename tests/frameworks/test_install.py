"""install(), with the real packages present, absent and broken."""

import json
import os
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
        "modules = set(sys.modules); lite.install(); lite.install()\n"
        "assert sys.meta_path[1:] == before and set(sys.modules) == modules"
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


@pytest.mark.parametrize("version", ["3.8", "3.9", "3.13"])
def test_metadata_is_given_only_when_asked_for_by_name(version, tmp_path):
    (tmp_path / "other-1.dist-info").mkdir()
    (tmp_path / "other-1.dist-info" / "METADATA").write_text("Name: other\nVersion: 1")
    code = "from importlib import metadata as m; sys.path.append(sys.argv[1])\n"
    code += "print(m.version('tensorboardX'), list(m.distributions(path=[])))\n"
    code += "print(m.version('other'))"
    printed = run_bare(find(version), "-B", "-c", INSTALL + code, tmp_path, cwd=ROOT)
    assert printed == "2.6 []\n1\n"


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


@pytest.mark.slow
def test_every_real_name_and_submodule_is_as_without_install(torch):
    def walk(*arguments):
        script = ROOT / "tests" / "support" / "walk_packages.py"
        env = dict(os.environ, PYTHONPATH=str(ROOT))
        command = [sys.executable, script, *arguments]
        return json.loads(subprocess.check_output(command, env=env, timeout=300))

    real, ours = walk(), walk("install")
    assert len(real) > 2000 and "tensorboardX:proto" in real
    assert ours.keys() == real.keys()
    changed = {key for key in real if ours[key] != real[key]}
    assert {key.partition(":")[2] for key in changed} == {"SummaryWriter", "hparams"}
    assert all(ours[key].startswith("tfevents_lite ") for key in changed)


def test_a_real_package_keeps_its_data_files():
    code = "import pkgutil; print(pkgutil.get_data('tensorboard', 'webfiles.zip')[:2])"
    assert run(INSTALL + code).stdout == "b'PK'\n"


def test_a_real_file_writer_takes_our_hparams(tmp_path):
    code = """
import tensorboardX
writer = tensorboardX.FileWriter(sys.argv[1])
for summary in tensorboardX.summary.hparams({"rate": 0.5}, {"loss": 0}):
    writer.add_summary(summary)
writer.close()
"""
    run(INSTALL + code, tmp_path)
    assert_only_the_start_info(tmp_path)


@pytest.mark.parametrize("before", ["", BREAK_PROTOBUF], ids=["present", "broken"])
def test_submodules_are_attributes_as_keras_needs(before):
    code = "import tensorboardX as x; x.proto.summary_pb2.Summary, x.proto.tensor_pb2"
    run(before + INSTALL + code)


def test_a_broken_module_gives_its_failure_as_the_cause():
    done = python(BREAK_PROTOBUF + INSTALL + "import tensorboardX as x; x.FileWriter")
    cause, _, error = done.stderr.partition("direct cause")
    assert "Error" in cause and "stand-in, and has no 'FileWriter'" in error


@pytest.mark.parametrize(
    "code",
    [
        "import tensorboardX; tensorboardX.FileWriter",
        "from tensorboardX import FileWriter",
        "import tensorboard.plugins.hparams",
        "from tensorboard.compat.proto import graph_pb2",
        "import tensorboardX; tensorboardX.proto.summary_pb2.Summary().ParseFromString",
        "import tensorboardX.writer as w; w.EventFileWriter('run').reopen",
    ],
)
def test_what_a_stand_in_lacks_says_so(code, tmp_path):
    code = f"{INSTALL}try: {code}\nexcept (ImportError, AttributeError) as e: print(e)"
    shutil.copy(ROOT / "tfevents_lite.py", tmp_path)
    printed = run_bare(sys.executable, "-c", code, cwd=tmp_path)
    assert "tfevents_lite's stand-in" in printed


def test_nothing_stands_in_for_tensorflow():
    code = "import importlib.util as u; print(u.find_spec('tensorflow'))"
    assert run_bare(sys.executable, "-c", INSTALL + code, cwd=ROOT) == "None\n"


def test_a_folder_of_logs_is_not_taken_for_the_package(tmp_path):
    for name in "tensorboard", "tensorboardX":
        (tmp_path / name).mkdir()
    shutil.copy(ROOT / "tfevents_lite.py", tmp_path)
    code = LOG.format("tensorboardX") + "import tensorboard as t, importlib.metadata\n"
    code += "print(bool(t.__version__), importlib.metadata.version('tensorboardX'))"
    printed = run_bare(sys.executable, "-c", INSTALL + code, "run", cwd=tmp_path)
    assert printed == "True 2.6\n"


@pytest.mark.parametrize("flags", [[], ["-S"]], ids=["present", "absent"])
def test_of_two_copies_the_later_wins(flags, tmp_path):
    for name in "first.py", "second.py":
        shutil.copy(ROOT / "tfevents_lite.py", tmp_path / name)
    code = "import first, second; first.install(); second.install()\n"
    code += "import tensorboardX as x; assert x.SummaryWriter is second.Writer\n"
    code += "x.SummaryWriter('run').add_summary(x.summary.hparams({'rate': 0.5})[1])"
    subprocess.run([sys.executable, *flags, "-c", code], cwd=tmp_path, check=True)
    assert_only_the_start_info(tmp_path / "run")


CHILDREN = """
import multiprocessing, sys, tfevents_lite
{top}
def log():
    from tensorboardX import SummaryWriter
    SummaryWriter("run").add_scalar("child", 1)

if __name__ == "__main__":
    tfevents_lite.install()
    child = multiprocessing.get_context(sys.argv[1]).Process(target=log)
    child.start()
    child.join()
"""


@pytest.mark.parametrize("method", ["spawn", "forkserver"])
@pytest.mark.parametrize("at_import", [True, False])
def test_only_a_call_at_import_reaches_children(method, at_import, tmp_path):
    top = "tfevents_lite.install()" if at_import else ""
    (tmp_path / "train.py").write_text(CHILDREN.format(top=top))
    shutil.copy(ROOT / "tfevents_lite.py", tmp_path)
    command = [sys.executable, "-S", "train.py", method]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert ("No module named 'tensorboardX'" in done.stderr) != at_import
    assert points(tmp_path / "run", "child") == [(0, 1)] * at_import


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
