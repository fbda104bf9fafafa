"""Weights files, against the safetensors package, tab64's output and NumPy."""

import base64
import errno
import json
import os
import struct
import tempfile

import numpy as np
import pytest
import safetensors
import safetensors.numpy
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp
from judges import DATA

from tfevents_lite import load_weights, save_weights

DTYPES = [f"{kind}{bits}" for kind in ("int", "uint") for bits in (8, 16, 32, 64)]
DTYPES += ["bool", "float16", "float32", "float64", "complex64"]
SHAPES = hnp.array_shapes(min_dims=0, max_dims=3, min_side=0, max_side=4)


@pytest.mark.parametrize("dtype", DTYPES)
@settings(max_examples=20)
@given(st.data())
def test_safetensors_reads_ours_and_we_read_its(dtype, data):
    arrays = data.draw(
        st.dictionaries(
            st.text(), hnp.arrays(st.sampled_from([dtype, "u1"]), SHAPES), max_size=3
        )
    )
    arrays["strided"] = (
        np.arange(12).astype(np.dtype(dtype).newbyteorder(">")).reshape(3, 4).T[::2]
    )
    arrays.update(scalar=np.ones((), dtype), empty=np.ones((2, 0), dtype))
    plain = {
        name: array.astype(array.dtype.name, order="C")
        for name, array in arrays.items()
    }
    with tempfile.TemporaryDirectory() as folder:
        save_weights(f"{folder}/ours.safetensors", arrays)
        safetensors.numpy.save_file(plain, f"{folder}/theirs.safetensors")
        by_them = safetensors.numpy.load_file(f"{folder}/ours.safetensors")
        by_us = load_weights(f"{folder}/theirs.safetensors")
    assert set(by_them) == set(by_us) == set(plain)
    for name, array in plain.items():
        np.testing.assert_array_equal(by_them[name], array, strict=True)
        np.testing.assert_array_equal(np.asarray(by_us[name]), array, strict=True)
        assert (by_us[name].shape, by_us[name].dtype) == (array.shape, array.dtype.name)
        assert repr(by_us[name].tolist()) == repr(array.tolist())


def test_bfloat16_both_ways(torch, tmp_path):
    from safetensors.torch import load_file, save_file

    tensor = torch.tensor([[2.0**100, -0.5], [3, 2.0**-100]], dtype=torch.bfloat16).T
    tensors = {
        "w": tensor.requires_grad_(),
        "scalar": tensor[0, 0],
        "empty": tensor[:0],
    }
    save_weights(tmp_path / "ours.safetensors", tensors)
    save_file(
        {name: t.detach().contiguous().clone() for name, t in tensors.items()},
        tmp_path / "theirs.safetensors",
    )
    by_them, by_us = (
        load_file(tmp_path / "ours.safetensors"),
        load_weights(tmp_path / "theirs.safetensors"),
    )
    for name, expected in tensors.items():
        assert (by_them[name].dtype, by_us[name].dtype) == (torch.bfloat16, "bfloat16")
        assert by_them[name].tolist() == by_us[name].tolist() == expected.tolist()
        assert np.asarray(by_us[name]).tolist() == expected.tolist()


@pytest.mark.parametrize("name", ["w.safetensors", "w.json"])
def test_filters(tmp_path, name, backend):
    path = tmp_path / "new" / name
    with backend():
        save_weights(
            path,
            {"save-b": (x / 2 for x in (1, 2)), "save-a": 3, "other": None},
            prefix="save-",
        )
        assert [(k, v.tolist()) for k, v in load_weights(path).items()] == [
            ("save-b", [0.5, 1]),
            ("save-a", 3),
        ]
    assert (
        list(load_weights(path, ["save-a"]))
        == list(load_weights(path, "save-a"))
        == ["save-a"]
    )
    with pytest.raises(KeyError, match=f"{name}.*'other'"):
        load_weights(path, ["other"])


def test_metadata_and_python_floats(tmp_path):
    save_weights(tmp_path / "w.safetensors", {"w": [0.1]}, metadata={"epoch": 3})
    with safetensors.safe_open(tmp_path / "w.safetensors", "np") as file:
        assert (file.metadata(), file.get_tensor("w").tolist()) == (
            {"epoch": "3"},
            [0.1],
        )


