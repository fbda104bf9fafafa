"""Describe a release: its signatures, its command lines and what it writes.

    .venv/bin/python tests/support/pin.py tests/data/release-X.Y

Run it once, on the commit of a release. It leaves pinned.json, a sample of each stored
format and a pickled Writer. test_released.py holds later code to them. A program here
never changes once a release has pinned it; a new release adds its own.
"""

import argparse
import array
import collections
import contextlib
import dataclasses
import hashlib
import importlib.util
import inspect
import io
import json
import os
import pickle
import re
import shutil
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
from google.protobuf.text_format import MessageToString
from judges import DATA, ROOT, events
from matplotlib.figure import Figure
from PIL import Image, ImageSequence
from tensorboard.compat.proto.config_pb2 import RunMetadata
from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.compat.proto.graph_pb2 import GraphDef
from tensorboard.plugins.hparams.plugin_data_pb2 import HParamsPluginData

sys.path.insert(0, str(ROOT))
import proto_wire
import tfevents_lite as lite

SMALL_SPEC = importlib.util.spec_from_file_location(
    "small", ROOT / "small" / "tfevents_lite.py"
)
small = importlib.util.module_from_spec(SMALL_SPEC)
SMALL_SPEC.loader.exec_module(small)

WAVE = [(i * 37 % 101 - 50) / 64 for i in range(300)]  # exact in binary
COMMAND_LINES = [
    "summary release-1.0/run",
    "summary tensorflow",
    "summary tensorflow --run v1 --tag leg*",
    "--run v2 --tag loss summary tensorflow",
    "--tag legacy scalars tensorflow --tag loss",
    "scalars --run v? tensorflow",
    "scalars tensorflow --ru v2 --t loss",
    "scalars release-1.0/run --tag cost/* --tag scalar",
    "memory release-1.0",
    "memory run_metadata.pb",
    "memory tab64_edges.json",
    "dump tensorflow",
    "dump release-1.0/run --tag mesh* --tag about* --tag stats",
    "verify tensorflow --tag any",
    "verify summary.pb",
    "summary missing",
    "summary tensorflow --run none",
    "summary",
    "summary release-1.1/sweep --rewind --run rate0.5",
    "scalars release-1.1/sweep --rewind --r rate0.5",
    "compare release-1.1/sweep --csv",
    "compare release-1.1/sweep --csv --sort loss --descending --tag loss",
    "compare release-1.1/sweep --c --s rate --d",
    "compare release-1.1/sweep --sort missing",
    "plot release-1.1/sweep --run rate0.1 --tag loss",
    "plot release-1.1/sweep --run rate[12] --log --smooth 0.5",
    "plot release-1.1/sweep --tag missing",
    "report release-1.1/sweep -o OUT/page.html --smooth 0.5 --log --media 1",
    "extract release-1.0/run -o OUT",
    "extract release-1.1/sweep --output OUT",
    "copy release-1.1/sweep -o OUT",
    "copy release-1.0/run -o OUT --tag image --tag cost/* --media 1",
    "compare release-1.1/sweep --csv --best score --descending",
    "compare release-1.1/sweep --csv --best loss --group optimizer",
    "compare release-1.1/sweep --csv --group-names rate(.)",
    "scalars release-1.1/sweep/rate1 release-1.1/sweep/rate0.5 --wide",
    "plot release-1.1/sweep --tag score --group optimizer --x time --ylim 0 9",
    "memory run_metadata.pb --depth 1 --sort bytes",
    "report release-1.1/sweep -o OUT/page.html --best loss --group rate --x time",
    "compare release-1.1/sweep --csv --last 3 --all-points",
    "compare release-1.1/sweep --csv --at 4 --rewind",
    "compare release-1.1/sweep --markdown --area --group optimizer --spread ci",
    "compare release-1.1/sweep --markdown --group optimizer --spread range",
    "compare release-1.1/sweep --latex --group optimizer --spread quartiles",
    "compare release-1.1/sweep --last 2 --area",
    "plot release-1.1/sweep --run rate1 --overlay * --linear",
    "plot release-1.1/sweep --tag loss --x score -o OUT/curves.csv",
    "plot release-1.1/sweep --tag loss -o OUT/figure.svg",
    "plot release-1.1/sweep -o OUT/figure.pdf",
    "status release-1.1/sweep --silent soon",
]
PICKLED_FOLDER = "/folder/of/the/pickled/writer"


