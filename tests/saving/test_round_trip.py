"""What was saved comes back, or is refused at the save. torch.save is the judge."""

import collections
import dataclasses
import io
import json
import struct
import tempfile
import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from interpreters import python

from tfevents_lite import (
    Array,
    Checkpoints,
    load_state,
    load_weights,
    save_state,
    save_weights,
)

pytestmark = pytest.mark.filterwarnings("ignore:Sparse")


def again(tree, like=None):
    with tempfile.TemporaryDirectory() as folder:
        save_state(f"{folder}/state", tree)
        return load_state(f"{folder}/state", like)


def described(torch, tree, seen):
    """All that a program could tell of a tree, with which tensors share memory."""
    if isinstance(tree, dict):
        items = [(key, described(torch, item, seen)) for key, item in tree.items()]
        return type(tree), items, getattr(tree, "_metadata", None)
    if isinstance(tree, (list, tuple)):
        return type(tree), [described(torch, item, seen) for item in tree]
    if not isinstance(tree, torch.Tensor):
        return repr(tree)

    facts = [type(tree), tree.dtype, tree.shape, tree.layout, tree.requires_grad]
    if tree.layout == torch.strided and tree.numel():
        facts.append(seen.setdefault(tree.data_ptr(), len(seen)))
    if tree.is_sparse:
        facts += [tree.is_coalesced(), tree._nnz()]
    dense = tree if tree.layout == torch.strided else tree.to_dense()
    return facts, repr(dense.tolist())


def trees_of(torch):
    dtypes = (
        "bool uint8 int16 int64 bfloat16 float16 float32 float64 complex128".split()
    )
    forms = [
        lambda x: x,
        lambda x: x.T,
        lambda x: x[:, :1],
        lambda x: x[:0],
        lambda x: x[0, 0],
        lambda x: x[:1].expand(3, -1),
        lambda x: x.requires_grad_(x.is_floating_point()),
        lambda x: torch.nn.Parameter(x, x.is_floating_point()),
        lambda x: [x, {"tied": x.detach()}],
        lambda x: torch.nn.BatchNorm1d(2).state_dict(),
    ]
    if hasattr(torch, "uint16"):  # before 2.3, torch cannot make or save these
        forms += [
            lambda x: x.conj(),
            lambda x: x.float().to(torch.float8_e5m2) if not x.is_complex() else x,
            lambda x: x.to_sparse(),
            lambda x: x.to_sparse(1),
            lambda x: torch.sparse_coo_tensor([[1, 0, 1]], x.flatten()[:3], (5,)),
            lambda x: x.to_sparse_csr(),
            lambda x: x.to_sparse_csc(),
            lambda x: x.to_sparse_bsr((1, 2)),
        ]
    tensors = st.builds(
        lambda numbers, dtype, form: form(
            torch.tensor(numbers).view(2, 2).to(getattr(torch, dtype))
        ),
        st.lists(st.sampled_from([0.0, 0.3, 1.0, 100.0]), min_size=4, max_size=4),
        st.sampled_from(dtypes),
        st.sampled_from(forms),
    )
    keys = st.text(max_size=2) | st.integers()
    return st.recursive(
        tensors | st.floats() | st.none(),
        lambda inner: st.one_of(
            st.lists(inner, max_size=3),
            st.lists(inner, max_size=3).map(tuple),
            st.dictionaries(keys, inner, max_size=3).map(collections.OrderedDict),
        ),
        max_leaves=6,
    )


def test_a_tree_comes_back_as_from_torch_save(torch):
    @settings(max_examples=200)
    @given(trees_of(torch))
    def check(tree):
        file = io.BytesIO()
        torch.save(tree, file)
        file.seek(0)
        options = {} if torch.__version__.startswith("1.") else dict(weights_only=False)
        expected = described(torch, torch.load(file, **options), {})
        assert described(torch, again(tree), {}) == expected
        assert described(torch, again(tree, like=tree), {}) == expected

    check()


