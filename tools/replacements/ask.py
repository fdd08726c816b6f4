"""Finds the changes to one resource that its provider would carry out by replacing it."""

import random
import re
from dataclasses import dataclass, field
from itertools import permutations
from typing import Any

from fields import ABSENT, GREATER, LESSER, PENDING, SET, SPELLINGS, Field, state
from plugin import Names, Plan, Provider, Refusal

# By the letter that stands for each in the table.
CHANGES = {
    "u": (LESSER, GREATER),
    "d": (GREATER, LESSER),
    "s": (ABSENT, GREATER),
    "x": (GREATER, ABSENT),
}
CHOICES = re.compile(r"(?:Valid Values:|one of:?) \[([^\]]+)\]")
MOST_CHOICES = 16
MOST_GUESSES = 40
MOST_CRASHES = 60


@dataclass
class Answers:
    # For each change that was answered, whether it replaces the resource.
    replaces: dict[str, bool] = field(default_factory=dict)
    # It did so beside other changes, and not alone.
    is_conditional: bool = False
    default: Any = None
    # For a field with a few valid values: the moves between them that replace, if only some do.
    moves: list[tuple[str, str]] = field(default_factory=list)


def applies(letter: str, one: Field) -> bool:
    if letter in "sx":
        return not one.is_required
    return not (one.is_block and one.is_single)


def ways_to(group: list[Field]) -> set[Names]:
    return {one.path[:depth] for one in group for depth in range(1, len(one.path))}


def inseparable(one: Field) -> list[Names]:
    """The field, and what comes and goes with it."""
    required = [inner for inner in one.children if inner.is_required]
    return [one.path] + [path for inner in required for path in inseparable(inner)]


def lookup(found: Any, path: Names) -> Any:
    for name in path:
        found = found[0] if isinstance(found, list) and found else found
        found = found.get(name) if isinstance(found, dict) else None
    return found


