"""Tells which of a Python handler's guards it may get to, and which it does.

A guard is a line that could hide a failed call: a call whose errors are swallowed, a call that raises nothing, or
the use of a function that has such a line. Functions are found by name, so some that cannot be called are included.
"""

from __future__ import annotations

import ast
import functools
import glob
import linecache
import os
import re
import sys
from types import FrameType
from typing import Callable

# Calls that tell of a failure in their result, and raise nothing.
QUIET = re.compile(
    r"(?i)(requests|httpx|http|session|pool)\w*(\(\))?\.(post|put|patch|request)$"
    r"|\.(put_events|put_records|put_record_batch|send_message_batch|publish_batch|batch_write_item)$"
    r"|(^|\.)(submit|Thread|create_task|gather)$"
)
# These errors and these calls are not about the network.
OF_VALUES = re.compile(r"(Value|Key|Type|Attribute|Index|Import|Decode|Unicode\w*|Validation|FileNotFound)Error$")
LOCAL = re.compile(
    r"(?i)(json|jsonschema|datetime|date|dateutil|time|re|base64|gzip|zlib|uuid|math|os|log\w*)\..*"
    r"|print|int|float|str|bool|len|dict|list|set|tuple|sorted|round|isinstance|Decimal|UUID"
)
OF_BUILT_INS = {*dir(dict), *dir(list), *dir(set), *dir(str), *dir(bytes)}
# These find a function by a name that the source does not show.
LOOKUPS = {"getattr", "globals"}


def name_of(node: ast.AST) -> str:
    if isinstance(node, ast.Attribute):
        return f"{name_of(node.value)}.{node.attr}"
    return f"{name_of(node.func)}()" if isinstance(node, ast.Call) else getattr(node, "id", "")


def swallows(handler: ast.ExceptHandler) -> bool:
    caught = getattr(handler.type, "elts", [handler.type])
    is_of_values = all(OF_VALUES.search(name_of(it)) for it in caught)
    return not is_of_values and not any(isinstance(it, ast.Raise) for it in handler.body)


def may_go_out(call: ast.Call) -> bool:
    name = name_of(call.func)
    last = name.split(".")[-1]
    return not (LOCAL.fullmatch(name) or last[:1].isupper() or ("." in name and last in OF_BUILT_INS))


def reads_a_field(test: ast.expr, error: str | None) -> bool:
    """Whether it looks at a field of anything but the error."""
    parts = list(ast.walk(test))
    is_a_read = any(isinstance(it, ast.Subscript) or name_of(it).endswith(".get") for it in parts)
    return is_a_read and all(name_of(it) != error for it in parts)


def calm_parts(node: ast.AST) -> list[ast.AST]:
    return [it for it in ast.iter_child_nodes(node) if not isinstance(it, (ast.ExceptHandler, ast.Raise))]


def guards_in(node: ast.Call | ast.Try | ast.With) -> list[int]:
    if isinstance(node, ast.Call):
        return [node.lineno] if QUIET.search(name_of(node.func)) else []
    parts: list[ast.AST] = list(node.body)
    for part in parts:
        parts += calm_parts(part)
    calls = [it.lineno for it in parts if isinstance(it, ast.Call) and may_go_out(it)]
    if isinstance(node, ast.With):
        return calls if any(name_of(it.context_expr).endswith("suppress()") for it in node.items) else []
    # An error may be let pass for only some events.
    choices = [
        it for own in node.handlers for it in own.body if isinstance(it, ast.If) and reads_a_field(it.test, own.name)
    ]
    exceptions = [it.body[0].lineno for it in choices if calls]
    return exceptions + (calls if any(map(swallows, node.handlers)) else [])


class Unit:
    """A function, or a name at the top of a module that may hold functions. What it does after an error is left out."""

    def __init__(self, file: str, names: set[str], outer: Unit | None, is_function: bool) -> None:
        self.file, self.names, self.outer, self.is_function = file, names, outer, is_function
        self.guards: set[int] = set()
        self.mentions: set[tuple[str, int]] = set()


@functools.lru_cache(None)
def is_installed(file: str) -> bool:
    """Whether it is of a package that was installed beside the user's own code."""
    folders = [it for it in sys.path if it and file.startswith(it)]
    return any(os.path.relpath(file, it) in installed_in(it) for it in folders)


@functools.lru_cache(None)
def installed_in(folder: str) -> set[str]:
    records = glob.glob(os.path.join(glob.escape(folder), "*.dist-info", "RECORD"))
    return {line.split(",")[0] for it in records for line in linecache.getlines(it)}


