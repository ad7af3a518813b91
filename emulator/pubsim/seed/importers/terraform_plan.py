"""Finds what an unknown value in a Terraform plan refers to.

A plan lists the references in each expression, but not the expression, nor any local or dynamic block.
So following them gives candidates: the resources of the right type, yet to be made, that they may mean.
"""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from typing import Any, NamedTuple

from pubsim.seed.files.shape import Json

Key = str | int | None
Path = tuple[str | int, ...]

_STEP = re.compile(r'([\w-]+)|\[(\d+|"(?:[^"\\]|\\.)*")\]')
_MODULE = re.compile(r'module\.([\w-]+)(?:\[(\d+|"(?:[^"\\]|\\.)*")\])?$')
_ENOUGH = 3
"""Candidates. One may be ruled out later, and two are already too many."""


@dataclass(eq=False)
class Instance:
    address: str
    type: str
    block: str
    """Its address in its module, without the key."""
    module: str
    key: Key
    values: Json
    sensitive: Any
    unknown: Json = field(default_factory=dict)


@dataclass(eq=False)
class _Block:
    """The instances of one resource or module call. Without count or for_each, the one key is None."""

    config: Json
    module: "_Module"
    instances: dict[Key, Any] = field(default_factory=dict)
    _items: dict[int, dict[Key, Any]] = field(default_factory=dict)

    def items_of(self, items: list[Any], key: Key) -> list[Any]:
        """Of a list that for_each turns into a set, or into a map by a field that gives every key."""
        if id(items) not in self._items:
            objects = [item for item in items if isinstance(item, dict)]
            by_field = (
                {item[name]: item for item in objects if isinstance(item.get(name), str)}
                for name in (objects[0] if objects else ())
            )
            fitting = [each for each in by_field if each.keys() >= self.instances.keys()]
            self._items[id(items)] = fitting[0] if len(fitting) == 1 else {}
        return [self._items[id(items)][key]] if key in self._items[id(items)] else []

    @cached_property
    def stems(self) -> set[str]:
        """Keys from which a template could make another key, as orders-dead from orders."""
        keys = [key for key in self.instances if isinstance(key, str)]
        cuts = ((key, cut.start()) for key in keys for cut in re.finditer(r"[\W_]", key))
        return {part for key, at in cuts for part in (key[:at], key[at + 1 :])}


@dataclass(eq=False)
class _Module:
    config: Json
    call: _Block | None = None
    key: Key = None
    blocks: dict[str, _Block] = field(default_factory=dict)
    within: dict[str, list[_Block]] = field(default_factory=dict)
    """By type: its resources, and those of the modules below it."""

    @cached_property
    def resources(self) -> dict[str, Json]:
        return {each["address"]: each for each in self.config.get("resources", ())}


class _Hidden(NamedTuple):
    """A local or a dynamic block: anything that its module can see, perhaps picked by one of the keys."""

    module: _Module
    keys: tuple["Key | _Paired", ...] = ()


class _Paired(NamedTuple):
    """An instance's own key, where it may pick its fellow only from a block that has as many instances."""

    key: Key
    among: int


_GUESS = object()
"""Among values, it says that the plan allows another reading."""