def parameters(function):
    found = inspect.signature(function).parameters.values()
    return [
        [p.name, p.kind.name, None if p.default is p.empty else repr(p.default)]
        for p in found
        if p.name != "self"
    ]


def signatures():
    """The parameters of every public callable; None for a property or a field."""
    found = {}
    for module in lite, small, proto_wire:
        for name in module.__all__:
            item = getattr(module, name)
            found[f"{module.__name__}.{name}"] = parameters(item)
            for key, member in vars(item).items() if inspect.isclass(item) else ():
                if not key.startswith("_"):
                    described = parameters(member) if callable(member) else None
                    found[f"{module.__name__}.{name}.{key}"] = described
    return found


def flags():
    """The options of each command, as its help lists them."""
    found = {}
    for name in re.findall(
        r"^    (\w+)  ", "\n".join(command_line("-h")["output"]), re.M
    ):
        usage = " ".join(command_line(f"{name} -h")["output"])
        found[name] = sorted(set(re.findall(r"(?<= )--?[a-z][a-z-]*", usage)))
    return found


def command_line(line):
    """What a command prints; if it is given OUT, also the files that it writes."""
    with tempfile.TemporaryDirectory() as out:
        words = line.replace("OUT", out).split()
        command = [sys.executable, "-X", "utf8", ROOT / "proto_wire.py", *words]
        env = dict(os.environ, COLUMNS="80", LINES="24")
        done = subprocess.run(
            command, cwd=DATA, capture_output=True, encoding="utf-8", env=env
        )
        output = re.sub(r" \([\d,]+ kB\)", "", done.stdout.replace(out, "OUT"))
        found = {"status": done.returncode, "output": output.splitlines()}
        if "OUT" in line:
            paths = sorted(path for path in Path(out).rglob("*") if path.is_file())
            found["files"] = {
                str(path.relative_to(out)): digest(path) for path in paths
            }
    return found


def digest(path):
    if path.suffix == ".html":  # how a page looks is not pinned
        return path.read_text(encoding="utf-8")[:15]
    if path.suffix == ".svg":  # nor a figure
        return ElementTree.parse(path).getroot().tag
    return hashlib.sha256(path.read_bytes()).hexdigest()[:16]


def log_numbers(writer):
    for step in range(3):
        writer.add_scalar("scalar", step / 4, 10 * step, 5.0)
        writer.add_scalar("counted", np.float32(step))
        writer.add_scalars("pair/x", {"a": step, "b/c": -step, "..": 1})
    writer.add_scalar("scalar", 1e300, 2**40)
    writer.add_scalar("new", 0.1, -1, new_style=True, double_precision=True)
    writer.add_scalar("named", "2", display_name="N", summary_description="D")
    writer.add_scalar_series("series", WAVE[:5])
    writer.add_scalar_series("series", np.arange(2), [-1, 2**40], [1.0, 2.0])
    for bins in "tensorflow", "auto", "fd", "sqrt", 4, [-0.5, 0, 0.5]:
        writer.add_histogram("histogram", WAVE[:9], bins=bins, max_bins=40)
    writer.add_histogram("many", np.resize(np.array(WAVE, "f4"), 200_001), max_bins=90)
    writer.add_histogram("bad", [1, np.nan, np.inf])
    writer.add_histogram("empty", [])
    writer.add_histogram_raw("raw", 0, 3, 4, 6, 14, [1, 2, 3], [1, 2, 1])
    writer.add_pr_curve("pr", [0, 1, 1], [0.25, 0.5, 2], None, 3, [1, 2, 3])
    writer.add_pr_curve_raw("pr_raw", *np.arange(12).reshape(6, 2))
    tensors = [[1, 2]], [0.5], [True], [1j], np.ones(2, ">f2"), array.array("H", [7])
    for tensor in tensors:
        writer.add_tensor("tensor", tensor)


