"""Ordinary input that must not stop a job, and errors from other libraries."""

import io
import os
import struct
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas
import pytest
from interpreters import python
from judges import ROOT, events, files, values
from loader import load
from PIL import Image
from tensorboard.compat.proto.graph_pb2 import GraphDef
from tensorboard.util.tensor_util import make_ndarray

import tfevents_lite as lite

pytestmark = pytest.mark.filterwarnings("ignore:tag ")


def test_any_config_value_is_shown(tmp_path):
    with lite.Writer(tmp_path) as writer:
        writer.add_hparams(
            {"dtype": np.float32, "data": os.fsdecode(b"/data/caf\xe9")}, {}
        )
        written = Path(writer.filename).read_bytes()
    assert b"float32" in written and b"/data/caf" in written


def test_missing_values_in_a_table_count_as_nan(tmp_path):
    table = pandas.DataFrame({"a": [1, None], "b": [0, 1]}, dtype="Float64")
    with lite.Writer(tmp_path) as writer:
        writer.add_histogram("h", table)
    assert make_ndarray(load(tmp_path, "h")[0].tensor_proto)[:, 2].sum() == 3


def test_an_array_that_refuses_numpy_as_cupys_does(tmp_path):
    class OnDevice:
        def __array__(self, *args, **options):
            raise TypeError("no implicit copy to the host")

        def tolist(self):
            return [1.0, 2.0]

    with lite.Writer(tmp_path) as writer:
        writer.add_histogram("h", OnDevice())
    assert make_ndarray(load(tmp_path, "h")[0].tensor_proto)[:, 2].sum() == 2


def test_an_outlier_does_not_make_billions_of_bins(tmp_path):
    done = python(
        "import resource, sys, numpy, tfevents_lite\n"
        "resource.setrlimit(resource.RLIMIT_AS, (2**31, 2**31))\n"
        "values = numpy.append(numpy.linspace(0, 1e-3, 1000), 1e7)\n"
        "tfevents_lite.Writer(sys.argv[1]).add_histogram('h', values, bins='fd')",
        tmp_path,
    )
    assert done.returncode == 0, done.stderr
    assert make_ndarray(load(tmp_path, "h")[0].tensor_proto)[:, 2].sum() == 1001


def test_a_float8_array_does_not_block_the_others(tmp_path):
    header = (
        b'{"w":{"dtype":"F8_E4M3","shape":[1],"data_offsets":[4,5]},'
        b'"scale":{"dtype":"F32","shape":[1],"data_offsets":[0,4]}}'
    )
    path = tmp_path / "a.safetensors"
    path.write_bytes(
        struct.pack("<Q", len(header)) + header + struct.pack("<fB", 2, 0x38)
    )
    assert lite.load_weights(path, ["scale"])["scale"].tolist() == [2]


def test_the_longest_legal_file_name(tmp_path):
    path = tmp_path / ("a" * 243 + ".safetensors")
    lite.save_weights(path, {"a": [1]})
    assert lite.load_weights(path)["a"].tolist() == [1]


def test_a_tensor_without_values_in_a_config_is_shown_as_text(torch, writer, tmp_path):
    writer.add_hparams({"w": torch.ones(2, device="meta"), "cls": torch.Tensor}, {})
    content = values(tmp_path)[0].metadata.plugin_data.content
    assert b"meta" in content and b"torch.Tensor" in content


def test_odd_paths_are_text_in_attributes_metadata_and_notes(writer, tmp_path):
    odd = os.fsdecode(b"caf\xe9")
    writer.add_graph([lite.Node("a", attrs={"path": odd, "seed": 2**64})])
    attrs = GraphDef.FromString(events(tmp_path)[0].graph_def).node[0].attr
    assert (attrs["path"].s, attrs["seed"].s) == (rb"caf\udce9", b"%d" % 2**64)
    lite.save_weights(tmp_path / "w.safetensors", {}, metadata={"path": odd})
    lite.Checkpoints(tmp_path, info={"path": odd}).update(0, {}, 1)
    assert r"caf\udce9" in (tmp_path / "costs.txt").read_text()


def test_an_array_that_goes_by_tolist_keeps_its_dtype(writer, tmp_path):
    class OnDevice:
        dtype = np.dtype("f2")

        def tolist(self):
            return [0.5]

    writer.add_tensor("t", OnDevice())
    assert make_ndarray(values(tmp_path)[0].tensor).dtype == "f2"


