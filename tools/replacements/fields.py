"""A Terraform resource's fields, joined with a CRD's, and states made of them."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from crds import Property
from plugin import UNKNOWN, Names, State

SINGLE, LIST, SET, MAP, GROUP = range(1, 6)
# Pairs of strings, the first the lesser, for providers that parse a value while they plan. `@` is the field's number.
SPELLINGS = [
    ("f@a", "f@b"),
    ("arn:aws:iam::111111111111:role/f@a", "arn:aws:iam::111111111111:role/f@b"),
    ('{"f@a":1}', '{"f@b":1}'),
    ("1.@", "2.@"),
    ("1@", "2@"),
    ("10.0.0.0/16", "10.1.0.0/16"),
    ("2030-01-01T00:00:00Z", "2031-01-01T00:00:00Z"),
    ("1h", "2h"),
    ("projects/p/locations/l/things/f@a", "projects/p/locations/l/things/f@b"),
]
VERSIONS = SPELLINGS[3]
REGIONS = ("us-east-1", "us-west-2")


@dataclass(eq=False)
class Field:
    path: Names
    # Terraform's type. A block has children instead.
    type: Any = None
    nesting: int = SINGLE
    is_single: bool = True
    is_required: bool = False
    is_computed: bool = False
    is_settable: bool = True
    # Whether `nesting` is that of a real block, which is empty and not null when absent.
    is_nested: bool = False
    source: Any = None
    children: list["Field"] = field(default_factory=list)
    # Its path in the CRD, if it is there.
    name: str | None = None
    stems: set[str] = field(default_factory=set)
    spelling: tuple[str, str] = SPELLINGS[0]
    number: int = 0
    # It has one valid value, so there is no change to ask about.
    is_fixed: bool = False

    @property
    def is_block(self) -> bool:
        return self.type is None

    def expand(self) -> list["Field"]:
        """Done on demand, since a few schemas have millions of blocks."""
        if self.source is not None:
            self.children, self.source = of_block(self.source, self.path), None
        return self.children

    def join(self, crd: Property, prefix: str = "") -> Iterator["Field"]:
        """Names the fields below that the CRD has too, and yields them."""
        known = {name.lower(): name for name in crd.children}
        for child in self.expand():
            name = known.get(child.path[-1].replace("_", ""))
            if name and child.is_settable:
                child.name, child.stems = prefix + name, crd.children[name].stems
                yield child
                yield from child.join(crd.children[name], f"{child.name}.")

    def sample(self, side: int) -> Any:
        return sample(self.type, self.spelling[side].replace("@", str(self.number)), side)


def sample(type: Any, text: str, side: int) -> Any:
    match type:
        case "bool":
            return bool(side)
        case "number":
            return 1 + side
        case ["list" | "set", inner]:
            return [sample(inner, text, side)]
        case ["map", inner]:
            return {"key": sample(inner, text, side)}
        case ["object", inner, *_]:
            return {name: sample(one, text, side) for name, one in inner.items()}
    return text


def of_type(path: Names, type: Any) -> Field:
    match type:
        case ["list" | "set" as nesting, ["object", inner, *_]]:
            children = [of_type((*path, name), one) for name, one in inner.items()]
            return Field(
                path, nesting=SET if nesting == "set" else LIST, is_single=False, children=children
            )
    name = path[-1]
    spelling = SPELLINGS[0]
    if name.endswith(("_arn", "_arns")):
        spelling = SPELLINGS[1]
    elif name.endswith("version"):
        spelling = VERSIONS
    elif path == ("region",):
        spelling = REGIONS
    return Field(path, type, nesting=SET if type[0] == "set" else LIST, spelling=spelling)


def of_block(block: Any, path: Names) -> list[Field]:
    fields = []
    for attribute in block.attributes:
        one = of_type((*path, attribute.name), json.loads(attribute.type))
        one.is_required, one.is_computed = attribute.required, attribute.computed
        one.is_settable = (attribute.required or attribute.optional) and not attribute.write_only
        fields.append(one)
    return fields + [
        Field(
            (*path, nested.name),
            nesting=nested.nesting,
            is_single=nested.most == 1 or nested.nesting in (SINGLE, GROUP),
            is_required=nested.least > 0,
            is_nested=True,
            source=nested.block,
        )
        for nested in block.nested
    ]


# What a state holds for a field: the lesser or the greater sample, nothing, or a value not yet known. A block's
# samples are one item and two.
LESSER, GREATER, ABSENT, PENDING = range(4)


def state(block: Field, chosen: dict[Field, int], ways: set[Names], other: int = LESSER) -> State:
    """Has the chosen fields, the blocks on the `ways` to them, and what is required. The rest is null."""
    children = block.expand()
    held = {one for one in children if one.is_required or one in chosen or one.path in ways}
    if block.path and not held - chosen.keys():
        # Providers crash on a block with nothing in it.
        spare = (one for one in children if one.is_settable and not one.is_block)
        held.update([one for one in spare if one not in chosen][:1])
    return {
        one.path[-1]: value(one, chosen.get(one, other) if one in held else ABSENT, chosen, ways)
        for one in children
    }


def value(one: Field, choice: int, chosen: dict[Field, int], ways: set[Names]) -> Any:
    if choice == PENDING:
        return UNKNOWN
    if not one.is_block:
        return None if choice == ABSENT else one.sample(choice)
    if choice == ABSENT:
        return {LIST: [], SET: [], MAP: {}}.get(one.nesting) if one.is_nested else None
    items = [state(one, chosen, ways, side) for side in range(1 if one.is_single else 1 + choice)]
    if one.nesting == MAP:
        return {str(index): item for index, item in enumerate(items)}
    return items if one.nesting in (LIST, SET) else items[0]
