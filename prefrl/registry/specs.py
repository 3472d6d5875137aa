"""The grammar of a spec: `name`, or `name:first,key=value,key=[a,b],key=(other:spec)`.

An untyped value may be a dict, as in `config={limit: 3}`. A value that holds a comma or a stray
bracket goes in quotes. Values stay text here, since only a component's field knows their type.
"""

import json
import re
from collections.abc import Mapping
from typing import NamedTuple, TypeAlias

from prefrl.base.errors import InputError

Value: TypeAlias = "str | list[Value]"
MAX_LENGTH = 1_000_000
MAX_DEPTH = 20
KEY = re.compile(r"\s*([A-Za-z_][\w-]*)\s*=")
QUOTED = re.compile(r""""(?:[^"\\]|\\.)*"|'[^']*\'""")
ENTRY = re.compile(rf"\s*({QUOTED.pattern}|[^:=\[{{]+)\s*[:=](.*)", re.DOTALL)


class Quoted(str):
    """Text that was in quotes, and so is never read as a number or as `none`."""


class Spec(NamedTuple):
    """A parsed spec. The key of a first parameter that came without one is None."""

    name: str
    values: dict[str | None, Value]


def parse(text: str) -> Spec:
    """Split a spec into its name and values."""
    if len(text) > MAX_LENGTH:
        raise InputError(f"A spec may have at most {MAX_LENGTH:,} characters.")
    name, _, rest = text.partition(":")
    values: dict[str | None, Value] = {}
    for index, item in enumerate(_split(rest, text)):
        match = KEY.match(item)
        if not match and index:
            raise InputError(
                f"In {text!r}, {item!r} needs a key, as in key=value. Only the first parameter may "
                "go without. Decimals take a point, and text with a comma takes quotes."
            )
        key = match[1] if match else None
        if key in values:
            raise InputError(f"In {text!r}, {key} is given twice.")
        values[key] = _value(item[match.end() :] if match else item, text)
    return Spec(name.strip(), values)


def _split(text: str, whole: str) -> list[str]:
    """The non-empty pieces between the commas that are outside brackets and quotes."""
    pieces, closers, start, at, previous = [], [], 0, 0, ","
    while at < len(text):
        char = text[at]
        if previous in ",=[(:{" and (quoted := QUOTED.match(text, at)):
            at = quoted.end() - 1
        elif char == "{" and previous in ",=[:":
            closers.append("}")
        elif char == "}" and closers[-1:] == ["}"]:
            closers.pop()
        elif char in "[(":
            closers.append("]" if char == "[" else ")")
        elif char in "])" and (not closers or closers.pop() != char):
            raise InputError(f"In {whole!r}, {char!r} closes no bracket.")
        elif char == "," and not closers:
            pieces.append(text[start:at])
            start = at + 1
        if len(closers) > MAX_DEPTH:
            raise InputError(f"A spec may nest at most {MAX_DEPTH} brackets.")
        previous = previous if char.isspace() else char
        at += 1
    if closers:
        raise InputError(f"In {whole!r}, a {closers[-1]!r} is missing.")
    return [piece for piece in (*pieces, text[start:]) if piece.strip()]


def _value(text: str, whole: str) -> Value:
    text = text.strip()
    if QUOTED.fullmatch(text):
        try:
            return Quoted(json.loads(text) if text[0] == '"' else text[1:-1])
        except ValueError:  # such as a Windows path, whose backslashes are not escapes
            return Quoted(text[1:-1])
    if text.startswith("[") and text.endswith("]"):
        return [_value(item, whole) for item in _split(text[1:-1], whole)]
    return text[1:-1] if text.startswith("(") and text.endswith(")") else text


def guess(value: Value) -> object:
    """What a value means where no field gives its type."""
    if isinstance(value, list):
        return [guess(item) for item in value]
    if isinstance(value, Quoted):
        return str(value)
    if value.startswith("{") and value.endswith("}"):
        entries = [ENTRY.fullmatch(item) for item in _split(value[1:-1], value)]
        if all(entries):
            return {guess(_value(e[1], value)): guess(_value(e[2], value)) for e in entries if e}
    words: dict[str, object] = {"true": True, "false": False, "none": None, "null": None}
    if value.lower() in words:
        return words[value.lower()]
    for number in int, float:
        try:
            return number(value)
        except ValueError:
            pass
    return value


class Nested(str):
    """A spec that is the value of another's parameter."""


def write(name: str, values: Mapping[str, object]) -> str:
    """The spec that `parse` reads back as this name and these values."""
    items = ",".join(f"{key}={write_value(value)}" for key, value in values.items())
    return f"{name}:{items}" if items else name


def write_value(value: object) -> str:
    """One value as it stands in a spec."""
    if isinstance(value, Nested):
        return f"({value})" if ":" in value else value
    if value is None or isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, int | float):
        return str(value).removesuffix(".0")
    if isinstance(value, list | tuple):
        return f"[{','.join(map(write_value, value))}]"
    if isinstance(value, Mapping):
        entries = (
            f"{json.dumps(key, default=str)}:{write_value(item)}" for key, item in value.items()
        )
        return f"{{{','.join(entries)}}}"
    text = str(value)
    plain = re.fullmatch(r"""[^\s,=()\[\]{}"']+""", text) and guess(text) == text
    return text if plain else json.dumps(text, ensure_ascii=False)
