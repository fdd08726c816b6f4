"""The kinds of an upjet provider: their fields in every version and both scopes, and what each wraps."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml  # type: ignore

WRAPS = re.compile(r'\(mg \*(\w+)\) GetTerraformResourceType\(\) string \{\s*return "(\w+)"')
POPULATES = re.compile(r"^(?:References? to|Selector for) .* to populate (\w+)\.$", re.DOTALL)
TWIN = re.compile(r"(Refs?|Selector)$")


@dataclass
class Property:
    children: dict[str, "Property"] = field(default_factory=dict)
    # The names of the references and selectors that resolve into it, without their endings.
    stems: set[str] = field(default_factory=set)

    def add(self, schema: dict[str, Any]) -> None:
        for name, inner in schema.get("items", schema).get("properties", {}).items():
            populates = POPULATES.match(inner.get("description", ""))
            if populates and TWIN.search(name):
                self.child(populates[1]).stems.add(TWIN.sub("", name))
            elif name.endswith("SecretRef") and "properties" in inner.get("items", inner):
                self.child(name.removesuffix("SecretRef"))
            else:
                self.child(name).add(inner)

    def child(self, name: str) -> "Property":
        return self.children.setdefault(name, Property())

    def count(self) -> int:
        return sum(1 + child.count() for child in self.children.values())


@dataclass
class Kind:
    wraps: str | None
    fields: Property = field(default_factory=Property)


def read(checkout: Path) -> dict[str, Kind]:
    """By `Kind.service`."""
    wrapped = {
        f"{found[1]}.{path.parent.parent.name}": found[2]
        for path in checkout.glob("apis/**/zz_*_terraformed.go")
        if (found := WRAPS.search(path.read_text()))
    }
    kinds: dict[str, Kind] = {}
    for path in sorted(checkout.glob("package/crds/*.yaml")):
        spec = yaml.load(path.read_text(), yaml.CSafeLoader)["spec"]
        name = f"{spec['names']['kind']}.{spec['group'].split('.')[0]}"
        for version in spec["versions"]:
            own = version["schema"]["openAPIV3Schema"]["properties"].get("spec", {})
            if settings := own.get("properties", {}).get("forProvider"):
                kinds.setdefault(name, Kind(wrapped.get(name))).fields.add(settings)
    return kinds
