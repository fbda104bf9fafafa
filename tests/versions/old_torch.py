"""A plugin for pytest, which keeps the tests of torch that this version can run."""

import torch

OTHER_TOOLS = {"fast", "jax"}  # fixtures: a live TensorBoard, and the like


def numbers(version):
    return [int(part) for part in version.split(".")[:2]]


def can_run(item):
    uses_torch = "torch" in item.fixturenames or hasattr(item.module, "torch")
    since = item.get_closest_marker("torch_since")
    is_too_old = since and numbers(torch.__version__) < numbers(since.args[0])
    return uses_torch and not is_too_old and OTHER_TOOLS.isdisjoint(item.fixturenames)


def pytest_collection_modifyitems(config, items):
    config.hook.pytest_deselected(items=[item for item in items if not can_run(item)])
    items[:] = filter(can_run, items)
