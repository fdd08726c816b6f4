"""Prints one cloud's table of replacements. docs/replacements.md has the steps and the format."""

import argparse
import json
import re
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import clouds
import crds
from ask import Answers, Interview
from fields import SET, Field, state
from plugin import Provider


def entries(one: Field, answers: Answers) -> Iterator[str]:
    found = answers.replaces
    letters = "".join(letter for letter in "udsx" if found.get(letter))
    if answers.moves:
        yield f"{one.name}:v={','.join('+'.join(move) for move in answers.moves)}"
        return
    if not found:
        yield f"{one.name}:!"
        return
    # Either way is enough to go by where the other was refused, or where the samples have no order.
    has_order = one.is_block or one.type in ("bool", "number") or one.path[-1].endswith("version")
    if set("ud") & set(letters) and not (has_order and {"u", "d"} <= found.keys()):
        letters = "ud" + letters.lstrip("ud")
    # The region's default is the provider's own setting.
    has_default = not one.is_block and "ud" in letters and one.path != ("region",)
    default = default_of(answers) if has_default else ""
    if default and "x" not in letters:
        # The sample that was dropped may have been the default.
        letters += "x"
    letters = "?" if answers.is_conditional else letters.replace("ud", "c")
    if not letters:
        return
    marks = "#" if one.is_block else ""
    marks += "~" if one.nesting == SET else ""
    yield f"{one.name}:{letters}{marks}{default}"
    parent, _, own = (one.name or "").rpartition(".")
    for stem in sorted(one.stems - {own}):
        yield f"{parent}.{stem}>{one.name}".lstrip(".")


def default_of(answers: Answers) -> str:
    if not answers.default or not isinstance(answers.default, (bool, int, float, str)):
        return ""
    text = json.dumps(answers.default).strip('"')
    return f"={text}" if re.fullmatch(r"[\w./-]+", text) else ""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cloud", choices=["aws", "gcp", "azure"])
    parser.add_argument("checkout", type=Path, help="of the upjet provider")
    parser.add_argument("binary", type=Path, help="of the Terraform provider")
    parser.add_argument("--versions", required=True, help="of both, for the table's first line")
    arguments = parser.parse_args()

    kinds = crds.read(arguments.checkout)
    if not kinds:
        parser.error(f"{arguments.checkout} has no managed resources in package/crds")
    address = clouds.serve()
    provider = Provider(arguments.binary, clouds.environment(address))
    counts = Counter[str]()
    lines = []
    try:
        own = Field((), source=provider.schemas.provider.block)
        required = state(own, {}, {("features",)})
        provider.configure(required | clouds.settings(arguments.cloud, address))
        for name, kind in sorted(kinds.items()):
            counts.update(kinds=1, fields=kind.fields.count())
            if not kind.wraps or kind.wraps not in provider.schemas.resources:
                print(f"{name}: the provider has no {kind.wraps}", file=sys.stderr)
                continue
            root = Field((), source=provider.schemas.resources[kind.wraps].block)
            interview = Interview(provider, kind.wraps, root, list(root.join(kind.fields)))
            answers = interview.run()
            answered = sum(bool(found.replaces) for found in answers.values())
            if answers and not answered:
                print(f"{name}: no answer: {interview.trouble!r:.300}", file=sys.stderr)
                continue
            counts.update(kinds_answered=1, fields_answered=answered)
            facts = [entry for one, found in answers.items() for entry in entries(one, found)]
            lines.append(" ".join([name, kind.wraps, *sorted(facts)]))
    finally:
        provider.stop()
    print(f"# {arguments.versions}")
    print(
        f"# Answered: {counts['kinds_answered']} of {counts['kinds']} kinds, "
        f"{counts['fields_answered']} of {counts['fields']} fields"
    )
    print("\n".join(lines))


if __name__ == "__main__":
    main()