def log_media(writer):
    picture = np.abs(WAVE[:60]).reshape(3, 4, 5)
    writer.add_text("text", "**é**")
    writer.add_text("text", "```", verbatim=True)
    writer.add_image("image", picture)
    writer.add_image("image", (picture * 300).astype(int).T, dataformats="WHC")
    writer.add_image("image", Image.new("P", (2, 3)))
    writer.add_images("images", [picture] * 9)
    writer.add_figure("figure", Figure((1, 1), 4, facecolor="red"))
    writer.add_video("video", [[picture, 1 - picture]] * 3, fps=2)
    writer.add_audio("audio", [WAVE[:4], WAVE[4:8]], sample_rate=8000)
    writer.add_audio("audio", [1, 2**20, -3])
    writer.add_mesh("mesh", [WAVE[:3]], [[1, 2, 3]], [[0, 0, 0]], {"a": np.int8(1)})
    labels = [["a", 1], ["", "\t"]]
    writer.add_embedding([[1, 0.5], [2, 3]], labels, [picture] * 2, 7, "a/%", "xy")
    writer.add_embedding([[1]], ["é"])


def log_the_rest(writer):
    writer.add_custom_scalars({"c": {"t": ["Multiline", ["a", "b"]]}})
    writer.add_custom_scalars_multilinechart(["a"])
    writer.add_custom_scalars_marginchart(["a", "b", "c"], "category", "title")
    config = {"a": {"b": [1, 2], "c": True}, "rate": np.float32(0.5), "no": None}
    writer.add_hparams(config, {"scalar": 1, "score": 2})
    writer.add_hparams({"a": 2}, {"score": 3}, global_step=4)
    writer.add_hparams({"a": 3}, {}, run_name="named/run")
    attrs = {"on": True, "n": 1, "f": 0.5, "s": "é", "list": [1, 2.5]}
    node = lite.Node("net/y", "Add", ["x"], [(None, 2), None], "cpu", attrs)
    writer.add_graph([lite.Node("x"), node])
    writer.add_run_metadata([{"node_name": "x", "all_end_rel_micros": 3}], "stats")
    spans = json.loads((DATA / "jaeger_trace.json").read_bytes())["data"][0]["spans"]
    writer.add_run_metadata(map(lite.node_stats_from_span, spans[:2]), "spans", 3)
    writer.add_summary((DATA / "summary.pb").read_bytes(), 4)
    writer.add_event(Event(step=9, log_message=dict(message="m")))


def every_method(folder):
    options = dict(purge_step=2, filename_suffix=".s", filename_prefix="p")
    with lite.SummaryWriter(folder / "run", **options) as writer:
        writer.open()
        log_numbers(writer)
        writer.flush(sync=True)
        log_media(writer)
        writer.close()
        log_the_rest(writer)
        assert writer.filename.startswith(writer.get_logdir())

        weights = {"w": np.array([[1, 2]], "i2"), "b c": [0.1], "s": True}
        for suffix in "safetensors", "json", "txt":
            lite.save_weights(folder / f"weights.{suffix}", weights)
        lite.save_weights(
            folder / "w.safetensors", weights, prefix="w", metadata={1: 2}
        )
        options = dict(skip=1, mode="max", keep=2, snapshot_every=5, info="a\nb")
        checkpoints = lite.Checkpoints(folder / "saved", writer=writer, **options)
        for step, cost in enumerate([9, 1, 5, 2, None, 3, 0]):
            checkpoints.update(step, {"w": [step]}, 0.5, cost)
        lite.save_weights(folder / "best.txt", checkpoints.restore().weights)
        lite.save_weights(
            folder / "again.txt", lite.load_weights(folder / "weights.json")
        )


def torch_calls(folder):
    import torch

    layers = torch.nn.Linear(2, 3), torch.nn.BatchNorm1d(3), torch.nn.ReLU()
    with lite.Writer(folder / "run") as writer:
        writer.add_graph(torch.nn.Sequential(*layers), torch.ones(4, 2))
        writer.add_scalar("scalar", torch.ones(1, requires_grad=True))
        writer.add_tensor("tensor", torch.ones(2, 3, dtype=torch.bfloat16).T)


