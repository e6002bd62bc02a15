"""Prints docs/reference.md, from the docstrings."""

import inspect
import re
import sys
from collections.abc import Iterator
from typing import Any

import loeve

MODULES = [loeve, loeve.datasets, loeve.core, loeve.plot, loeve.sklearn, loeve.dask]


def signature(function: Any) -> str:
    parameters = [each.replace(annotation=each.empty) for each in inspect.signature(function).parameters.values()]
    return str(inspect.Signature([each for each in parameters if each.name not in ("self", "cls")]))


def markdown(item: Any) -> str:
    """Turn NumPy's sections into lists, and examples into blocks."""
    text, *sections = re.split(r"\n\n(\w+)\n-+\n", inspect.getdoc(item) or "")
    for title, body in zip(sections[::2], sections[1::2], strict=True):
        if title == "Examples":
            body = f"```pycon\n{body}\n```"
        elif title != "References":
            body = re.sub(r"^(\S.*)(\n(?= ))?", lambda line: f"- `{line[1]}`" + ":\n" * bool(line[2]), body, flags=re.M)
        text += f"\n\n*{title}*\n\n{body}"
    return text.replace("::\n", ":\n")


def describe(name: str, item: Any) -> Iterator[str]:
    is_made_by_users = not inspect.isclass(item) or (
        is_ours(item.__init__) and not (is_generated(item) or issubclass(item, Exception))
    )
    yield f"### `{name}{signature(item) if is_made_by_users else ''}`\n\n{markdown(item)}"
    for key, member in inspect.getmembers(item) if inspect.isclass(item) else ():
        function = inspect.unwrap(member.fget if isinstance(member, property) else member)
        if not key.startswith("_") and inspect.isroutine(function) and is_ours(function):
            yield f"**`.{key}{'' if isinstance(member, property) else signature(member)}`** {markdown(member)}"


def is_ours(function: Any) -> bool:
    return (getattr(function, "__module__", None) or "").startswith("loeve")


def is_generated(kind: type) -> bool:
    return getattr(getattr(kind, "__dataclass_params__", None), "init", False)


pages = ["# Reference\n\n`make docs` builds this page from the docstrings. For `loeve.rpy2`, see [R](r.md)."]
for module in MODULES:
    pages.append(f"## {module.__name__}\n\n{inspect.getdoc(module)}")
    for name in sorted(module.__all__, key=lambda name: (name[0].isupper(), name)):
        if not inspect.ismodule(item := getattr(module, name)):
            pages += describe(name, item)
sys.stdout.buffer.write(("\n\n".join(pages) + "\n").encode())
