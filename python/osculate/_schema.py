"""What each column is read as. Numbers and dates that are held as text are parsed by the command's own reader."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any

import numpy as np

from . import _native
from ._frames import Column, Numeral, folded

# The attribute of a model that says how its rows were read, such as whether dates start with the day.
_DESCRIPTION = "training_file"
_PLAIN = re.compile(r"-?(0|[1-9]\d*)(\.\d+)?")
_DIGESTED = 200
_VALUES = ("number", "date", "duration")
_NUMERIC_SIDES = ("offset", "exposure", "weight")


def _holds_levels(column: Column) -> bool:
    return not isinstance(column[2], str)


def _may_be_codes(column: Column) -> bool:
    return all(level.isdigit() for level in column[2])


def _spelt(column: Column) -> Column:
    name, codes, levels = column[:3]
    return name, codes, [level.without_marks() if isinstance(level, Numeral) else level for level in levels]


def digest(columns: list[Column]) -> dict[str, list[str]]:
    """Enough levels of each column of strings to decide its kind: some of all, and some that are no plain numbers."""

    def telling(levels: list[str]) -> list[str]:
        odd = (level for level in levels if not _PLAIN.fullmatch(level))
        return [*levels[:: 1 + len(levels) // _DIGESTED], *islice(odd, _DIGESTED)]

    return {column[0]: telling(column[2]) for column in columns if _holds_levels(column) and not column[3]}


def _check(column: Column, role: str | None) -> Column:
    """Refuses numbers in place of times, and times in place of numbers: 20200101 is no number of days."""
    name, values, kind = column[:3]
    kinds = set() if _holds_levels(column) else {role, "number" if kind == "truth" else kind}
    # A model of an earlier release has a duration as a number.
    is_mixed = len(kinds & set(_VALUES)) == 2 and (role, kind) != ("number", "duration")
    if is_mixed and not np.isnan(values).all():
        raise ValueError(f"column '{name}': it holds a {kind}, but the model was fitted with a {role} there")
    return column


@dataclass(frozen=True)
class Schema:
    roles: Mapping[str, str] = field(default_factory=dict)
    # As JSON.
    description: str = "{}"
    # A fitted model's has a role for every column that it reads, and the names of all that it was fitted with.
    is_fitted: bool = False
    names: Sequence[str] = ()
    # A formula takes whole numbers that are held as text for levels, as R does.
    has_formula: bool = False
    # The columns that were read as numbers, and could as well be codes.
    doubtful: Sequence[str] = ()

    @classmethod
    def of_model(cls, model: _native.Model, names: Sequence[str]) -> "Schema":
        roles = {name: role for name, role in model.columns() if role != "target"}
        return cls(roles, model.attribute(_DESCRIPTION) or "{}", is_fitted=True, names=names)

    @classmethod
    def of_options(cls, options: Mapping[str, Any], roles: Mapping[str, str], has_formula: bool) -> "Schema":
        """For a fit, with the roles that its settings give some columns."""
        crossed = [name for pair in options["crosses"] for name in pair]
        categories = [*options["categorical"], *crossed, *(name for name, _ in options["references"])]
        return cls(
            {**roles, **dict.fromkeys(categories, "category"), **dict.fromkeys(options["text"], "text")},
            has_formula=has_formula,
        )

    def record_in(self, model: _native.Model) -> None:
        if self.description != Schema.description:
            model.set_attribute(_DESCRIPTION, self.description)

    def roles_of(self, names: Sequence[str]) -> list[str | None]:
        known = {folded(name): role for name, role in self.roles.items()}
        return [known.get(folded(name)) for name in names]

    def parse(self, columns: list[Column]) -> list[Column]:
        """The columns, with the text of those that have the role of a value read as such."""
        return self._read(columns, decides=False)[0]

    def decide_from(self, digests: Sequence[Mapping[str, list[str]]]) -> "Schema":
        """As `decide` would for the parts of a table that have these digests."""
        names = dict.fromkeys(name for each in digests for name in each)
        found = {name: list(dict.fromkeys(level for each in digests for level in each.get(name, []))) for name in names}
        columns = [(name, np.arange(len(own), dtype=np.uint32), own, False) for name, own in found.items()]
        try:
            return self.decide(columns)[1]
        except ValueError as error:
            # The rows of a digest are no rows of the table.
            raise ValueError(re.sub(r"^row \d+, ", "", str(error))) from None

    def decide(self, columns: list[Column]) -> tuple[list[Column], "Schema"]:
        """The same, where the cells decide for a column with no role. Later rows follow the schema that this gives."""
        read, description = self._read(columns, decides=True)
        parsed = [(old, new[2]) for old, new in zip(columns, read, strict=True) if new is not old]
        found = {old[0]: "number" if kind == "truth" else kind for old, kind in parsed}
        doubtful = [old[0] for old, _ in parsed if _may_be_codes(old)]
        return read, replace(self, roles={**self.roles, **found}, description=description, doubtful=doubtful)

    def _read(self, columns: list[Column], decides: bool) -> tuple[list[Column], str]:
        roles = self.roles_of([column[0] for column in columns])

        def is_parsed(column: Column, role: str | None) -> bool:
            if not _holds_levels(column) or role:
                return _holds_levels(column) and role in _VALUES + _NUMERIC_SIDES
            is_declared = column[3]
            return decides and bool(column[2]) and not is_declared and not (self.has_formula and _may_be_codes(column))

        held = [at for at, pair in enumerate(zip(columns, roles, strict=True)) if is_parsed(*pair)]
        columns, description = list(columns), self.description
        if held:
            try:
                found, description = _native.read_held_text(
                    [(*_spelt(columns[at]), roles[at]) for at in held], description
                )
            except ValueError as error:
                raise ValueError(f"{error}; convert the column, or fit with it in categorical_features") from None
            for at, column in zip(held, found, strict=True):
                columns[at] = column or columns[at]
        return [_check(*pair) for pair in zip(columns, roles, strict=True)], description

    def add_remarks(self, given: "Schema", report: dict[str, Any]) -> None:
        """Says what was decided, beyond the roles that were given."""
        for name, role in self.roles.items():
            if name in self.doubtful:
                advice = "if they are codes, name it in categorical_features"
                report["warnings"].append(f"column '{name}': its text was read as numbers; {advice}")
            elif name not in given.roles:
                report["notes"].append(f"column '{name}': its text was read as {role}s")
