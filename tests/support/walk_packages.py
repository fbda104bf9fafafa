"""Print what the real packages offer:  walk_packages.py [install]

Each public submodule is imported, and each public name is asked for, just once.
"""

import importlib
import json
import pkgutil
import sys

import tfevents_lite

PACKAGES = "tensorboardX", "torch.utils.tensorboard", "tensorboard"


def describe(value):
    if isinstance(value, type(sys)):
        return f"{type(value).__name__} {value.__name__}"
    if callable(value):
        home = getattr(value, "__module__", "")
        return f"{home} {getattr(value, '__qualname__', type(value).__name__)}"
    return type(value).__name__


def walk(name):
    try:
        module = importlib.import_module(name)
    except Exception as error:  # some need tensorflow
        yield name, type(error).__name__
        return
    yield name, f"{module.__file__} by {type(module.__loader__).__name__}"
    for attribute in dir(module):
        if not attribute.startswith("_"):
            yield f"{name}:{attribute}", describe(getattr(module, attribute))
    for child in pkgutil.iter_modules(module.__spec__.submodule_search_locations or []):
        if not child.name.startswith("_"):
            yield from walk(f"{name}.{child.name}")


if __name__ == "__main__":
    if sys.argv[1:] == ["install"]:
        tfevents_lite.install()
    print(json.dumps({key: what for name in PACKAGES for key, what in walk(name)}))
