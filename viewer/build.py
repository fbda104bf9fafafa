"""Join the modules of viewer/ into proto_wire.py. This needs Python 3.10 or later.

    python3 viewer/build.py            after each change here or in tfevents_lite.py
    python3 viewer/build.py --check    changes nothing, and fails if the file is stale

Each module goes in whole, after those that it imports, and all share one namespace.
What they import from tfevents_lite is copied from there, with all that it uses in turn.
"""

import argparse
import ast
import collections
import runpy
import symtable
import sys
from pathlib import Path

VIEWER = Path(__file__).resolve().parent
WRITER = VIEWER.parent / "tfevents_lite.py"
PRODUCT = VIEWER.parent / "proto_wire.py"

# The way of the data. A module imports only from its own folder and from earlier ones.
FOLDERS = [
    "basics",
    "records",
    "runs",
    "analysis",
    "charts",
    "sweeps",
    "terminal",
    "page",
    "commands",
    "cli",
]
EMBED = "viewer.browser.embed"  # its results are data, and stand last to hide no code

ORIGIN = "# Built by viewer/build.py of tfevents_lite. Edit viewer/, not this file."
SHARED = "Copied from the writer: the schema, the CRC, framing and replacing a file."


def bound_by(statement: ast.stmt) -> set[str]:
    """Return the global names that a statement gives a value."""
    if isinstance(statement, (ast.FunctionDef, ast.ClassDef)):
        return {statement.name}
    table = symtable.symtable(ast.unparse(statement), "statement", "exec")
    symbols = table.get_symbols()
    return {s.get_name() for s in symbols if s.is_assigned() or s.is_imported()}


def used_by(statement: ast.stmt) -> set[str]:
    """Return the global names that a statement reads, at any depth."""

    def used(table: symtable.SymbolTable) -> set[str]:
        symbols = table.get_symbols()
        own = {s.get_name() for s in symbols if s.is_global() and s.is_referenced()}
        return own.union(*map(used, table.get_children()))

    return used(symtable.symtable(ast.unparse(statement), "statement", "exec"))


class Source:
    """A Python file as its docstring, its imports and its other statements."""

    def __init__(self, path: Path) -> None:
        self.name = path.relative_to(VIEWER.parent).as_posix()
        text = path.read_text(encoding="utf-8-sig")
        if not text.isascii():
            sys.exit(f"{self.name}: proto_wire.py is ASCII; use an escape")
        tree = ast.parse(text, self.name)
        self.doc = ast.get_docstring(tree) or sys.exit(f"{self.name}: no docstring")
        self.lines = text.splitlines()
        self._head = tree.body[0].end_lineno  # lines of the docstring and the imports

        # What is imported, each with where from: "" if it is a module itself.
        self.imports: list[tuple[str, ast.alias]] = []
        self.statements: list[ast.stmt] = []
        for statement in tree.body[1:]:
            if isinstance(statement, (ast.Import, ast.ImportFrom)):
                module = "." * getattr(statement, "level", 0)
                module += getattr(statement, "module", None) or ""
                self.imports += [(module, alias) for alias in statement.names]
                if not self.statements:
                    self._head = statement.end_lineno
            else:
                self.statements.append(statement)

    def first_line(self, statement: ast.stmt) -> int:
        """Return the index of the line where a statement's comment or code begins."""
        decorators = getattr(statement, "decorator_list", [])
        at: int = min(node.lineno for node in [statement, *decorators]) - 1
        while self.lines[at - 1].startswith("#"):
            at -= 1
        return at

    def code(self) -> str:
        """Return all that follows the imports."""
        return "\n".join(self.lines[self._head :]).strip()


def is_ours(module: str) -> bool:
    return module.partition(".")[0] in ("viewer", "tfevents_lite")


def check_imports(source: Source) -> None:
    """Refuse an import that would mean nothing once all is in one namespace."""
    advice = "import at the top, as `from viewer.folder.module import name`"
    for module, alias in source.imports:
        is_renamed = is_ours(module) and alias.asname
        is_whole_module = not module and is_ours(alias.name)
        if is_renamed or is_whole_module or module.startswith("."):
            sys.exit(f"{source.name}:{alias.lineno}: {advice}")
    for node in (node for each in source.statements for node in ast.walk(each)):
        if isinstance(node, ast.ImportFrom) and is_ours(node.module or "viewer"):
            sys.exit(f"{source.name}:{node.lineno}: {advice}")


def modules_in_order() -> list[Source]:
    """Return the folders' modules, each after all that it imports."""
    done: dict[str, Source] = {}

    def visit(module: str, folder: str, importers: list[str]) -> None:
        if module in done or module == EMBED:
            return
        chain = " imports ".join([*importers, module])
        if module in importers:
            sys.exit(f"a cycle: {chain}")
        if not module.startswith(f"viewer.{folder}."):
            sys.exit(f"{chain}, which is in no earlier one of build.py's FOLDERS")

        source = Source(VIEWER.parent / f"{module.replace('.', '/')}.py")
        for imported, _ in source.imports:
            if imported.partition(".")[0] == "viewer":
                visit(imported, folder, [*importers, module])
        done[module] = source

    for folder in FOLDERS:
        for name in sorted(path.stem for path in (VIEWER / folder).glob("*.py")):
            visit(f"viewer.{folder}.{name}", folder, [])
    return list(done.values())


