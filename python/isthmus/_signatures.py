"""The signatures of the bindings, as their stub gives them."""

import ast
import functools
from collections.abc import Iterator
from inspect import Parameter, Signature
from pathlib import Path
from typing import Any


@functools.cache
def _declarations() -> dict[str, ast.arguments]:
    stub = ast.parse(Path(__file__).with_name("_core.pyi").read_text())
    scopes = {f"{node.name}.": node.body for node in stub.body if isinstance(node, ast.ClassDef)}
    return {
        prefix + node.name: node.args
        for prefix, body in {"": stub.body, **scopes}.items()
        for node in body
        if isinstance(node, ast.FunctionDef)
    }


def _parameters(declared: ast.arguments) -> Iterator[Parameter]:
    def value(default: ast.expr | None) -> object:
        return Parameter.empty if default is None else ast.literal_eval(default)

    positional = [*declared.posonlyargs, *declared.args]
    defaults = [None] * (len(positional) - len(declared.defaults)) + declared.defaults
    for argument, default in zip(positional, defaults, strict=True):
        kind = (
            Parameter.POSITIONAL_OR_KEYWORD
            if argument in declared.args
            else Parameter.POSITIONAL_ONLY
        )
        yield Parameter(argument.arg, kind, default=value(default))
    if declared.vararg:
        yield Parameter(declared.vararg.arg, Parameter.VAR_POSITIONAL)
    for argument, default in zip(declared.kwonlyargs, declared.kw_defaults, strict=True):
        yield Parameter(argument.arg, Parameter.KEYWORD_ONLY, default=value(default))


def signature_of(function: Any) -> Signature | None:
    declared = _declarations().get(function.__qualname__)
    if declared is None:
        return None
    return Signature(list(_parameters(declared))[hasattr(function, "__self__") :])