def test_a_state_dict_brings_its_own_versions_not_those_of_like(torch):
    old, new = (torch.nn.BatchNorm1d(1).state_dict() for _ in range(2))
    old._metadata[""]["version"] = 1
    assert again(old, like=new)._metadata == {"": {"version": 1}}
    assert new._metadata == {"": {"version": 2}}


@pytest.mark.torch_since("2.1")
def test_an_observer_resumes_exactly(torch):
    trained, fresh = (torch.ao.quantization.MinMaxObserver(eps=0.5) for _ in range(2))
    trained(torch.arange(5.0))
    fresh.load_state_dict(again(trained.state_dict()))
    assert (fresh.eps.item(), fresh.max_val.item()) == (0.5, 4)


def test_a_sparse_tensor_takes_little_room(torch, tmp_path):
    edges = torch.sparse_coo_tensor([[1], [2]], [0.5], (10**6, 10**6))
    save_state(tmp_path / "s", edges)
    assert (tmp_path / "s").stat().st_size < 1000
    assert load_state(tmp_path / "s")[1, 2] == 0.5


def test_sparse_indices_out_of_bounds_are_refused(torch, tmp_path):
    save_state(tmp_path / "s", torch.sparse_coo_tensor([[76]], [0.5], (77,)))
    data = (tmp_path / "s").read_bytes()
    (tmp_path / "s").write_bytes(data.replace(b"[77]", b"[11]"))
    with pytest.raises(ValueError, match="s: .*76"):
        load_state(tmp_path / "s")


@pytest.mark.torch_since("2.1")
@pytest.mark.filterwarnings("ignore")
def test_what_could_not_come_back_is_refused_at_the_save(torch, tmp_path):
    @dataclasses.dataclass(frozen=True)
    class Key:
        name: str

    ones = torch.ones(2, dtype=torch.float64)
    for leaf, cause in [
        (torch.ones([1] * 65), "over 64 axes"),
        ({Key("a"): 1}, "cannot be a key"),
        (torch.masked.masked_tensor(ones, ones > 0), "masked"),
        (torch.nested.nested_tensor([ones]), "nested"),
        (torch.quantize_per_tensor(ones.float(), 1, 0, torch.qint8), "qint8"),
        (torch.ones(1, device="meta"), "holds no values"),
        (Array((2, 2), "float32", b"1234"), "needs 16 bytes, got 4"),
    ]:
        with pytest.raises((TypeError, ValueError), match=f"'x'.*{cause}"):
            save_state(tmp_path / "s", {"x": leaf})
    assert list(tmp_path.iterdir()) == []


def test_a_key_too_long_to_print_comes_back():
    assert again({10**5000: 1}) == {10**5000: 1}


@dataclasses.dataclass(frozen=True)
class Layer:
    w: object
    bias: object = None


def test_a_dataclass_comes_back_with_like_and_as_a_dict_without():
    saved = {"layers": [Layer(np.ones(1), 2)]}
    assert again(saved, like={"layers": [Layer(np.zeros(1), 0)]}) == saved
    assert again(saved) == {"layers": [{"w": np.ones(1), "bias": 2}]}
    with pytest.raises(ValueError, match="an array in the file, but a Layer"):
        again(np.ones(1), like=Layer(1))


def test_weights_and_checkpoints_walk_lists_and_dataclasses(tmp_path):
    def model(x):
        blocks = [{"w": np.full(2, x)}, (Layer(np.full(1, x + 1)),)]
        return {"blocks": blocks, "sizes": [[x, x]]}

    path = Checkpoints(tmp_path).update(0, model(1), 1, 1)
    assert list(load_weights(path)) == ["blocks.0.w", "blocks.1.0.w", "sizes"]
    assert repr(Checkpoints(tmp_path).restore(like=model(0)).weights) == repr(model(1))
    longer = dict(model(0), blocks=[{"v": np.ones(1)}, *model(0)["blocks"][1:]])
    with pytest.raises(ValueError, match=r"\['blocks'\]\[0\]\['v'\] is only in like"):
        load_state(path, like=longer)