class Plan:
    def __init__(self, plan: Json, instances: Iterable[Instance]) -> None:
        self._providers = plan.get("configuration", {}).get("provider_config", {})
        self._variables = {name: each.get("value") for name, each in plan.get("variables", {}).items()}
        self._modules = {"": _Module(plan.get("configuration", {}).get("root_module", {}))}
        self._sources: dict[tuple[_Module, str], list[Any]] = {}
        # Each of these is asked once for every instance, and may take as long as there are instances.
        self._new_in = cache(self._find_new_in)
        self._variable = cache(self._evaluate_variable)
        self._for_each = cache(
            lambda block: self._evaluate(block.config.get("for_each_expression", {}), block, None)
        )
        for instance in instances:
            module = self._module(instance.module)
            if instance.block not in module.blocks:
                block = module.blocks[instance.block] = _Block(
                    module.resources.get(instance.block, {}), module
                )
                outer: _Module | None = module
                while outer:
                    outer.within.setdefault(instance.type, []).append(block)
                    outer = outer.call.module if outer.call else None
            module.blocks[instance.block].instances[instance.key] = instance

    def expression(self, instance: Instance, path: Path) -> Json | None:
        node: Any = self._block(instance).config.get("expressions", {})
        for step in path:
            if isinstance(node, dict) and "references" in node:
                break
            # The blocks of a set are not in their written order.
            if isinstance(node, list) and len(node) > 1:
                return {
                    "references": [
                        ref for each in node for ref in each.get(path[-1], {}).get("references", ())
                    ]
                }
            node = _child(node, step)
        return node if isinstance(node, dict) else None

    def candidates(self, instance: Instance, path: Path, types: Sequence[str]) -> tuple[list[Instance], bool]:
        """Also whether they rest on a guess."""
        block, expression = self._block(instance), self.expression(instance, path)
        if expression is None:
            values = [_Hidden(block.module, (_Paired(instance.key, len(block.instances)),))]
        else:
            values = self._evaluate(expression, block, instance.key)
        guessed = any(value is _GUESS or isinstance(value, _Hidden) for value in values)
        return [each for kind in types for each in self._new(values, kind)], guessed

    def may_be_unknown(self, instance: Instance, path: Path) -> bool:
        """Whether it draws on more than constants and variables, which are all known in a plan."""
        values = self._evaluate(self.expression(instance, path) or {}, self._block(instance), instance.key)
        return any(isinstance(value, Instance | _Block | _Module | _Hidden) for value in values)

    def provider(self, instance: Instance) -> str | None:
        return self._block(instance).config.get("provider_config_key")

    def provider_setting(self, instance: Instance, name: str) -> tuple[str | None, bool]:
        """Also whether it is written out, since a variable may be only a part of it."""
        provider = self._providers.get(self.provider(instance), {})
        expression = provider.get("expressions", {}).get(name, {})
        module = self._modules.get(provider.get("module_address", ""))
        values = self._evaluate(expression, _Block({}, module), None) if module else []
        value = values[0] if len(values) == 1 and isinstance(values[0], str) else None
        return value, "constant_value" in expression

    def _block(self, instance: Instance) -> _Block:
        return self._modules[instance.module].blocks[instance.block]

    def _module(self, address: str) -> _Module:
        if address not in self._modules:
            (match,) = _MODULE.finditer(address)
            parent, key = (
                self._module(address[: match.start()].removesuffix(".")),
                json.loads(match[2] or "null"),
            )
            config = parent.config.get("module_calls", {}).get(match[1], {})
            call = parent.blocks.setdefault(f"module.{match[1]}", _Block(config, parent))
            self._modules[address] = call.instances[key] = _Module(config.get("module", {}), call, key)
        return self._modules[address]

    def _evaluate(self, expression: Json, block: _Block, key: Key) -> list[Any]:
        """All that it may give, for the instance of that key: constants, blocks and instances."""
        if "constant_value" in expression:
            return [expression["constant_value"]]
        values, previous = [], ""
        for reference in expression.get("references", ()):
            # Each reference is followed by its own beginnings.
            if not previous.startswith((f"{reference}.", f"{reference}[")):
                values += self._look_up(reference, block, key)
            previous = reference
        if len(values) < 2:
            return values
        keys, kept = _keys(values), [each for each in values if isinstance(each, Instance | _Module | _Block)]
        hidden = [each for each in values if isinstance(each, _Hidden)]
        guess = [_GUESS] if hidden or any(each is _GUESS for each in values) else []
        if kept:
            return [picked for each in kept for picked in _pick(each, keys)] + guess
        return [_Hidden(each.module, each.keys or keys) for each in hidden] or values

    def _look_up(self, reference: str, block: _Block, key: Key) -> list[Any]:
        module, steps = block.module, [name or json.loads(index) for name, index in _STEP.findall(reference)]
        length = 3 if steps[0] == "data" else 2
        head, path = ".".join(map(str, steps[:length])), steps[length:]
        values: list[Any]
        if head == "each.key":
            values = [key]
        elif head == "each.value":
            values = self._each_value(block, key)
        elif head == "count.index":
            values = [_Paired(key, len(block.instances))]
        elif steps[0] == "var":
            values = self._variable(module, steps[1])
        elif steps[0] == "local":
            values = [_Hidden(module)]
        else:
            values = [found.instances.get(None, found)] if (found := module.blocks.get(head)) else []
        for step in path:
            values = [inner for value in values for inner in self._step_into(value, step)]
        return values

    def _evaluate_variable(self, module: _Module, name: str) -> list[Any]:
        if module.call is None:
            return [self._variables.get(name)]
        if (given := module.call.config.get("expressions", {}).get(name)) is not None:
            return self._evaluate(given, module.call, module.key)
        return [module.config.get("variables", {}).get(name, {}).get("default")]

    def _each_value(self, block: _Block, key: Key) -> list[Any]:
        values: list[Any] = []
        for source in self._for_each(block):
            if isinstance(source, _Hidden):
                # In a set, the value is the key.
                values += [_Hidden(source.module), _Paired(key, len(block.instances))]
            elif isinstance(source, list):
                values += block.items_of(source, key)
            elif isinstance(source, dict) and key in source:
                values.append(source[key])
            elif isinstance(source, Instance | _Module | _Block):
                values += _pick(source, (key,))
        return values or [key]

    def _step_into(self, value: Any, step: str | int) -> list[Any]:
        if isinstance(value, _Module):
            output = value.config.get("outputs", {}).get(step)
            return (
                self._evaluate(output.get("expression", {}), _Block({}, value), None) if output else [value]
            )
        if isinstance(value, _Block):
            return [value.instances.get(step, value)]
        if isinstance(value, Instance):
            return [value.values[step] if isinstance(step, str) and value.values.get(step) else value]
        if isinstance(value, _Hidden) or value is _GUESS:
            return [value]
        return [] if (inner := _child(value, step)) is None else [inner]

    def _new(self, values: Iterable[Any], kind: str) -> list[Instance]:
        found: dict[Instance, None] = {}
        for value in values:
            if isinstance(value, Instance) and value.type == kind and value.unknown.get("id"):
                found[value] = None
            elif isinstance(value, _Block):
                found |= dict.fromkeys(self._new_in(value, kind))
            elif isinstance(value, _Module):
                outputs = (
                    each for name in value.config.get("outputs", ()) for each in self._step_into(value, name)
                )
                found |= dict.fromkeys(self._new(outputs, kind))
            elif isinstance(value, _Hidden):
                picked = (
                    each
                    for source in self._in_sight(value.module, kind)
                    for each in _pick(source, value.keys)
                )
                found |= dict.fromkeys(self._new(picked, kind))
            if len(found) >= _ENOUGH:
                break
        return list(found)

    def _find_new_in(self, block: _Block, kind: str) -> list[Instance]:
        return self._new(block.instances.values(), kind)

    def _in_sight(self, module: _Module, kind: str) -> list[Any]:
        if (module, kind) not in self._sources:
            # Two modules may be given each other's outputs. Then anything is in sight.
            self._sources[module, kind] = self._modules[""].within.get(kind, [])
            given = (
                each for name in module.config.get("variables", ()) for each in self._variable(module, name)
            )
            sources = [*module.within.get(kind, ()), *given]
            self._sources[module, kind] = [each for each in sources if self._new([each], kind)]
        return self._sources[module, kind]