def shared_part(modules: list[Source]) -> Source:
    """Return the writer, cut down to what the modules need of it."""
    writer = Source(WRITER)
    homes = collections.defaultdict(list)
    for statement in writer.statements:
        for name in bound_by(statement):
            homes[name].append(statement)

    imports = [each for source in modules for each in source.imports]
    pending = [alias.name for module, alias in imports if module == "tfevents_lite"]
    for name in pending:
        if name not in homes:
            sys.exit(f"{writer.name} does not define {name}")

    needed = set(pending)
    while pending:
        for statement in homes[pending.pop()]:
            new = used_by(statement) - needed
            needed |= new
            pending += new

    taken = {statement for name in needed for statement in homes[name]}
    shared = {name for name in needed if homes[name]}
    for statement in writer.statements:  # such as TABLE.update(...)
        if not bound_by(statement) and used_by(statement) & shared:
            sys.exit(f"{writer.name}:{statement.lineno}: this may change a shared name")
    writer.statements = [each for each in writer.statements if each in taken]
    writer.imports = [
        each for each in writer.imports if imported_name(each[1]) in needed
    ]
    return writer


def imported_name(alias: ast.alias) -> str:
    return alias.asname or alias.name.partition(".")[0]


def shared_code(writer: Source) -> str:
    """Return the statements with their comments, and the space around them."""
    lines: list[str] = []
    last = None
    for statement in writer.statements:
        start = writer.first_line(statement)
        if last and last.end_lineno != start:
            is_block = hasattr(last, "body") or hasattr(statement, "body")
            lines += ["", ""] if is_block else [""]
        lines += writer.lines[start : statement.end_lineno]
        last = statement
    return "\n".join(lines)


def check_names(sources: list[Source]) -> None:
    """Refuse a name that would have two meanings."""
    meanings: dict[str, str] = {}
    for source in sources:
        found = [(n, source.name) for s in source.statements for n in bound_by(s)]
        for module, alias in source.imports:
            if not is_ours(module):
                found.append((imported_name(alias), module or "the standard library"))
        for name, meaning in found:
            if meanings.setdefault(name, meaning) != meaning:
                sys.exit(f"{name} is defined twice: by {meanings[name]} and {meaning}")


def import_lines(sources: list[Source]) -> str:
    """Return what all of these import from the standard library, each name once."""
    by_module = collections.defaultdict(set)
    for source in sources:
        for module, alias in source.imports:
            if not is_ours(module):
                by_module[module].add(ast.unparse(alias))

    lines = [f"import {name}" for name in sorted(by_module.pop(""))]
    for module, names in sorted(by_module.items()):
        line = f"from {module} import {', '.join(sorted(names))}"
        if len(line) > 88:
            listed = "".join(f"    {name},\n" for name in sorted(names))
            line = f"from {module} import (\n{listed})"
        lines.append(line)
    return "\n".join(lines)


def section(name: str, doc: str, code: str) -> str:
    """Return code under a banner. A folder has no code, and a heavier banner."""
    title = name.removesuffix("__init__.py")
    rule = "=" if title.endswith("/") or "/" not in title else "-"
    banner = f"# {rule * 4} {title} ".ljust(88, rule)
    comment = "\n".join(f"# {line}".rstrip() for line in doc.splitlines())
    return f"{banner}\n{comment}\n\n\n{code}".rstrip()


def built() -> str:
    top = Source(VIEWER / "__init__.py")
    end = Source(VIEWER / "__main__.py")
    browser = Source(VIEWER / "browser" / "__init__.py")
    modules = modules_in_order()
    for source in top, *modules, end:
        check_imports(source)
    writer = shared_part(modules)
    sources = [top, writer, *modules, end]
    check_names(sources)

    contents = [f"    {WRITER.name}", f"        {SHARED}"]
    for source in *modules, browser:
        if source.name.endswith("__init__.py"):
            folder = source.name.removesuffix("__init__.py")
            contents += [f"    {folder}", f"        {source.doc.splitlines()[0]}"]
    docstring = "\n".join([top.doc, "", "Its parts, in order:", "", *contents])

    embed = runpy.run_path(str(VIEWER / "browser" / "embed.py"))
    embedded = [f'{name} = r"""{embed[name]}"""' for name in ("_STYLE", "_SCRIPT")]
    parts = [
        f'{ORIGIN}\n"""{docstring}\n"""\n\n{import_lines(sources)}\n\n{top.code()}',
        section(writer.name, SHARED, shared_code(writer)),
        *(section(source.name, source.doc, source.code()) for source in modules),
        section(browser.name, browser.doc, "\n\n".join(embedded)),
        end.code(),
    ]
    return "\n\n\n".join(parts) + "\n"


def main() -> None:
    parser = argparse.ArgumentParser(description="Build proto_wire.py from viewer/.")
    parser.add_argument("--check", action="store_true", help="only say if it is stale")
    check = parser.parse_args().check

    new = built()
    if PRODUCT.exists() and PRODUCT.read_text(encoding="utf-8") == new:
        return
    if check:
        sys.exit("proto_wire.py is stale; run python3 viewer/build.py")
    PRODUCT.write_bytes(new.encode("ascii"))


if __name__ == "__main__":
    main()
