"""save_state and load_state: trees come back equal, and files are safetensors."""

import collections
import json
import os
import pickle
import tempfile
import tracemalloc

import numpy as np
import pytest
import safetensors
import safetensors.numpy
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp
from interpreters import find, python
from judges import DATA, ROOT, numpy_hidden
from state_trees import EVERY_KIND

from tfevents_lite import (
    Array,
    Checkpoints,
    load_state,
    load_weights,
    save_state,
    save_weights,
)

HASHABLE = st.one_of(
    st.none(),
    st.booleans(),
    st.integers(),
    st.integers(-(2**200), 2**200),
    st.floats(),
    st.text(st.characters(exclude_categories=[]), max_size=4),
    st.sampled_from(["a", "b", "a.b", "0", "__metadata__"]),
    st.binary(max_size=4),
)
TREES = st.recursive(
    HASHABLE | st.complex_numbers(),
    lambda inner: st.one_of(
        st.lists(inner, max_size=4),
        st.lists(inner, max_size=4).map(tuple),
        st.dictionaries(HASHABLE | st.tuples(HASHABLE), inner, max_size=4),
    ),
)
Pair = collections.namedtuple("Pair", "left right")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "state.safetensors"


def round_trip(tree, **options):
    with tempfile.TemporaryDirectory() as folder:
        save_state(f"{folder}/state", tree)
        return load_state(f"{folder}/state", **options)


@settings(max_examples=300)
@given(TREES)
def test_any_tree_of_plain_values_comes_back_equal(tree):
    assert ascii(round_trip(tree)) == ascii(tree)


@pytest.mark.parametrize("interpreter", ["3.6", "pypy3"])
def test_so_it_does_with_nothing_installed(interpreter, tmp_path):
    trees = []

    @given(TREES)
    def collect(tree):
        trees.append(tree)

    collect()
    (tmp_path / "trees.pickle").write_bytes(pickle.dumps(trees, protocol=4))
    script = (ROOT / "tests" / "support" / "state_trees.py").read_text()
    done = python(script, tmp_path, executable=find(interpreter))
    assert (done.stdout, done.stderr) == (f"{len(trees) + 1}\n", "")


DTYPES = hnp.boolean_dtypes() | hnp.integer_dtypes(endianness="=")
DTYPES |= hnp.floating_dtypes(endianness="=") | hnp.complex_number_dtypes(
    endianness="="
)


@given(hnp.arrays(DTYPES, hnp.array_shapes(min_dims=0, min_side=0)))
def test_arrays_come_back_writable_with_their_dtype(array):
    whole, scalar = round_trip([array.T, array.dtype.type(1)])
    np.testing.assert_array_equal(whole, array.T, strict=True)
    assert whole.flags.writeable and type(scalar) is array.dtype.type


def test_tensors_come_back_as_tensors(torch):
    names = "bfloat16 float8_e4m3fn float16 int64 bool complex128".split()
    dtypes = [getattr(torch, name) for name in names if hasattr(torch, name)]
    tensors = [torch.tensor([[1, 0]]).to(dtype).T for dtype in dtypes]
    tensors += [torch.zeros(0, 2), torch.nn.Parameter(torch.tensor(0.5))]
    assert [(x.dtype, x.shape, x.tolist()) for x in round_trip(tensors)] == [
        (x.dtype, x.shape, x.tolist()) for x in tensors
    ]


def test_without_the_library_an_array_is_an_array(path):
    save_state(path, [np.array([1, 2], "i2"), np.float32(0.5)])
    with numpy_hidden():
        array, scalar = load_state(path)
    assert isinstance(array, Array)
    assert (array.dtype, array.tolist(), scalar) == ("int16", [1, 2], 0.5)


