"""mypy checks calls against the stubs, so the stubs must be the compiled module's."""

import ast
import re
import typing
from pathlib import Path

from loeve._engine import engine, types

STUBS = Path(types.__file__).with_name("compiled.pyi")
BINDINGS = Path(__file__).parents[2] / "cpp" / "bindings"


def test_each_function_has_a_stub_with_as_many_arguments():
    definitions = [node for node in ast.parse(STUBS.read_text()).body if isinstance(node, ast.FunctionDef)]
    stubs = {node.name: len(node.args.posonlyargs) for node in definitions}
    compiled = {}
    for name in dir(engine):
        if not name.startswith("_"):
            signature = re.findall(rf"{name}\((.*)\) ->", getattr(engine, name).__doc__)[-1]
            compiled[name] = len(re.findall(r"\w+: ", signature))
    assert stubs == compiled


def test_each_struct_has_a_type_with_the_same_fields():
    source = "".join(path.read_text() for path in BINDINGS.glob("*pp"))
    structs = re.findall(r"^LOEVE_FIELDS\((.*?)\);", source, re.DOTALL | re.MULTILINE)
    compiled = {tuple(re.findall(r"LOEVE_FIELD\((\w+)\)", struct)) for struct in structs}
    assert {tuple(each.__annotations__) for each in vars(types).values() if typing.is_typeddict(each)} == compiled
