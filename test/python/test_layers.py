"""Imports point down the table of docs/code-map.md, no files import each other in a ring, and `unsafe` stays in host.

A path is followed through every re-export to the file that defines it. Methods and macros are not followed.
"""

import re
from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

import pytest

SRC = Path(__file__).resolve().parents[2] / "src"

# Top down. The layers of one entry do not import each other.
LAYERS = [
    "lib",
    "functions",
    "erase compare",
    "seal",
    "archive write viewer",
    "codebook",
    "history",
    "sources",
    "diff",
    "formats",
]
LAYERS += ["adopt", "input", "lake", "sql", "host"]
RANK = {layer: rank for rank, entry in enumerate(LAYERS) for layer in entry.split()}
WITHOUT_DUCKLAKE = {"diff": {"adopt", "lake"}, "formats": {"adopt", "lake"}}

# The lists hold the functions that read them, as `lakeledger_functions()` lists itself.
LISTS = {("functions/mod.rs", "FUNCTIONS"), ("functions/mod.rs", "WRITERS")}

NOT_CODE = re.compile(r'//[^\n]*|/\*.*?\*/|\bb?r(#*)".*?"\1|"(?:\\.|[^"\\])*"|\'(?:\\.|[^\'\\])\'', re.DOTALL)
UNIT_TESTS = re.compile(r"^#\[cfg\(test\)\]\nmod \w+ \{\n.*?^\}", re.DOTALL | re.MULTILINE)
USE = re.compile(r"(\bpub(?:\(\w+\))? )?\buse ([\w{:][^;]*);")

Names = tuple[str, ...]


def leaves(tree: str) -> Iterator[tuple[str, Names]]:
    """Each name that a `use` brings in, with its path."""
    stack: list[Names] = [()]
    path: Names = ()
    alias = None
    for token in re.findall(r"\bas \w+|\w+|[{},*]", tree + ","):
        if token == "{":
            stack.append(stack[-1] + path)
            path = ()
        elif token in ",}":
            if path:
                whole = stack[-1] + (() if path == ("self",) else path)
                yield alias or whole[-1], whole
            path, alias = (), None
            if token == "}":
                stack.pop()
        elif token.startswith("as "):
            alias = token[3:]
        else:
            path += (token,)


class Module:
    def __init__(self, file: str, text: str):
        self.file = file
        parts = tuple(file.removesuffix(".rs").split("/"))
        self.path = parts[:-1] if parts[-1] == "mod" or file == "lib.rs" else parts
        self.code = NOT_CODE.sub(" ", text)
        code = UNIT_TESTS.sub("", self.code)
        self.body = USE.sub("", code)
        self.uses = [(name, path, bool(public)) for public, tree in USE.findall(code) for name, path in leaves(tree)]

    def paths(self) -> Iterator[tuple[Names, bool]]:
        """Each path that it names, and whether it needs what is there rather than only passing it on."""
        for name, path, is_public in self.uses:
            passes_on = is_public or self.file.endswith("mod.rs")
            yield path, not passes_on or bool(re.search(rf"\b{re.escape(name)}\b", self.body))
        for path in re.findall(r"(?<![\w:])\w+(?:::\w+)+", self.body):
            yield tuple(path.split("::")), True


