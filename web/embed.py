"""Copy the report's script and styles into the last section of proto_wire.py.

python web/embed.py            after each change to report.js or report.css
python web/embed.py --check    changes nothing, and fails if the copy is stale
"""

import argparse
import re
import sys
from pathlib import Path

WEB = Path(__file__).resolve().parent
MODULE = WEB.parent / "proto_wire.py"
SOURCES = {"_STYLE": "report.css", "_SCRIPT": "report.js"}


def embeddable(name: str) -> str:
    """Return a file's text, if it can stand in a Python string and in a page."""
    text = (WEB / name).read_text(encoding="utf-8-sig")
    bad = re.search(r'[^\n -~]|"""|</(script|style)|<!--', text, re.IGNORECASE)
    if bad:
        line = text.count("\n", 0, bad.start()) + 1
        sys.exit(f"web/{name}:{line}: {bad[0]!a} cannot be embedded; use an escape")
    return text


def renewed(module: str) -> str:
    for constant, name in SOURCES.items():
        opening = f'\n{constant} = r"""\n'
        before, _, rest = module.partition(opening)
        after = rest[rest.index('"""') :]
        module = before + opening + embeddable(name) + after
    return module


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true")
    check = parser.parse_args().check

    old = MODULE.read_text(encoding="ascii")
    new = renewed(old)
    if new == old:
        return
    if check:
        sys.exit("proto_wire.py has a stale copy of web/; run python web/embed.py")
    MODULE.write_bytes(new.encode("ascii"))


if __name__ == "__main__":
    main()