class Interview:
    def __init__(self, provider: Provider, kind: str, root: Field, fields: list[Field]) -> None:
        self.provider, self.kind, self.root, self.fields = provider, kind, root, fields
        self.answers = {one: Answers() for one in fields}
        self.gives_up_at = provider.crashes + MOST_CRASHES
        self.everything = fields + [one for one in root.children if one not in self.answers]
        for number, one in enumerate(self.everything):
            one.number = number
        self.spare = {one: list(SPELLINGS) for one in self.everything}
        self.sets = {one.path for one in fields if one.is_block and one.nesting == SET}
        self.trouble = ""

    def run(self) -> dict[Field, Answers]:
        if not (self.plan([], (LESSER, LESSER)) or self.add_named() or self.guess_spellings()):
            return self.answers
        leaves = [one for one in self.fields if not one.is_block]
        blocks = [one for one in self.fields if one.is_block]
        depths = sorted({len(one.path) for one in blocks})
        # A block cannot come or go while something in it changes.
        groups = [leaves] + [[one for one in blocks if len(one.path) == depth] for depth in depths]
        for one in blocks:
            if one.is_single and one.is_required:
                self.answers[one].replaces = dict.fromkeys(CHANGES, False)
        for group in groups:
            for letter in CHANGES:
                self.ask([one for one in group if applies(letter, one)], letter)
        for one in leaves:
            self.settle(one)
            if one.is_fixed:
                self.answers[one] = Answers()
        for one, choices in self.choices(leaves).items():
            self.try_choices(one, choices)
        return self.answers

    def choices(self, leaves: list[Field]) -> dict[Field, list[str]]:
        """The valid values, which a provider lists when it gets another."""
        texts = {one.path: one for one in leaves if one.type == "string"}
        group = list(texts.values())
        config = state(self.root, dict.fromkeys(group, LESSER), ways_to(group))
        return {
            texts[refusal.path]: re.findall(r"[\w./-]+", listed[1])
            for refusal in self.provider.validate(self.kind, config)
            if refusal.path in texts and (listed := CHOICES.search(refusal.text))
        }

    def try_choices(self, one: Field, choices: list[str]) -> None:
        usual = one.spelling

        def replacing(moves: list[tuple[str, str]]) -> dict[tuple[str, str], bool]:
            found = {}
            for one.spelling in moves:
                if plan := self.plan([one], (LESSER, GREATER), respells=False):
                    found[one.spelling] = one.path in plan.replaces
            return found

        moves = list(permutations(choices[:MOST_CHOICES], 2))
        found = replacing([move for move in moves if choices[0] in move])
        if len(set(found.values())) > 1:
            self.answers[one].moves = [move for move, does in replacing(moves).items() if does]
        elif found and (all(found.values()) or not self.answers[one].replaces):
            self.answers[one].replaces |= dict.fromkeys("ud", all(found.values()))
        one.spelling = usual

    def add_named(self, rounds: int = 3) -> bool:
        """For a provider that asks for a field which its schema calls optional."""
        words = re.findall(r"\w+", self.trouble)
        if not rounds:
            return False
        named = [one for one in self.fields if one.path[-1] in words and not one.is_required]
        for group in [[one] for one in named] + [named] * (len(named) > 1):
            for one in group:
                one.is_required = True
            if self.plan([], (LESSER, LESSER)):
                return True
            # Another complaint is progress.
            if set(re.findall(r"\w+", self.trouble)) != set(words) and self.add_named(rounds - 1):
                return True
            for one in group:
                one.is_required = False
        return False

    def guess_spellings(self) -> bool:
        """For a provider that refuses the required values without saying which."""
        choices = self.choices([one for one in self.fields if len(one.path) == 1])
        required = {one: valid for one, valid in choices.items() if one.is_required}
        dice = random.Random(0)
        for _ in range(MOST_GUESSES if required else 0):
            for one, valid in required.items():
                one.spelling = (dice.choice(valid), dice.choice(valid))
            if self.plan([], (LESSER, LESSER), respells=False):
                for one, valid in required.items():
                    others = [other for other in valid if other != one.spelling[0]]
                    one.spelling = (one.spelling[0], (others or valid)[0])
                return True
        for one in self.everything:
            if one.is_required and one.type == "string":
                usual = one.spelling
                for one.spelling in SPELLINGS[1:]:
                    if self.plan([], (LESSER, LESSER)):
                        return True
                one.spelling = usual
        return False

    def settle(self, one: Field) -> None:
        """Asks about a field alone where the answers in company disagree, or there are none."""
        answers = self.answers[one]
        together = dict(answers.replaces)
        if not together:
            if plan := self.plan([one], (ABSENT, PENDING)):
                answers.replaces = dict.fromkeys("uds", one.path in plan.replaces)
        elif len({found for letter, found in together.items() if letter != "x"}) > 1 or (
            together.get("x") and not together.get("u")
        ):
            for letter in together:
                self.ask([one], letter)
            answers.is_conditional = not any(answers.replaces.values())

    def ask(self, group: list[Field], letter: str) -> None:
        """Changes all at once, and halves the group where the answer does not tell them apart."""
        if not group:
            return
        plan = self.plan(group, CHANGES[letter])
        unclear = [] if plan else group
        for one in group if plan else []:
            assert plan
            own = any(path in plan.replaces for path in inseparable(one))
            # Within a set, a provider names only the set.
            around = any(
                path in self.sets and path == one.path[: len(path)] and path != one.path
                for path in plan.replaces
            )
            if around and len(group) > 1:
                unclear.append(one)
                continue
            self.answers[one].replaces[letter] = own or around
            if letter == "x" and not one.is_block and (own or not one.is_computed):
                planned = lookup(plan.state, one.path)
                # A sample that stays was kept, unless it is a flag, whose default it may be.
                is_kept = planned == one.sample(GREATER) and one.type != "bool"
                self.answers[one].default = None if is_kept else planned
        if plan:
            for one in unclear:
                self.ask([one], letter)
        elif len(group) > 1:
            self.ask(group[: len(group) // 2], letter)
            self.ask(group[len(group) // 2 :], letter)

    def plan(
        self, group: list[Field], change: tuple[int, int], respells: bool = True
    ) -> Plan | None:
        ways = ways_to(group)
        while self.provider.crashes < self.gives_up_at:
            prior, config = (state(self.root, dict.fromkeys(group, side), ways) for side in change)
            if "id" in prior:
                prior["id"] = prior["id"] or "id"
            # As Terraform proposes: what the provider computes stays until it says otherwise.
            kept = {one.path[0] for one in self.root.children if one.is_computed}
            proposed = config | {name: prior[name] for name in kept if config[name] is None}
            answer = self.provider.plan(self.kind, prior, proposed, config)
            if isinstance(answer, Plan):
                return answer
            self.trouble = answer[0].text
            if not (respells and [refusal for refusal in answer if self.respell(refusal)]):
                break
        return None

    def respell(self, refusal: Refusal) -> bool:
        """Gives the field that a refusal is about another pair of values, while there is one."""
        for one in self.everything:
            texts = [text.replace("@", str(one.number)) for text in one.spelling if "f@" in text]
            is_named = one.path == refusal.path or any(text in refusal.text for text in texts)
            if is_named and not one.is_block and self.spare[one]:
                one.spelling = self.spare[one].pop(0)
                if listed := CHOICES.search(refusal.text):
                    choices = re.findall(r"[\w./-]+", listed[1])
                    one.spelling = (choices[0], choices[-1])
                    one.is_fixed = len(choices) == 1
                return True
        return False
