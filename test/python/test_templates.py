"""Each `fill` of a constant SQL template gives it all of its names, and no others."""

import re
from collections.abc import Iterator
from pathlib import Path

import pytest

SRC = Path(__file__).resolve().parents[2] / "src"
TEXT = r'r#".*?"#|r"[^"]*"|"(?:\\.|[^"\\])*"'
NAME = re.compile(r"\{([a-z_]+)\}")
TOKEN = re.compile(rf"//[^\n]*|{TEXT}|'(?:\\.|[^'\\])'|\w+|\S", re.DOTALL)


def arguments(tokens: list[str], start: int) -> list[list[str]]:
    """The comma-separated items in the bracket that opens at `start`."""
    items: list[list[str]] = [[]]
    depth = 0
    for token in tokens[start + 1 :]:
        depth += (token in "([{") - (token in ")]}")
        if depth < 0:
            break
        if token == "," and depth == 0:
            items.append([])
        else:
            items[-1].append(token)
    return [item for item in items if item]


def odd_names(code: str) -> Iterator[str]:
    """The names that a template has and is not given, or is given and lacks."""
    code = code.split("#[cfg(test)]")[0]
    constants = re.findall(rf"const (\w+): &str =\s*({TEXT});", code, re.DOTALL)
    templates = {name: set(NAME.findall(text)) for name, text in constants}
    tokens = [token for token in TOKEN.findall(code) if not token.startswith("//")]
    for at, token in enumerate(tokens):
        if token != "fill" or tokens[at + 1] != "(" or tokens[at - 1] in (".", "fn"):
            continue
        template, values = arguments(tokens, at + 1)
        if (has := templates.get("".join(template))) is None:
            continue
        if values[:2] == ["&", "["] and values[-1] == "]":
            # A pair that is held in a variable is named as that is.
            yield from has ^ {pair[:2][-1].strip('"') for pair in arguments(values, 1)}
        else:
            # Values that are gathered first may serve several of the file's templates.
            given = set(re.findall(r'[\[,]\s*\(\s*"([a-z_]+)",', code))
            yield from (has - given) | (given - set(NAME.findall(code)))


def test_templates_and_their_values_agree():
    files = {path.relative_to(SRC).as_posix(): path.read_text("utf-8") for path in SRC.rglob("*.rs")}
    assert sum("fill(" in code for code in files.values()) > 10
    assert [(file, name) for file, code in files.items() for name in odd_names(code)] == []


@pytest.mark.parametrize("call", ["fill(T, &[VALUES])", "let values = [VALUES]; fill(T, &values)"])
@pytest.mark.parametrize(("values", "odd"), [('("a", f(x, y))', "b"), ('("a", x), ("b", "),"), ("c", z),', "c")])
def test_an_unknown_or_unused_name_is_found(call, values, odd):
    assert list(odd_names('const T: &str = "{a}, {x: {b}}";' + call.replace("VALUES", values))) == [odd]
