"""Join the page's style sheets and scripts. The build puts the results in its place.

The scripts are modules, so that each says what it uses. The page gets them as one plain
script, each after those that it imports, without the imports and the JSDoc.
"""

import collections
import re
import sys
from pathlib import Path

BROWSER = Path(__file__).resolve().parent
SCRIPT_IMPORT = re.compile(r'^import \{[\w\s,]*\} from "\./(.+)";\n+', re.MULTILINE)
STYLE_IMPORT = re.compile(r'^@import "\./(.+)";$', re.MULTILINE)
JSDOC = re.compile(r"^ */\*\*(?:(?!\*/).)*\*/\n", re.MULTILINE | re.DOTALL)
DEFINITION = re.compile(r"^(?:const|let|(?:async )?function|class) (\w+)", re.MULTILINE)


def embeddable(name: str) -> str:
    """Return a file's text, if it can stand in a Python string and in a page."""
    text = (BROWSER / name).read_text(encoding="utf-8-sig")
    bad = re.search(r'[^\n -~]|"""|</(script|style)|<!--', text, re.IGNORECASE)
    if bad:
        line = text.count("\n", 0, bad.start()) + 1
        sys.exit(f"{name}:{line}: {bad[0]!a} cannot be embedded; use an escape")
    return text


def gather(name: str, modules: dict[str, str]) -> None:
    """Add a module to `modules`, after all that it imports."""
    text = embeddable(f"script/{name}")
    for imported in SCRIPT_IMPORT.findall(text):
        if imported not in modules:
            gather(imported, modules)
    bare = JSDOC.sub("", SCRIPT_IMPORT.sub("", text)).replace("\n\n\n", "\n\n")
    modules[name] = re.sub(r"^export ", "", bare, flags=re.MULTILINE)


def joined_script() -> str:
    modules: dict[str, str] = {}
    gather("report.js", modules)
    script = "\n".join(['\n"use strict";\n', *modules.values()])
    for name, count in collections.Counter(DEFINITION.findall(script)).items():
        if count > 1:
            sys.exit(f"script/: {name} is defined twice, and the page has one scope")
    return script


def joined_style() -> str:
    names = STYLE_IMPORT.findall(embeddable("styles/report.css"))
    for path in (BROWSER / "styles").glob("*.css"):
        if path.name not in [*names, "report.css"]:
            sys.exit(f"styles/report.css does not import {path.name}")
    return "".join("\n" + embeddable(f"styles/{name}") for name in names)


_STYLE = joined_style()
_SCRIPT = joined_script()
