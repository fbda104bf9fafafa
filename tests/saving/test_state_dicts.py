"""What is particular to a torch model's state_dict(): extra state, and wrappers."""

import pytest

from tfevents_lite import Checkpoints, load_state, save_state, save_weights

EXTRAS = [
    "süß \ud800",
    "",
    b"\x00\xff",
    bytearray(b"ab"),
    None,
    [(2, 3), (1, 2.5)],
    {"name": None, "blob": [1, 2, 3]},
    {"version": 2, "name": "a", "labels": ["cat", "dog"], "none": None, "scale": 0.5},
]


@pytest.mark.parametrize("extra", EXTRAS, ids=ascii)
def test_extra_state_comes_back_to_its_module(tmp_path, torch, extra):
    class Net(torch.nn.Linear):
        def get_extra_state(self):
            return self.extra

        def set_extra_state(self, state):
            self.extra = state

    trained, fresh = Net(2, 2), Net(2, 2)
    trained.extra = extra
    fresh.extra = dict(extra, name="other") if isinstance(extra, dict) else []
    checkpoints = Checkpoints(tmp_path, snapshot_every=1)
    checkpoints.update(0, trained.state_dict(), 1, 1)
    fresh.load_state_dict(checkpoints.restore(like=fresh.state_dict()).weights)
    assert repr(fresh.extra) == repr(extra) and fresh.weight.equal(trained.weight)


@pytest.mark.parametrize("name", ["w.safetensors", "w.json"])
def test_unmarked_bytes_come_back_where_like_has_bytes(tmp_path, name):
    save_weights(tmp_path / name, {"blob": b"abc"})
    assert load_state(tmp_path / name, {"blob": b""}) == {"blob": b"abc"}


@pytest.mark.parametrize("save", [save_state, save_weights])
@pytest.mark.parametrize(
    "saved, wanted, said",
    [
        ("_orig_mod.", "", "file has '_orig_mod.' and like has none"),
        ("", "module._orig_mod.", "file has none and like has 'module._orig_mod.'"),
        ("net.module.", "net._orig_mod.", "has 'module.' and like has '_orig_mod.'"),
    ],
)
def test_a_wrappers_prefix_is_named(tmp_path, save, saved, wanted, said):
    def weights(prefix):
        return {"model": {f"{prefix}layer{number}.w": 1 for number in range(30)}}

    save(tmp_path / "w.safetensors", weights(saved))
    with pytest.raises(ValueError, match=f"30 names .*{said}") as caught:
        load_state(tmp_path / "w.safetensors", weights(wanted))
    assert "layer1" not in str(caught.value)


def test_other_differences_are_not_blamed_on_a_wrapper(tmp_path):
    save_state(tmp_path / "s", {"module.a": 1, "module.b": 1})
    with pytest.raises(ValueError, match=r"\['c'\] is only in like"):
        load_state(tmp_path / "s", {"a": 1, "c": 1})