def methods_of_1_1(folder):
    from onnx import TensorProto, helper

    value = helper.make_tensor_value_info
    graph = helper.make_graph(
        [helper.make_node("LeakyRelu", ["x"], ["y"], alpha=0.5)],
        "net",
        [value("x", TensorProto.FLOAT, [None, 2])],
        [value("y", TensorProto.FLOAT, [None, 2])],
    )
    with tempfile.NamedTemporaryFile() as file, lite.Writer(folder / "run") as writer:
        Path(file.name).write_bytes(helper.make_model(graph).SerializeToString())
        writer.add_onnx_graph(file.name)
        for step in range(3):
            writer.add_metrics({"a": step, "b": {"c": np.float32(0.5), "d": None}})
            writer.add_scalars("pair", {"x": step}, step, 5.0)
        writer.add_metrics({"a": [7], 1: 1e300}, 9, 5.0)
        picture = np.zeros((3, 20, 30))
        writer.add_image_with_boxes("boxes", picture, [[2, 12, 20, 18]], labels=["a"])
        writer.add_hparams(argparse.Namespace(rate=0.5), name="trial")
        writer.add_event({"step": 3, "log_message": {"message": "m"}})
        writer.file_writer.add_summary(b"")
        writer.export_scalars_to_json(file.name)
        exported = json.loads(Path(file.name).read_bytes())
        writer.add_text("exported", repr(list(exported.values())))
    lite.Writer(folder / "absent", write_to_disk=False).add_scalar("a", 1)

    pair = collections.namedtuple("Pair", "a b")
    state = {"pair": pair(np.ones(2, "f2"), 2**70), 3: [b"x", None, {"k": (0.5,)}]}
    with tempfile.TemporaryDirectory() as scratch:  # the format may gain versions
        lite.save_state(f"{scratch}/s", state)
        loaded = [lite.load_state(f"{scratch}/s", like) for like in (None, state)]
        checkpoints = lite.Checkpoints(scratch)
        checkpoints.update(4, {"net": {"w": np.arange(2)}}, 1, 0.5)
        loaded.append(checkpoints.restore(like={"net": {"w": [0, 0]}}))
    (folder / "loaded.txt").write_text(repr(loaded))

    sweep = DATA / "release-1.1" / "sweep"
    curves = proto_wire.read_scalars(sweep, runs="rate0.*", tags=["loss"], rewind=True)
    (folder / "read.txt").write_text(repr([curves, proto_wire.read_hparams(sweep)]))