class Crate:
    def __init__(self, files: dict[str, str]):
        modules = (Module(file, text) for file, text in files.items() if not file.endswith("_tests.rs"))
        self.modules = {module.path: module for module in modules}

    def resolve(self, at: Names, path: Names, is_start: bool = True) -> tuple[Names, str | None] | None:
        """The module that defines `path`, and the item. None for another crate's, and for a path from a local type."""
        if not path:
            return at, None
        first, rest = path[0], path[1:]
        step = {"crate": (), "self": at, "super": at[:-1]}.get(first, (*at, first))
        imported = [own for name, own, _ in self.modules[at].uses if name == first != "*" and own != (first,)]
        # A module may share its name with a function that it exports.
        if step in self.modules and (rest or not imported):
            return self.resolve(step, rest, False)
        if imported:
            return self.resolve(at, imported[0] + rest)
        return None if is_start else (at, first)

    def imports(self) -> Iterator[tuple[str, str, str | None, bool]]:
        for module in self.modules.values():
            for path, is_needed in module.paths():
                if found := self.resolve(module.path, path):
                    yield module.file, self.modules[found[0]].file, found[1], is_needed

    def upward(self) -> list[str]:
        def is_allowed(upper: str, lower: str) -> bool:
            return upper == lower or (RANK[upper] < RANK[lower] and lower not in WITHOUT_DUCKLAKE.get(upper, ()))

        pairs = {(file, other) for file, other, _, _ in self.imports()}
        return sorted(f"{file} -> {other}" for file, other in pairs if not is_allowed(layer(file), layer(other)))

    def rings(self) -> dict[str, list[str]]:
        """One ring for each layer that has any. A ring across layers has an upward import."""
        graphs: dict[str, dict[str, set[str]]] = {}
        for file, other, item, is_needed in self.imports():
            if is_needed and item and file != other and (other, item) not in LISTS:
                graphs.setdefault(layer(file), {}).setdefault(other, set()).add(file)
        found = {}
        for name, graph in graphs.items():
            try:
                TopologicalSorter(graph).prepare()
            except CycleError as error:
                found[name] = error.args[1]
        return found

    def unsafe(self) -> list[str]:
        outside = (module for module in self.modules.values() if layer(module.file) != "host")
        return [module.file for module in outside if re.search(r"\bunsafe(_code)?\b", module.code)]


def layer(file: str) -> str:
    return file.split("/")[0].removesuffix(".rs")


@pytest.fixture(scope="module")
def crate() -> Crate:
    return Crate({path.relative_to(SRC).as_posix(): path.read_text("utf-8") for path in SRC.rglob("*.rs")})


def test_every_file_has_a_layer(crate):
    assert {layer(module.file) for module in crate.modules.values()} <= RANK.keys()
    assert ("functions/help.rs", "host/function.rs", "Function", True) in crate.imports()


def test_imports_point_down(crate):
    assert crate.upward() == []


def test_no_files_import_each_other(crate):
    assert crate.rings() == {}


def test_unsafe_stays_in_host(crate):
    assert crate.unsafe() == []


SOUND = {
    "lib.rs": "const ALL: u8 = 0;",
    "write/mod.rs": "mod load; mod table; pub use load::Load;",
    "write/load.rs": "use super::table::Table; use crate::lake::Lake; pub struct Load(Table, Lake);",
    "write/table.rs": '// crate::ALL\npub struct Table; const WORDS: &str = "unsafe use super::Load;";',
    "viewer/mod.rs": "",
    "formats/mod.rs": "",
    "lake/mod.rs": "mod attach; pub use attach::Lake;",
    "lake/attach.rs": "pub struct Lake;",
}


def spoiled(file: str, line: str) -> Crate:
    return Crate(SOUND | {file: f"{SOUND[file]}\n{line}"})


def test_a_sound_crate_passes():
    sound = Crate(SOUND)
    assert (sound.upward(), sound.rings(), sound.unsafe()) == ([], {}, [])


@pytest.mark.parametrize(
    ("file", "line", "target"),
    [
        ("lake/attach.rs", "use crate::write::Load;", "write/load.rs"),
        ("lake/attach.rs", "use crate::{write::{table::Table as Other}};", "write/table.rs"),
        ("lake/attach.rs", "fn f() { super::super::write::Load::new() }", "write/load.rs"),
        ("lake/attach.rs", "fn f() -> u8 { crate::ALL }", "lib.rs"),
        ("lake/mod.rs", "pub use crate::write::*;", "write/mod.rs"),
        ("viewer/mod.rs", "use crate::write::Load;", "write/load.rs"),
        ("formats/mod.rs", "use crate::lake::Lake;", "lake/attach.rs"),
    ],
)
def test_a_bad_import_is_found(file, line, target):
    assert spoiled(file, line).upward() == [f"{file} -> {target}"]


@pytest.mark.parametrize(
    "line", ["use super::Load;", "fn f(_: crate::write::Load) {}", "use super::load::{self}; fn f(_: load::Load) {}"]
)
def test_a_ring_is_found(line):
    assert set(spoiled("write/table.rs", line).rings()["write"]) == {"write/load.rs", "write/table.rs"}


def test_unsafe_is_found():
    assert spoiled("lake/attach.rs", "fn f() { unsafe {} }").unsafe() == ["lake/attach.rs"]