def test_safetensors_opens_it_and_colliding_keys_stay_apart(path):
    tree = {"a": {"b": np.array(1), 0: np.array(2)}, "a.b": np.array(3)}
    tree["a.0"] = Pair(np.array(4), 5)
    save_state(path, tree)
    theirs = safetensors.numpy.load_file(path)
    assert (theirs["a.b"], theirs["a.0"], theirs["a.0.left"], len(theirs)) == (
        1,
        2,
        4,
        4,
    )
    assert load_state(path) == tree
    with safetensors.safe_open(path, "np") as file:
        assert json.loads(file.metadata()["outline"], parse_constant=pytest.fail)


@pytest.mark.torch_since("1.13")
def test_saving_copies_no_array(torch, path):
    state = {"numpy": np.ones(2**20), "torch": torch.ones(2**21)}
    tracemalloc.start()
    save_state(path, state)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2**20 < path.stat().st_size


@pytest.mark.parametrize(
    "leaf, cause",
    [
        ({1}, "got set"),
        (np.float32, "got type"),
        (np.ma.masked_equal([0.5], 0.5), "without its mask"),
        (np.array(["a"]), "<U1"),
        (np.ones(1, np.longdouble), "would come back as float64"),
    ],
)
def test_another_kind_of_leaf_is_named_with_its_place(path, leaf, cause):
    with pytest.raises(TypeError, match=rf"state\['a'\]\[1\]: .*{cause}"):
        save_state(path, {"a": [0, leaf]})
    assert os.listdir(path.parent) == []


def test_a_tree_that_holds_itself_is_refused(path):
    tree = []
    tree.append(tree)
    with pytest.raises(ValueError, match="deeper than 64"):
        save_state(path, tree)


def test_a_cut_off_foreign_or_later_file_is_named(path):
    save_state(path, {"a": np.ones(3)})
    whole = path.read_bytes()
    save_weights(path, {"a": [1]})
    for data, cause in [
        (whole[:-1], "cut off"),
        (whole[:20], "cut off"),
        (pickle.dumps({}), "not safetensors"),
        (path.read_bytes(), "save_state did not write it"),
        (whole.replace(b'_state":"2"', b'_state":"3"'), "version 3"),
    ]:
        path.write_bytes(data)
        with pytest.raises(ValueError, match=f"state.safetensors: .*{cause}"):
            load_state(path)


WORDS = (
    "dict list tuple namedtuple array bytes str int float complex128 numpy w "
    "versioned trainable sparse sparse_coo absent torch scalar float64 float8_e1"
).split()
OUTLINES = st.recursive(
    st.sampled_from([*WORDS, None, 1, {}]), lambda inner: st.lists(inner, max_size=4)
)


@settings(max_examples=300)
@given(
    st.builds(
        lambda kind, rest: [kind, *rest],
        st.sampled_from(WORDS),
        st.lists(OUTLINES, max_size=4),
    )
    | OUTLINES,
    st.sampled_from([None, [1]]),
)
def test_any_outline_loads_or_is_a_value_error(outline, like):
    metadata = {"tfevents_lite_state": "1", "outline": json.dumps(outline)}
    with tempfile.NamedTemporaryFile(buffering=0) as file:
        file.write(safetensors.numpy.save({"w": np.ones(1)}, metadata))
        try:
            load_state(file.name, like)
        except ValueError as error:
            assert file.name in str(error)


def test_like_gives_containers_and_libraries(torch):
    saved = {"pair": (np.ones(2, "f4"), 3), "list": [torch.ones(1)], "free": {"x": 1}}
    like = collections.defaultdict(
        list, free=None, pair=Pair(torch.zeros(2), np.int64(0)), list=(np.zeros(1),)
    )
    found = round_trip(saved, like=like)
    assert found.default_factory is list and found["free"] == {"x": 1}
    assert torch.equal(found["pair"].left, torch.ones(2))
    assert repr(found["pair"].right) == repr(np.int64(3))
    assert type(found["list"]) is tuple and found["list"][0].dtype == np.float32
    assert like["pair"].left.sum() == 0