@pytest.mark.parametrize(
    "resave",
    [
        lambda data: data,
        lambda data: b"\xef\xbb\xbf" + data.replace(b"\n", b"\r\n"),
        lambda data: json.dumps(json.loads(data), indent="\t", sort_keys=True).encode(),
        lambda data: data.decode().encode("utf-16"),
    ],
    ids=["clean", "bom-crlf", "tabs-sorted", "utf-16"],
)
def test_tab64s_output(tmp_path, resave):
    (tmp_path / "w.JSON").write_bytes(resave((DATA / "tab64_edges.json").read_bytes()))
    assert {
        name: array.tolist()
        for name, array in load_weights(tmp_path / "w.JSON").items()
    } == {
        "save-a": [1, 2],
        "save-b": [[1, 2, 3]],
        "save-zeros": [0, 0, 0],
        "save-long": (np.arange(40) / 4).reshape(5, 8).tolist(),
    }


@given(hnp.arrays("<f4", SHAPES))
def test_json_is_base64_of_float32(array):
    with tempfile.TemporaryDirectory() as folder:
        save_weights(f"{folder}/w.json", {'"é': array})
        with open(f"{folder}/w.json", "rb") as file:
            expected = {
                "shape": list(array.shape),
                "data": base64.b64encode(array.tobytes()).decode(),
            }
            assert json.load(file) == {'"é': expected}
        np.testing.assert_array_equal(
            load_weights(f"{folder}/w.json")['"é'], array, strict=True
        )


def test_the_text_export(tmp_path):
    arrays = {
        "a/w": [[[1 / 3, 1e-300]], [[2.0, -0.0]]],
        "two words\n": [True],
        "s": np.float32(0.1),
        "e": [],
    }
    save_weights(tmp_path / "w.txt", arrays)
    assert (tmp_path / "w.txt").read_text().split("\n") == [
        "a/w 2 1 2",
        "0.3333333333333333 1e-300",
        "2.0 -0.0",
        "two%20words%0a 1",
        "1",
        "s",
        "0.10000000149011612",
        "e 0",
        "",
    ]


def with_header(data=bytes(8), **entry):
    header = json.dumps(
        {"w": {"dtype": "F32", "shape": [2], "data_offsets": [0, 8], **entry}}
    ).encode()
    return struct.pack("<Q", len(header)) + header + data


BAD_FILES = [
    ("safetensors", b"", "cut off"),
    ("safetensors", b"PK\x03\x04" + b"pickle" * 9, "not safetensors"),
    ("safetensors", struct.pack("<Q", 2**60) + b"{}", "claims"),
    ("safetensors", struct.pack("<Q", 2) + b"[]", "not a JSON object"),
    ("safetensors", with_header()[:-1], "cut off"),
    ("safetensors", with_header(bytes(9)), "added to"),
    ("safetensors", with_header(shape=[3]), "does not match"),
    ("safetensors", with_header(shape=[-1, -2]), "sizes for shape"),
    ("safetensors", with_header(shape=[2**40], data_offsets=[0, 2**42]), "claims"),
    ("safetensors", with_header(bytes(12), data_offsets=[4, 12]), "gap"),
    ("safetensors", with_header(dtype="F8_E4M3"), "unsupported dtype"),
    ("json", b'{"w": {"shape": [1], "da', "cut off"),
    ("json", b"[" * 100_000, "not a JSON object"),
    ("json", b'{"name": "my-package"}', "'name'.*expected an object"),
    ("json", b'{"w": {"shape": [999999999999], "data": "AACAPw=="}}', "does not match"),
    ("json", b'{"w": {"shape": [1], "data": "AACAPwAAAE=="}}', "does not match"),
    ("json", b'{"w": {"shape": [1], "data": "AA?APw=="}}', "base64"),
    ("json", b'{"w": 1, "w": 2}', "twice"),
    ("txt", b"w 1\n1\n", "ends in .safetensors or .json"),
]


@pytest.mark.parametrize("suffix, data, cause", BAD_FILES, ids=range(len(BAD_FILES)))
def test_bad_files_are_named_with_the_cause(tmp_path, suffix, data, cause):
    (tmp_path / f"w.{suffix}").write_bytes(data)
    with pytest.raises(ValueError, match=rf"w\.{suffix}: .*{cause}"):
        load_weights(tmp_path / f"w.{suffix}")


@settings(max_examples=500)
@given(st.integers(0, 70), st.sampled_from(b'\0\xff"{}[],:-019. e'))
def test_a_changed_header_is_refused_or_read_as_safetensors_reads_it(at, byte):
    data = bytearray(with_header(bytes(range(8))))
    data[at] = byte
    with tempfile.NamedTemporaryFile(suffix=".safetensors", buffering=0) as file:
        file.write(data)
        try:
            ours = load_weights(file.name)
        except ValueError as error:
            assert file.name in str(error)
        else:
            theirs = safetensors.numpy.load(bytes(data))
            assert {k: v.tolist() for k, v in ours.items()} == {
                k: v.tolist() for k, v in theirs.items()
            }