@pytest.mark.parametrize("bins", ["fd", "scott", "doane", "stone", "sqrt"])
@pytest.mark.parametrize("data", [[-1e308, 0, 1, 1e308], [1, 1 + 2e-16] * 50])
@pytest.mark.filterwarnings("ignore:The number of bins")
def test_no_estimator_fails_on_extreme_values(writer, tmp_path, bins, data):
    writer.add_histogram("h", data, bins=bins)
    assert sum(values(tmp_path)[0].histo.bucket) == len(data)


class DeviceError(Exception):
    pass


class Broken:
    def fail(self, *args, **options):
        raise DeviceError("lost the device")

    __array__ = savefig = SerializeToString = __str__ = fail


@pytest.mark.parametrize(
    "kind", ["scalar", "scalar_series", "histogram", "image", "figure", "audio", "mesh"]
)
def test_another_librarys_error_comes_out_as_ours(writer, tmp_path, kind):
    with pytest.raises((TypeError, ValueError), match="tag 't'.*Broken"):
        getattr(writer, f"add_{kind}")("t", Broken())
    assert files(tmp_path) == []


def test_such_errors_in_messages_configs_and_weights(writer, tmp_path):
    for call in [
        lambda: writer.add_summary(Broken()),
        lambda: writer.add_hparams({"a": Broken()}, {}),
        lambda: writer.add_embedding([[1]], [Broken()]),
        lambda: lite.save_weights(tmp_path / "w.json", {"a": Broken()}),
    ]:
        with pytest.raises(ValueError, match="DeviceError: lost the device"):
            call()
    assert os.listdir(tmp_path) == []


def test_a_cut_off_image_file_names_the_tag(writer):
    file = io.BytesIO()
    Image.effect_noise((64, 64), 50).save(file, "PNG")
    with pytest.raises(ValueError, match="tag 't'.*truncated"):
        writer.add_image("t", Image.open(io.BytesIO(file.getvalue()[:500])))


SHARDED = """
import os, sys, warnings, torch, torch.distributed as dist, tfevents_lite
from torch.distributed.tensor import DTensor, Replicate, Shard, init_device_mesh
rank, folder = int(sys.argv[1]), sys.argv[2]
dist.init_process_group("gloo", f"file://{folder}/group", rank=rank, world_size=2)
mesh = init_device_mesh("cpu", (2,))
if rank == 0:  # the other rank never takes part, so gathering would hang
    writer = tfevents_lite.Writer(folder)
    part = torch.tensor([1.0, 2.0])
    writer.add_histogram("whole", DTensor.from_local(part, mesh, [Replicate()]))
    sharded = DTensor.from_local(part * 10, mesh, [Shard(0)])
    writer.add_histogram("part", sharded)
    try:
        writer.add_tensor("refused", sharded)
    except ValueError as error:
        print(error)
dist.barrier()
"""


@pytest.mark.slow
def test_sharded_tensors_neither_hang_nor_pass_for_whole(torch, tmp_path, monkeypatch):
    monkeypatch.setenv(
        "GLOO_SOCKET_IFNAME", "lo0" if sys.platform == "darwin" else "lo"
    )
    with subprocess.Popen(
        [sys.executable, "-c", SHARDED, "1", tmp_path], cwd=ROOT
    ) as other:
        try:
            done = python(SHARDED, 0, tmp_path, timeout=120)
        finally:
            other.kill()
    assert "'refused'" in done.stdout and "full_tensor()" in done.stdout, done.stderr
    assert "tag 'part': the tensor is sharded" in done.stderr
    assert [(v.tag, v.histo.sum) for v in values(tmp_path)] == [
        ("whole", 3),
        ("part", 30),
    ]


def test_a_huge_empty_shape_loads_but_is_no_list(tmp_path):
    lite.save_weights(tmp_path / "w.safetensors", {"w": np.zeros((2**40, 0))})
    empty = lite.load_weights(tmp_path / "w.safetensors")["w"]
    assert np.asarray(empty).shape == (2**40, 0)
    with pytest.raises(ValueError, match="past the limit"):
        empty.tolist()


def test_long_rows_are_exported_whole(tmp_path):
    row = np.arange(100_003.0)
    lite.save_weights(tmp_path / "w.txt", {"w": [row, -row]})
    lite.save_weights(tmp_path / "w.json", {"w": row})
    assert np.array_equal(np.loadtxt(tmp_path / "w.txt", skiprows=1), [row, -row])
    assert np.array_equal(lite.load_weights(tmp_path / "w.json")["w"], row)