def test_like_lists_every_difference():
    saved = {"w": np.ones(2), "old": 1, "seq": [1, 2], "kind": {}, "pair": Pair(1, 2)}
    other = collections.namedtuple("Other", "left middle")
    like = {"w": np.ones(3), "new": 1, "seq": [1], "kind": 1, "pair": other(1, 2)}
    with pytest.raises(ValueError) as caught:
        round_trip(saved, like=like)
    assert sorted(str(caught.value).partition(": ")[2].split("; ")) == [
        "state['kind'] is a dict in the file, but a int in like",
        "state['new'] is only in like",
        "state['old'] is only in the file",
        "state['pair']['middle'] is only in like",
        "state['pair']['right'] is only in the file",
        "state['seq'][1] is only in the file",
        "state['w'] is of shape (2,) in the file, but (3,) in like",
    ]


@pytest.mark.parametrize("name", ["w.safetensors", "w.json"])
def test_like_reads_nested_weights(tmp_path, name):
    weights = {"layer": {"w": [[1.0, 2.0]], 0: np.ones(2, "f4"), "none": {}}, "b": 0.5}
    save_weights(tmp_path / name, weights)
    assert list(load_weights(tmp_path / name)) == ["layer.w", "layer.0", "b"]
    assert repr(load_state(tmp_path / name, like=weights)) == repr(weights)
    with pytest.raises(
        ValueError, match=r"'layer.0' is only in the file.*\['c'\] is only in like"
    ):
        load_state(tmp_path / name, like={"layer": {"w": [[0, 0]]}, "b": 0, "c": 0})


def test_a_checkpoint_loads_into_a_torch_model(torch, tmp_path):
    trained, fresh = (torch.nn.BatchNorm1d(2) for _ in range(2))
    trained(torch.rand(4, 2))
    best = Checkpoints(tmp_path).update(0, trained.state_dict(), 1, 1)
    restored = Checkpoints(tmp_path).restore(like=fresh.state_dict())
    assert repr(restored.weights) == repr(trained.state_dict())
    fresh.load_state_dict(load_state(best, like=fresh.state_dict()))
    assert repr(fresh.state_dict()) == repr(trained.state_dict())


def test_the_state_file_of_release_1_1_opens_whole():
    state = load_state(DATA / "release-1.1" / "state.safetensors")
    assert ascii(state.pop("plain")) == ascii(EVERY_KIND)
    assert repr(state["numpy"]) == repr(
        (np.array([[1, 2]], "i2"), np.float32(0.5), np.array([1j]))
    )
    assert (state["torch"].tolist(), str(state["torch"].dtype)[-8:]) == (
        [1.5],
        "bfloat16",
    )
    assert state["pair"] == (1, 2)


def test_none_in_like_takes_a_whole_branch_of_weights(path):
    save_weights(path, {"a": {"x": {"y": 1}}, "b": 2})
    assert load_state(path, like={"a": None, "b": None}) == {"a": {"x.y": 1}, "b": 2}


def test_a_dict_that_answers_every_attribute_is_matched_by_key():
    class Obliging(dict):
        def __getattr__(self, name):
            return None if name[1] != "_" else object.__getattribute__(self, name)

    assert round_trip({"a": 1, "b": 2}, like=Obliging(b=0, a=0)) == {"a": 1, "b": 2}


def test_a_list_of_arrays_in_weights_comes_back_as_one(path):
    weights = {"layers": [np.ones((1, 2), "f4"), np.zeros((1, 2), "f4")]}
    save_weights(path, weights)
    assert repr(load_state(path, like=weights)) == repr(weights)
    with pytest.raises(TypeError, match="save_state keeps any tree"):
        save_weights(path, {"layers": ["text"]})


def test_jaxs_shapes_alone_can_be_the_template():
    jax = pytest.importorskip("jax", reason="jax is not installed")
    state = {"key": jax.random.key(3), "w": jax.numpy.ones(2, "bfloat16")}
    assert repr(round_trip(state, like=jax.eval_shape(lambda: state))) == repr(state)