@pytest.mark.parametrize(
    "name, arrays, options, cause",
    [
        ("w.pt", {}, {}, "ends in"),
        ("w.safetensors", {"a": [1], "b": [[1], []]}, {}, "'b'.*ragged"),
        ("w.safetensors", {"__metadata__": [1]}, {}, "reserved"),
        ("w.safetensors", {"a": [1j]}, {}, "complex128"),
        ("w.safetensors", {1: [1]}, {}, "str for each name"),
        ("w.json", {}, {"metadata": {"a": "b"}}, "metadata"),
    ],
)
def test_wrong_saves_write_nothing(tmp_path, name, arrays, options, cause):
    with pytest.raises((TypeError, ValueError), match=f"{name}.*{cause}"):
        save_weights(tmp_path / name, arrays, **options)
    assert os.listdir(tmp_path) == []


@pytest.mark.parametrize("name", ["w.safetensors", "w.json", "w.txt"])
def test_a_full_disk_leaves_the_earlier_file(tmp_path, name, inject):
    save_weights(tmp_path / name, {"w": [1]})
    before = (tmp_path / name).read_bytes()
    with inject.full_disk(), pytest.raises(OSError) as caught:
        save_weights(tmp_path / name, {"w": np.ones(100_000)})
    assert caught.value.errno == errno.EFBIG
    assert os.listdir(tmp_path) == [name] and (tmp_path / name).read_bytes() == before


@pytest.mark.parametrize(
    "name, value",
    [
        ("w.safetensors", 2**127 + 1),
        ("w.safetensors", [[0.5], [2**53 + 1]]),
        ("w.safetensors", [-1, 2**63 + 1]),
        ("w.safetensors", [np.array([2**53 + 1]), np.array([0.5])]),
        ("w.safetensors", np.ma.array([2**53 + 1, 0], mask=[0, 1])),
        ("w.txt", [10**400]),
        ("w.json", np.array([2**24 + 1], "i4")),
        ("w.json", [0.5, 2**24 + 1]),
    ],
    ids=range(8),
)
def test_an_integer_that_would_be_rounded_is_refused(tmp_path, name, value):
    with pytest.raises(ValueError, match="'seed'.*would be rounded"):
        save_weights(tmp_path / name, {"seed": value})
    assert os.listdir(tmp_path) == []


def test_large_integers_that_fit_are_kept(tmp_path):
    arrays = {"a": [2**64 - 1], "b": [0.5, 2**100], "c": [2**40, 1]}
    save_weights(tmp_path / "w.safetensors", arrays)
    found = safetensors.numpy.load_file(tmp_path / "w.safetensors")
    assert {name: array.tolist() for name, array in found.items()} == arrays


def test_names_that_collide_when_flattened_are_refused(tmp_path):
    with pytest.raises(ValueError, match="'a.b' occurs twice"):
        save_weights(tmp_path / "w.safetensors", {"a.b": 1, "a": {"b": 2}})


def test_a_float8_array_does_not_block_the_others(tmp_path):
    header = (
        b'{"w":{"dtype":"F8_E4M3","shape":[1],"data_offsets":[4,5]},'
        b'"scale":{"dtype":"F32","shape":[1],"data_offsets":[0,4]}}'
    )
    path = tmp_path / "a.safetensors"
    path.write_bytes(
        struct.pack("<Q", len(header)) + header + struct.pack("<fB", 2, 0x38)
    )
    assert load_weights(path, ["scale"])["scale"].tolist() == [2]


def test_the_longest_legal_file_name(tmp_path):
    path = tmp_path / ("a" * 243 + ".safetensors")
    save_weights(path, {"a": [1]})
    assert load_weights(path)["a"].tolist() == [1]


def test_a_huge_empty_shape_loads_but_is_no_list(tmp_path):
    save_weights(tmp_path / "w.safetensors", {"w": np.zeros((2**40, 0))})
    empty = load_weights(tmp_path / "w.safetensors")["w"]
    assert np.asarray(empty).shape == (2**40, 0)
    with pytest.raises(ValueError, match="past the limit"):
        empty.tolist()


def test_long_rows_are_exported_whole(tmp_path):
    row = np.arange(100_003.0)
    save_weights(tmp_path / "w.txt", {"w": [row, -row]})
    save_weights(tmp_path / "w.json", {"w": row})
    assert np.array_equal(np.loadtxt(tmp_path / "w.txt", skiprows=1), [row, -row])
    assert np.array_equal(load_weights(tmp_path / "w.json")["w"], row)