@pytest.mark.torch_since("2.1")
def test_like_fills_in_a_weight_that_safetensors_stored_once(torch, tmp_path):
    from safetensors.torch import save_model

    def model(is_tied):
        layers = torch.nn.Sequential(torch.nn.Embedding(3, 2), torch.nn.Linear(2, 3))
        if is_tied:
            layers[1].weight = layers[0].weight
        return layers

    saved, path = model(True), tmp_path / "m.safetensors"
    save_model(saved, path)
    assert repr(load_state(path, model(True).state_dict())) == repr(saved.state_dict())
    with pytest.raises(ValueError, match="weight'] is only in like"):
        load_state(path, model(False).state_dict())


def test_a_template_that_cannot_be_followed_is_an_error():
    import pandas

    with pytest.raises(ValueError, match=r"state\['a'\] in like: cannot make a Series"):
        again({"a": np.ones(1)}, like={"a": pandas.Series([0.0])})
    with pytest.raises(ValueError, match="would be rounded"):
        again(2**70 + 1, like=np.int64(0))


def test_a_loaded_tensor_is_held_once_and_can_be_resized(torch, tmp_path):
    save_state(tmp_path / "s", torch.arange(2**23 + 3))
    tracemalloc.start()  # which sees all but the tensor itself
    tensor = load_state(tmp_path / "s")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * len(tensor) / 3 and torch.equal(tensor, torch.arange(2**23 + 3))
    tensor.resize_(2**23 + 9)


@pytest.mark.parametrize(
    "leaf", [["bytes", "a"], ["str", "a"], ["array", "a", "numpy", "uint8"]], ids=str
)
def test_an_array_that_is_named_many_times_is_made_once(tmp_path, leaf):
    metadata = {
        "tfevents_lite_state": "1",
        "outline": json.dumps(["list", [leaf] * 99]),
    }
    entry = dict(dtype="U8", shape=[1000], data_offsets=[0, 1000])
    header = json.dumps({"a": entry, "__metadata__": metadata}).encode()
    (tmp_path / "s").write_bytes(struct.pack("<Q", len(header)) + header + bytes(1000))
    loaded = load_state(tmp_path / "s")
    assert len(loaded) == 99 and len(set(map(id, loaded))) == 1


def test_a_prefix_that_matches_nothing_leaves_the_good_file(tmp_path):
    path = tmp_path / "w.safetensors"
    save_weights(path, {"w": [2.0]})
    with pytest.raises(ValueError, match="prefix 'encodr'; got 'encoder.w'"):
        save_weights(path, {"encoder.w": [1.0]}, prefix="encodr")
    assert load_weights(path)["w"].tolist() == [2]


# ---- JAX, flax and MLX ----


@pytest.mark.parametrize("value", [np.array(2**40 + 1), np.array(0.1), 0.1, 1e300])
def test_jax_never_changes_a_value(jax, value):
    with pytest.raises(ValueError, match="JAX would change its values"):
        again(value, like=jax.numpy.zeros(()))
    assert again(np.array([0.5, np.inf]), like=jax.numpy.zeros(2)).tolist() == [
        0.5,
        np.inf,
    ]


def test_jaxs_weak_types_follow_like(jax):
    state = [jax.numpy.full(2, 0.5), jax.numpy.asarray(3), jax.numpy.ones(2)]
    for like in state, jax.eval_shape(lambda: state):
        found = again(state, like)
        assert [each.weak_type for each in found] == [True, True, False]
        assert repr(found) == repr(state) and not found[0].committed


