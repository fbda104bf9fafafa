"""Copy the report's script and styles into the last section of proto_wire.py.

python web/embed.py            after each change to a script or to report.css
python web/embed.py --check    changes nothing, and fails if the copy is stale

The scripts are modules, so that each says what it uses. The page gets them as one plain
script, each after those that it imports, without the imports and the JSDoc.
"""

import argparse
import collections
import re
import sys
from pathlib import Path

WEB = Path(__file__).resolve().parent
MODULE = WEB.parent / "proto_wire.py"
IMPORT = re.compile(r'^import \{[\w\s,]*\} from "\./(.+)";\n+', re.MULTILINE)
JSDOC = re.compile(r"^ */\*\*(?:(?!\*/).)*\*/\n", re.MULTILINE | re.DOTALL)
DEFINITION = re.compile(r"^(?:const|let|function|class) (\w+)", re.MULTILINE)


def embeddable(name: str) -> str:
    """Return a file's text, if it can stand in a Python string and in a page."""
    text = (WEB / name).read_text(encoding="utf-8-sig")
    bad = re.search(r'[^\n -~]|"""|</(script|style)|<!--', text, re.IGNORECASE)
    if bad:
        line = text.count("\n", 0, bad.start()) + 1
        sys.exit(f"web/{name}:{line}: {bad[0]!a} cannot be embedded; use an escape")
    return text


def gather(name: str, modules: "dict[str, str]") -> None:
    """Add a module to `modules`, after all that it imports."""
    text = embeddable(name)
    for imported in IMPORT.findall(text):
        if imported not in modules:
            gather(imported, modules)
    bare = JSDOC.sub("", IMPORT.sub("", text)).replace("\n\n\n", "\n\n")
    modules[name] = re.sub(r"^export ", "", bare, flags=re.MULTILINE)


def joined_script() -> str:
    modules: dict[str, str] = {}
    gather("report.js", modules)
    script = "\n".join(['"use strict";\n', *modules.values()])
    for name, count in collections.Counter(DEFINITION.findall(script)).items():
        if count > 1:
            sys.exit(f"web/: {name} is defined twice, and the page has one namespace")
    return script


def renewed(module: str) -> str:
    sources = {"_STYLE": embeddable("report.css"), "_SCRIPT": joined_script()}
    for constant, text in sources.items():
        opening = f'\n{constant} = r"""\n'
        before, _, rest = module.partition(opening)
        after = rest[rest.index('"""') :]
        module = before + opening + text + after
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
