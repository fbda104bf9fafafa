"""A save replaces a file whole, through links and with its mode."""

import os
import stat

import numpy as np
import pytest

from tfevents_lite import Writer, load_state, save_state, save_weights

SAVES = {
    "state": lambda path, size: save_state(path, np.ones(size)),
    "weights": lambda path, size: save_weights(path, {"w": np.ones(size)}),
    "export": lambda path, size: Writer(path.parent).export_scalars_to_json(path),
}


@pytest.mark.parametrize("save", SAVES.values(), ids=SAVES)
def test_a_link_is_followed_and_the_mode_is_kept(tmp_path, save):
    target, link = tmp_path / "far" / "t", tmp_path / "link.safetensors"
    target.parent.mkdir()
    target.touch(0o600)
    link.symlink_to(target)
    save(link, 1)
    assert link.is_symlink() and target.stat().st_size
    assert stat.S_IMODE(target.stat().st_mode) == 0o600
    assert os.listdir(target.parent) == ["t"]


def test_a_link_to_nothing_yet_makes_its_target(tmp_path):
    (tmp_path / "link").symlink_to("target")
    save_state(tmp_path / "link", 7)
    assert load_state(tmp_path / "target") == 7


def test_a_pipe_is_written_to_and_not_replaced(tmp_path):
    os.mkfifo(tmp_path / "pipe.txt")
    reader = os.open(tmp_path / "pipe.txt", os.O_RDONLY | os.O_NONBLOCK)
    save_weights(tmp_path / "pipe.txt", {"w": [1]})
    assert os.read(reader, 99) == b"w 1\n1\n" and (tmp_path / "pipe.txt").is_fifo()
    os.close(reader)


@pytest.mark.parametrize("name", ["state", "weights"])
def test_errors_name_the_file(tmp_path, inject, name):
    path = tmp_path / "a.safetensors"
    with (
        inject.full_disk(),
        pytest.raises(OSError, match="too large: .*/a.safetensors'"),
    ):
        SAVES[name](path, 100_000)
    path.mkdir()
    with pytest.raises(IsADirectoryError, match="/a.safetensors'"):
        SAVES[name](path, 1)
    assert os.listdir(tmp_path) == [path.name]


def test_an_array_that_changes_its_size_in_mid_save_spoils_no_file(
    torch, tmp_path, inject
):
    save_state(tmp_path / "s", 1)
    tensor = torch.ones(2)
    inject.system_call("chmod", lambda *_: tensor.resize_(3))
    with pytest.raises(ValueError, match="'w': its size changed"):
        save_state(tmp_path / "s", {"w": tensor})
    assert load_state(tmp_path / "s") == 1