DEVICES = """
import os, sys
os.environ["XLA_FLAGS"] = "--xla_force_host_platform_device_count=2"
import jax, tfevents_lite as lite
from jax.sharding import Mesh, NamedSharding, PartitionSpec
second = jax.devices()[1]
split = NamedSharding(Mesh(jax.devices(), "x"), PartitionSpec("x"))
with jax.default_device(second):
    made_there = jax.numpy.ones(2)
state = [jax.device_put(jax.numpy.arange(4), where) for where in (second, split)]
state += [made_there, jax.device_put(jax.random.key(1), second), jax.numpy.ones(1)]
lite.save_state(sys.argv[1], state)
found = lite.load_state(sys.argv[1], state)
assert [each.sharding for each in found] == [each.sharding for each in state]
assert repr(found) == repr(state) and not found[-1].committed
"""


@pytest.mark.slow
def test_jaxs_devices_and_sharding_follow_like(jax, tmp_path):
    done = python(DEVICES, tmp_path / "s", timeout=200)
    assert done.returncode == 0, done.stderr


@pytest.mark.slow
def test_flaxs_train_state_and_nnx_state(jax, tmp_path):
    nnx = pytest.importorskip("flax.nnx", reason="flax is not installed")
    import optax
    from flax.training.train_state import TrainState

    params = {"w": jax.numpy.ones(2)}
    fresh = TrainState.create(apply_fn=len, params=params, tx=optax.adam(0.1))
    trained = fresh.apply_gradients(grads=params)
    assert repr(again(trained, like=fresh)) == repr(trained)

    def net(seed):
        rngs = nnx.Rngs(seed)
        return nnx.Sequential(nnx.Linear(2, 9, rngs=rngs), nnx.Dropout(0.5, rngs=rngs))

    x = jax.numpy.ones(2)
    original, other = net(0), net(1)
    original(x)  # which advances its random stream
    whole = again(original, like=other)
    nnx.update(other, again(nnx.state(original), like=nnx.state(other)))
    assert other(x).tolist() == whole(x).tolist() == original(x).tolist()

    save_weights(tmp_path / "w.safetensors", nnx.state(original, nnx.Param))
    names = list(load_weights(tmp_path / "w.safetensors"))
    assert names == ["layers.0.bias", "layers.0.kernel"]
    found = load_state(tmp_path / "w.safetensors", nnx.state(net(2), nnx.Param))
    assert repr(found) == repr(nnx.state(original, nnx.Param))


def test_mlx_arrays(tmp_path):
    mlx = pytest.importorskip("mlx.core", reason="MLX is not installed")
    dtypes = mlx.bool_, mlx.int64, mlx.bfloat16, mlx.float16, mlx.complex64
    state = [mlx.array([[0, 1, 300], [2, 0, 3]]).astype(dtype).T for dtype in dtypes]
    state += [mlx.array(0.5), mlx.zeros((0, 2)), mlx.arange(6)[::2]]
    for like in None, state:
        for found, saved in zip(again(state, like), state, strict=True):
            assert (found.dtype, found.shape) == (saved.dtype, saved.shape)
            assert found.tolist() == saved.tolist()


@pytest.mark.torch_since("2.4")
@pytest.mark.parametrize("with_like", [False, True])
def test_a_fused_optimizer_resumes_exactly_with_channels_last(torch, with_like):
    model = torch.nn.Conv2d(3, 4, 2).to(memory_format=torch.channels_last)
    optimizer = torch.optim.Adam(model.parameters(), 0.1, fused=True)

    def step():
        optimizer.zero_grad()
        model(torch.arange(27.0).view(1, 3, 3, 3)).square().sum().backward()
        optimizer.step()
        return model.weight.tolist()

    step()
    state = [model.state_dict(), optimizer.state_dict()]
    weights, moments = again(state, state if with_like else None)
    expected = step()
    model.load_state_dict(weights)
    optimizer.load_state_dict(moments)
    assert step() == expected


def test_one_placeholder_in_like_is_no_tie(tmp_path):
    save_weights(tmp_path / "w.safetensors", {"a": np.ones(1)})
    with pytest.raises(ValueError, match="'b'] is only in like"):
        load_state(tmp_path / "w.safetensors", dict.fromkeys("ab", np.zeros(1)))