def _child(value: Any, step: Any) -> Any:
    if isinstance(value, list):
        return value[step] if isinstance(step, int) and 0 <= step < len(value) else None
    return value.get(step) if isinstance(value, dict) else None


def _scalars(value: Any) -> Iterator[Any]:
    for each in value.values() if isinstance(value, dict) else [value]:
        if isinstance(each, str | int | _Paired) and not isinstance(each, bool):
            yield each


def _keys(values: list[Any]) -> tuple[Key | _Paired, ...]:
    """What may stand in the brackets of topic[...]: a constant, or what a table has under one."""
    plain = [each for value in values if not isinstance(value, dict) for each in _scalars(value)]
    tables = [value for value in values if isinstance(value, dict | list)]
    if plain and tables:
        return tuple(
            each
            for table in tables
            for key in plain
            for each in _scalars(_child(table, getattr(key, "key", key)))
        )
    return tuple(plain) or tuple(each for table in tables for each in _scalars(table))


def _pick(value: Any, given: Sequence[Key | _Paired]) -> list[Any]:
    if not isinstance(value, _Block):
        return [value]
    count = len(value.instances)
    keys = [
        each.key if isinstance(each, _Paired) else each
        for each in given
        if getattr(each, "among", count) == count
    ]
    keys = [key for key in keys if key in value.instances]
    guess = [_GUESS] if any(key in value.stems for key in keys) else []
    return [value.instances[key] for key in keys] + guess or [value]
