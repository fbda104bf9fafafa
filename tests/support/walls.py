"""Find breaches of the writer's structure in its source."""

import ast
import bisect
import collections
import re
import symtable

BANNER = re.compile(r"^# (?:={86}\n# |==== )([^:(\n]+?)(?:[:(].*| ====)?$", re.M)
CUT_LINE = re.compile(r"^# ---- 8< .*\n", re.M)

# Anything else in these modules counts as an effect, until it is known to be none.
HARMLESS = {
    "os": "O_APPEND O_RDONLY O_RDWR PathLike SEEK_END close devnull dup fsdecode "
    "fsencode fstat fsync getpid listdir name path sep stat strerror uname urandom",
    "io": "BufferedReader BytesIO IOBase",
    "importlib": "machinery",
    "sys": "_getframe byteorder exc_info modules",
}
WRITING_METHODS = {"write", "writelines", "truncate", "write_text", "write_bytes"}
NEVER = {"__import__", "eval", "exec", "compile"}


def sections(source):
    """The line and the title of each banner."""
    return [
        (source.count("\n", 0, match.start()) + 1, match[1].strip())
        for match in BANNER.finditer(source)
    ]


def defined_by(statement):
    if isinstance(statement, (ast.FunctionDef, ast.ClassDef)):
        return [statement.name]
    if isinstance(statement, (ast.Assign, ast.AnnAssign)):
        names = [node for node in ast.walk(statement) if isinstance(node, ast.Name)]
        return [node.id for node in names if isinstance(node.ctx, ast.Store)]
    return []


def globals_used_by(statement):
    def used(table):
        symbols = table.get_symbols()
        found = {s.get_name() for s in symbols if s.is_global() and s.is_referenced()}
        return found.union(*map(used, table.get_children()))

    return used(symtable.symtable(ast.unparse(statement), "module", "exec"))


def uses_from_below(source):
    """Each name that a section takes from a later one."""
    starts, titles = zip((0, "the top"), *sections(source))
    body = ast.parse(source).body
    places = [bisect.bisect(starts, statement.lineno) - 1 for statement in body]
    homes = {}
    for statement, place in zip(body, places):
        homes.update(
            {name: place for name in defined_by(statement) if name not in homes}
        )
    return sorted(
        f"{titles[place]} uses {name} of {titles[homes[name]]}"
        for statement, place in zip(body, places)
        for name in globals_used_by(statement)
        if homes.get(name, 0) > place
    )


def ambiguous_names(source):
    """Private names that are defined twice."""
    counts = collections.Counter(
        name
        for statement in ast.parse(source).body
        for name in set(defined_by(statement))
        if re.match("_[^_]", name)
    )
    return sorted(name for name, count in counts.items() if count > 1)


def is_effect(node):
    """Whether a piece of code may write, delete or import."""
    if isinstance(node, (ast.Import, ast.ImportFrom)):
        return True
    if isinstance(node, ast.Name):
        return node.id in NEVER
    if isinstance(node, ast.Call) and ast.unparse(node.func) == "open":
        modes = node.args[1:2] + [k.value for k in node.keywords if k.arg == "mode"]
        return any(ast.unparse(mode) not in ("'r'", "'rb'") for mode in modes)
    if isinstance(node, ast.Attribute):
        harmless = HARMLESS.get(ast.unparse(node.value))
        if harmless:
            return node.attr not in harmless.split()
        return node.attr in WRITING_METHODS
    return False


def with_effects(source):
    """Name each function, method and other statement that has an effect."""
    found = set()
    for statement in ast.parse(source).body:
        if isinstance(statement, (ast.Import, ast.ImportFrom, ast.Try)):
            continue  # the imports at the top, which test_vendoring.py checks
        name = (defined_by(statement) or [f"line {statement.lineno}"])[0]
        parts = {name: [statement]}
        if isinstance(statement, ast.ClassDef):
            parts = {name: list(statement.bases)}
            for member in statement.body:
                method = isinstance(member, ast.FunctionDef) and f"{name}.{member.name}"
                parts.setdefault(method or name, []).append(member)
        for name, nodes in parts.items():
            if any(is_effect(inner) for node in nodes for inner in ast.walk(node)):
                found.add(name)
    return found


def effects_beside_the_header(source):
    """What has an effect but is not named in the header's brackets, or the reverse.

    The name of a class stands for all its methods.
    """
    brackets = re.findall(r"\[([\w.,\s]+)\]", ast.get_docstring(ast.parse(source)))
    named = set(re.findall(r"[\w.]+", " ".join(brackets)))
    found = with_effects(source)
    owners = {name.partition(".")[0] for name in found}
    unnamed = {name for name in found if not {name, name.partition(".")[0]} & named}
    return sorted(unnamed | (named - found - owners))