def units_in(file: str) -> dict[int, Unit]:
    """By their first lines."""
    found = {}
    pending: list[tuple[ast.AST, Unit | None, str]] = [(ast.parse("".join(linecache.getlines(file))), None, "")]
    for node, unit, in_class in pending:
        if isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef)):
            # Functions with a decorator like `@on("refund")` are in one table.
            tables = {f"@{name_of(it)}" for it in node.decorator_list if isinstance(it, ast.Call) and it.args}
            names = {in_class if node.name.startswith("__") and in_class else node.name, *tables}
            unit = Unit(file, names, unit, is_function=True)
            found[min([node.lineno, *(it.lineno for it in node.decorator_list)])] = unit
            unit.mentions.update((it, 0) for it in tables)
            pending += [(it, unit, "") for it in node.body]
            continue
        if isinstance(node, ast.ImportFrom):
            for number, alias in enumerate(it for it in node.names if it.asname):
                found[-1000 * node.lineno - number] = renamed = Unit(file, {str(alias.asname)}, None, is_function=False)
                renamed.mentions.add((alias.name, 0))
        elif isinstance(node, (ast.Assign, ast.AnnAssign)) and not unit:
            targets = node.targets if isinstance(node, ast.Assign) else [node.target]
            names = {name_of(getattr(it, "value", it)) for it in targets}
            unit = found[node.lineno] = Unit(file, names, None, is_function=False)
        elif unit and isinstance(node, (ast.Name, ast.Attribute)):
            name = name_of(node).split(".")[-1]
            if isinstance(node, ast.Name) or name not in OF_BUILT_INS:
                unit.mentions.add((name, node.lineno))
        elif unit and unit.is_function and isinstance(node, (ast.Call, ast.Try, ast.With)):
            unit.guards.update(guards_in(node))
        in_class = node.name if isinstance(node, ast.ClassDef) else in_class
        is_getattr = isinstance(node, ast.Call) and name_of(node.func) == "getattr"
        inner = calm_parts(node)
        if is_getattr and any(isinstance(it, ast.Constant) for it in inner[2:3]):
            inner = inner[1:]
        pending += [(it, unit, in_class) for it in inner]
    return found


class Coverage:
    def __init__(self, tell: Callable[[str, str, int], None]) -> None:
        self.tell = tell
        self.files: dict[str, dict[int, Unit]] = {}
        self.named: dict[str, list[Unit]] = {}
        self.called: set[Unit] = set()
        self.entered: set[tuple[str, int]] = set()

    def note_line(self, frame: FrameType) -> None:
        place = (frame.f_code.co_filename, frame.f_lineno)
        if place not in self.entered and frame.f_code.co_name != "<module>" and place[0] in self.files:
            self.entered.add(place)
            self.tell("enters", *place)

    def note_call(self, frame: FrameType) -> None:
        file = frame.f_code.co_filename
        if file not in self.files and not is_installed(file):
            self.files[file] = units_in(file)
            for unit in self.files[file].values():
                for name in unit.names:
                    self.named.setdefault(name, []).append(unit)
        own = self.files.get(file, {}).get(frame.f_code.co_firstlineno)
        if own and own.is_function and own not in self.called and frame.f_code.co_name != "<module>":
            self.called.add(own)
            if not is_loading(frame):
                self.tell_guards(own)

    def used_by(self, unit: Unit) -> list[tuple[Unit, int]]:
        """Each unit that `unit` may use, with the line that does."""
        used = [(it, line) for name, line in unit.mentions for it in self.named.get(name, [])]
        if any(name in LOOKUPS for name, _ in unit.mentions):
            used += [(it, 0) for it in self.files[unit.file].values()]
        return [(it, line) for it, line in used if it.outer in (None, unit, unit.outer)]

    def tell_guards(self, start: Unit) -> None:
        uses, pending = {}, [start]
        for unit in pending:
            if unit not in uses:
                uses[unit] = self.used_by(unit)
                pending += [it for it, _ in uses[unit]]
        risky, count = {it for it in uses if it.guards}, 0
        while count < len(risky):
            count = len(risky)
            risky |= {unit for unit, used in uses.items() if any(it in risky for it, _ in used)}
        for unit in risky:
            indirect = {line for it, line in uses[unit] if it in risky and line and unit.is_function}
            for line in unit.guards | indirect:
                self.tell("guards", unit.file, line)


def is_loading(frame: FrameType | None) -> bool:
    """Whether an import has led here. No event decides what runs then."""
    while frame and not frame.f_code.co_filename.startswith("<frozen importlib"):
        frame = frame.f_back
    return frame is not None