def torch_calls_of_1_1(folder):
    import torch

    class Net(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.layers = torch.nn.ModuleList([torch.nn.Conv1d(1, 2, 1)])

        def forward(self, x, scale, extra):
            return self.layers[0](x) * scale, extra["y"].relu()

    with lite.Writer(folder / "run") as writer:
        writer.add_graph(Net(), (torch.ones(1, 1, 3), 2.0, {"y": torch.ones(2)}))
        writer.add_graph(torch.jit.trace(torch.nn.Linear(1, 1), torch.ones(1)))
        mixed = {
            "f": torch.tensor(0.1),
            "i": torch.tensor([3]),
            "b": torch.tensor(True),
        }
        writer.add_metrics(mixed)
        writer.add_histogram("histogram", torch.tensor(WAVE[:9]).half(), max_bins=30)


def methods_of_1_2(folder):
    layer = dataclasses.make_dataclass("Layer", ["w"])
    tree = {"blocks": [layer(np.array([3.0, 4.0])), {"b": [[1]]}]}
    results = []
    with lite.Writer(folder / "run") as writer:
        writer.add_metrics({"blocks": [layer(1), {"b": 2}]})
        gradients = {"blocks": [layer([0, 0.5])]}
        writer.add_parameters(tree, 3, gradients=gradients, histograms=True)
        writer.add_embedding([[1, 0.1]], binary=True)

    with tempfile.TemporaryDirectory() as scratch:  # the formats may gain versions
        for costs in [4, 1, 3], [4, 1, 3, 2, 5]:
            with lite.Writer(folder / "job") as writer:
                options = dict(best=2, latest=2, writer=writer)
                checkpoints = lite.Checkpoints(scratch, **options)
                resumed = checkpoints.resume(like=tree)
                for step in range(resumed.step + 1 if resumed else 0, len(costs)):
                    checkpoints.update(step, tree, 0.5, costs[step])
                    if step % 2:
                        checkpoints.save(step, tree)
            saved = [(Path(s.path).name, s.step, s.cost) for s in checkpoints.saved()]
            results += [resumed and (resumed.step, resumed.state), saved]
    results.append(
        proto_wire.read_hparams(DATA / "release-1.1" / "sweep", runs="rate1")
    )
    (folder / "results.txt").write_text(repr(results))


def torch_calls_of_1_2(folder):
    import torch

    model = torch.nn.Sequential(torch.nn.Linear(2, 1), torch.nn.ReLU(inplace=True))
    torch.nn.init.ones_(model[0].weight)
    torch.nn.init.zeros_(model[0].bias)
    model(torch.ones(2)).backward()
    with lite.Writer(folder / "run") as writer:
        writer.add_graph(model, kwargs={"input": torch.ones(3, 2)})
        writer.add_parameters(model)


def job_by_epoch(folder, states, epochs):
    """It logs by batch, and saves after each of its first two epochs."""
    with lite.Writer(folder, log_status=True) as writer:
        writer.add_hparams({"parts": {"b", "a"}}, {"score": 0})
        checkpoints = lite.Checkpoints(states, latest=2, writer=writer)
        last, _ = checkpoints.resume() or (-1, None)
        for epoch in range(last + 1, epochs):
            writer.add_scalar_series("loss", [epochs] * 2)
            writer.add_scalars("pair", {"a": epochs}, epoch)
            if epoch < 2:
                checkpoints.save(epoch, np.array([epoch], "f4"))


def methods_of_1_3(folder):
    with tempfile.TemporaryDirectory() as scratch:
        for epochs in 3, 4:
            job_by_epoch(folder / "job", scratch, epochs)
        checkpoints = lite.Checkpoints(scratch)
        results = [[state.step for state in checkpoints.states()]]
        results.append(checkpoints.resume(step=0))
    with contextlib.suppress(KeyError), lite.Writer(folder / "bad", log_status=True):
        raise KeyError("x")

    table = proto_wire.read_table(folder, runs="job*", tags=["loss", "pair"])
    results.append({key: list(table[key]) for key in table if key != "wall_time"})
    status = command_line(f"status {folder} --json")
    rows = [dict(json.loads(line), age=0) for line in status["output"]]
    page = proto_wire.show(folder, smooth=0.5)._repr_html_()
    results += [status["status"], rows, page[:7]]
    (folder / "results.txt").write_text(repr(results))


def small_edition(folder):
    picture = np.abs(WAVE[:60]).reshape(3, 4, 5)
    with small.SummaryWriter(folder / "run", "", 2, 10, 120, ".s") as writer:
        writer.add_scalar("scalar", np.float32(0.5), 3, 5.0)
        writer.add_scalar("scalar", 1e300)
        writer.add_metrics({"a": 1, "b": [2], "c": None})
        writer.add_scalars("pair/x", {"a": 1, "b/c": 2}, 4)
        writer.flush()
        writer.add_text("text", "**é**")
        writer.add_histogram("histogram", [*WAVE[:2], np.nan])
        writer.add_image("image", picture)
        writer.add_image("image", picture[0], dataformats="HW")
        writer.add_hparams({"rate": 0.5, "on": True, "sizes": [1, 2]}, {"score": 1})
        writer.add_hparams({"rate": 1}, {"score": 2}, global_step=4)
        writer.add_hparams({"rate": 2}, {}, run_name="named/run")
        assert writer.get_logdir() == writer.log_dir


PROGRAMS = {
    "every method": every_method,
    "torch calls": torch_calls,
    "methods of 1.1": methods_of_1_1,
    "torch calls of 1.1": torch_calls_of_1_1,
    "methods of 1.2": methods_of_1_2,
    "torch calls of 1.2": torch_calls_of_1_2,
    "methods of 1.3": methods_of_1_3,
    "small edition": small_edition,
}


def picture(data):
    frames = ImageSequence.Iterator(Image.open(io.BytesIO(data)))
    return "; ".join(
        f"{frame.mode} {frame.size} {frame.info.get('duration')} "
        + hashlib.sha256(frame.tobytes()).hexdigest()[:16]
        for frame in frames
    )


def decoded(event):
    """An event as text, less the clock, the folder and what a zlib may choose."""
    inner = ""
    if event.wall_time > 1e9:
        event.wall_time = -1
    if event.session_log.msg:
        event.session_log.msg = re.sub(r"\d{10}\.\d+", "0", event.session_log.msg)
    if event.session_log.checkpoint_path:
        path = Path(event.session_log.checkpoint_path)
        event.session_log.checkpoint_path = path.name
    if event.graph_def:
        inner = GraphDef.FromString(event.graph_def)
        event.graph_def = b""
    if event.tagged_run_metadata.run_metadata:
        inner = RunMetadata.FromString(event.tagged_run_metadata.run_metadata)
        event.tagged_run_metadata.run_metadata = b""
    for value in event.summary.value:
        if value.HasField("image"):
            inner = picture(value.image.encoded_image_string)
            value.image.encoded_image_string = b""
        if value.metadata.plugin_data.plugin_name == "hparams":
            inner = HParamsPluginData.FromString(value.metadata.plugin_data.content)
            value.metadata.plugin_data.content = b""
    if not isinstance(inner, str):
        inner = MessageToString(inner)  # unlike str(), it sorts maps
    return " ".join(f"{MessageToString(event)} {inner}".split())


def written(program):
    """What a program leaves in a new folder, by path, and the warnings that it gets."""
    with tempfile.TemporaryDirectory() as name:
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            program(Path(name))
        found = {
            "warnings": [str(w.message) for w in caught if w.category is UserWarning]
        }
        for path in sorted(Path(name).rglob("*")):
            place = os.path.relpath(path, name)
            if path.is_dir():
                found[place] = [decoded(event) for event in events(path)]
            elif path.suffix == ".png":
                found[place] = picture(path.read_bytes())
            elif "tfevents" not in path.name:
                found[place] = path.read_bytes().decode("latin-1")
    return found


def write_sweep(folder):
    """Four runs for the commands to read. One of them was resumed."""
    for rate in 0.1, 0.5, 1, 2:
        with lite.Writer(folder / f"rate{rate}") as writer:
            writer.add_hparams({"rate": rate, "optimizer": "sgd"})
            for step in range(8):
                metrics = {"loss": 1 + rate / 2**step, "score": step * rate}
                writer.add_metrics(metrics, step, 100.0 + step)
    with lite.Writer(folder / "rate0.5", purge_step=6) as writer:
        for step in range(6, 9):
            writer.add_metrics({"loss": 0.5, "score": 9}, step, 200.0 + step)


def write_pickled_writer(path):
    """A writer in mid-run. Protocol 0 is text, so its folder can be replaced."""
    with tempfile.TemporaryDirectory() as folder, lite.Writer(folder, "", 0) as writer:
        for _ in range(3):
            writer.add_scalar("scalar", 1)
            writer.add_metrics({"a": 1, "b": 2})
            writer.add_scalars("pair", {"x": 1})
        writer.add_hparams({"rate": 1})
        data = pickle.dumps(writer, 0)
    path.write_bytes(data.replace(folder.encode(), PICKLED_FOLDER.encode()))


def torch_state():
    """A tree with each kind of outline that is particular to torch."""
    import torch

    tied = torch.arange(4.0).view(2, 2).T
    return {
        "versioned": torch.nn.BatchNorm1d(1).state_dict(),
        "parameter": torch.nn.Parameter(torch.ones(1)),
        "sparse": torch.eye(2).to_sparse(),
        "tied": [tied, tied],
    }


def write_samples(folder):
    """What every_kind.py stores, a sweep, weights, a state and a writer."""
    with tempfile.TemporaryDirectory() as scratch:
        script = ROOT / "tests" / "support" / "every_kind.py"
        env = dict(os.environ, PYTHONPATH=str(ROOT))
        subprocess.run([sys.executable, script], cwd=scratch, env=env, check=True)
        projector = shutil.ignore_patterns("00000", "*.pbtxt")
        for name in "run", "checkpoints":
            shutil.copytree(Path(scratch, name), folder / name, ignore=projector)
    write_sweep(folder / "sweep")
    small_edition(folder / "small")
    job_by_epoch(folder / "job", folder / "job" / "states", 3)
    for path in list(folder.rglob("*tfevents*")):
        path.rename(path.with_name(re.sub(r"(?<=\d{10}\.).*", "host", path.name)))

    dtypes = "? i1 i2 i4 i8 u1 u2 u4 u8 f2 f4 f8 c8".split()
    weights = {dtype: np.array([[0, 1]], dtype) for dtype in dtypes}
    lite.save_weights(folder / "weights.safetensors", weights, metadata={"a": "b"})
    lite.Checkpoints(folder / "states").save(7, torch_state())
    write_pickled_writer(folder / "writer.pickle")


if __name__ == "__main__":
    release = Path(sys.argv[1])
    write_samples(release)
    pinned = {
        "signatures": signatures(),
        "flags": flags(),
        "command lines": {line: command_line(line) for line in COMMAND_LINES},
        **{name: written(program) for name, program in PROGRAMS.items()},
    }
    (release / "pinned.json").write_text(json.dumps(pinned, indent=1) + "\n")
