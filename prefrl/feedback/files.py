"""Reads answers from a study, its export, or a table of any other form."""

import json
import math
import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Protocol, TypeAlias, runtime_checkable

from prefrl.base.errors import InputError
from prefrl.base.text import key_of
from prefrl.base.warnings import warn
from prefrl.data.feedback import Feedback
from prefrl.data.routes import totals_only
from prefrl.feedback.choices import CHOSEN, SKIP, Choices
from prefrl.feedback.tables import EXPECTED, RATERS, Table, is_header, read_choices
from prefrl.models.result import Result
from prefrl.sheets import read_bytes, read_sheet, source_of
from prefrl.storage.file import is_study
from prefrl.storage.journal import Journal
from prefrl.storage.reading import stored_feedback
from prefrl.storage.store import Store
from prefrl.views.question import Side

OPTIONS = "question", "rater", "outcomes"


@runtime_checkable
class DataFrame(Protocol):
    """A table in memory, such as a pandas DataFrame."""

    def to_csv(self, *, index: bool) -> str: ...


Source: TypeAlias = str | os.PathLike[str] | Result | DataFrame


def title_of(source: Source) -> str:
    """What to call it in a message: a file's path, without its options."""
    if isinstance(source, str | os.PathLike):
        return source_of(source, *OPTIONS)[0]
    return f"The {type(source).__name__}"


def read_answers(source: Source) -> list[Feedback] | Choices:
    """What it holds. A table's path may be followed by options, as in `FILE,rater=COLUMN`."""
    if isinstance(source, Result):
        if not source.answers:
            raise InputError("This result holds no answers. If a person gave them, name the study.")
        return list(source.answers)
    if isinstance(source, DataFrame):
        return _from_table(title_of(source), source.to_csv(index=False).encode(), {})
    if not isinstance(source, str | os.PathLike):
        raise InputError(
            "Answers come from a file's path, a Result or a pandas DataFrame. "
            f"Its type is {type(source).__name__}."
        )
    path, options = source_of(source, *OPTIONS)
    try:
        if is_study(path):
            return _from_study(path, options)
        if (unknown := re.search(r", ?(\w+)=", path)) and not os.path.lexists(path):
            known = ", ".join([*OPTIONS, "sheet"])
            raise InputError(f"It takes no {unknown[1]}=. The options are {known} and encoding.")
        return _from_table(path, read_bytes(path), options)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _from_study(path: str, options: Mapping[str, str]) -> list[Feedback]:
    if options:
        raise InputError(f"It is a study, and only a table takes {min(options)}=.")
    with Store(path) as store:
        journal = Journal(store)
        if journal.exists() and (result := journal.result()):
            for warning in result.findings.get("one_sided", ()):
                warn(f"{path}: {warning}")
        if found := list(stored_feedback(store)):
            return found
    raise InputError(
        "It holds no answers. A study keeps those of a person, and those that a learner of few "
        "questions has had from any oracle."
    )


def _from_table(title: str, content: bytes, options: Mapping[str, str]) -> list[Feedback] | Choices:
    sheet = read_sheet(content, is_header, EXPECTED, options.get("sheet"), options.get("encoding"))
    table = Table(sheet, options)
    del content, sheet
    if "sides" in table.keys or {"first", "first_episodes"} <= set(table.keys):
        found: list[Feedback] | Choices = list(_exported(table))
    else:
        found = read_choices(table)
    if unused := [repr(table.headings[at] or at + 1) for at in table.unused()]:
        columns = "column {} is" if len(unused) == 1 else "columns {} are"
        warn(f"{Path(title).name}: The {columns.format(', '.join(unused))} not used.")
    return found


def _exported(table: Table) -> Iterator[Feedback]:
    if unfit := table.options.keys() & {"outcomes", "question"}:
        raise InputError(f"It is an export, which takes no {min(unfit)}=.")
    said = {at: answer.name for answer, at in CHOSEN.items()}
    chosen = table.verdicts(table.find("answer"))
    raters, counts = table.raters(table.find(*RATERS, option="rater")), table.counts(chosen != SKIP)
    totalled = [at for at, key in enumerate(table.keys) if re.match("(first|second)_", key)]
    keys = [table.keys[at] for at in totalled]
    totals = table.sheet.numbers(totalled, keys).tolist()
    table.used.update(totalled, map(table.find, ("question", "first", "second")))
    sides, ids = table.text(table.find("sides")), table.text(table.find("id"))
    for row in counts.nonzero()[0]:
        try:
            record = json.loads(sides[row])
            record |= {"answer": said[chosen[row]], "rater": raters[row] or None}
            record["count"] = record.get("count", 1) * int(counts[row])
            feedback = Feedback.from_record(record, id=ids[row] or None)
            yield _corrected(feedback, dict(zip(keys, totals[row], strict=True)))
        except (ValueError, TypeError, KeyError, AttributeError):
            raise InputError(
                f"At line {table.lines[row]}: its `sides` are missing or damaged. Export the "
                "answers again, or give the study itself."
            ) from None


def _corrected(feedback: Feedback, written: Mapping[str, float]) -> Feedback:
    """Where a total has been edited, the steps no longer add up to it, so only totals are kept."""
    names, sides, edited = feedback.labels.outcomes, [], False
    for which, routes in zip(("first", "second"), feedback.sides, strict=False):
        totals = list(Side(routes, feedback.labels).totals().values())[: len(names)]
        for at, name in enumerate(names):
            value = written.get(key_of(f"{which}_{name}"), math.nan)
            if name != "episodes" and not math.isnan(value):
                edited |= not math.isclose(value, totals[at], rel_tol=1e-6, abs_tol=1e-9)
                totals[at] = value
        sides.append((totals_only(totals),))
    return feedback.about([*sides, *feedback.sides[2:]], feedback.labels) if edited else feedback
