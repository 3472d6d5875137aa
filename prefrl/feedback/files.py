"""Reads answers from a study, its export, or a table of totals or of items."""

import json
import math
import os
import re
from collections.abc import Mapping
from typing import Any, Protocol, TypeAlias, runtime_checkable

import attrs
import numpy as np
from numpy.typing import NDArray

from prefrl.base.arrays import Bools, Floats, Ints
from prefrl.base.errors import InputError
from prefrl.base.warnings import warn
from prefrl.data.feedback import Feedback
from prefrl.data.routes import totals_only
from prefrl.data.trajectories import Answer
from prefrl.feedback.choices import Choices
from prefrl.models.result import Result
from prefrl.sheets import Sheet, read_bytes, read_sheet, refuse, source_of
from prefrl.storage.file import is_study
from prefrl.storage.journal import Journal
from prefrl.storage.reading import stored_answers
from prefrl.storage.store import Store
from prefrl.views.question import Side

PAIRS = ("left", "right"), ("model_a", "model_b")
EXPECTED = (
    "a study, or a table with the columns left, right and winner, or with answer, and first_X and "
    "second_X for each outcome X"
)
VERDICTS = {
    **dict.fromkeys(["first", "1"], Answer.FIRST),
    **dict.fromkeys(["second", "2"], Answer.SECOND),
    **dict.fromkeys(["tie", "t", "draw"], Answer.TIE),
    **dict.fromkeys(["skip", "s", ""], Answer.SKIP),
}


@runtime_checkable
class DataFrame(Protocol):
    """A table in memory, such as a pandas DataFrame."""

    def to_csv(self, *, index: bool) -> str: ...


Source: TypeAlias = str | os.PathLike[str] | Result | DataFrame


def key_of(heading: str) -> str:
    """A name without its letter case and the marks between its words."""
    return re.sub(r"[\s_-]+", "_", heading.strip().casefold())


def title_of(source: Source) -> str:
    """What to call it in a message."""
    named = isinstance(source, str | os.PathLike)
    return str(source) if named else f"The {type(source).__name__}"


def read_answers(source: Source) -> list[Feedback] | Choices:
    """What it holds. A table's path may be followed by `,sheet=NAME` or `,encoding=NAME`."""
    if isinstance(source, Result):
        if not source.answers:
            raise InputError("This result holds no answers. If a person gave them, name the study.")
        return list(source.answers)
    if isinstance(source, DataFrame):
        return _from_sheet(read_sheet(source.to_csv(index=False).encode(), _is_header, EXPECTED))
    if not isinstance(source, str | os.PathLike):
        raise InputError(
            "Answers come from a file's path, a Result or a pandas DataFrame. "
            f"Its type is {type(source).__name__}."
        )
    path, options = source_of(source)
    if is_study(path):
        with Store(path) as store:
            journal = Journal(store)
            if journal.exists() and (result := journal.result()):
                for warning in result.findings.get("one_sided", ()):
                    warn(f"{path}: {warning}")
            if found := list(stored_answers(store)):
                return found
        raise InputError(
            f"{path!r} holds no answers. A study keeps those of a person, and those that a "
            "learner of few questions has had from any oracle."
        )
    try:
        content = read_bytes(path)
        if content.lstrip().startswith(b'{"'):
            return _from_json_lines(content)
        return _from_sheet(read_sheet(content, _is_header, EXPECTED, **options))
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _is_header(row: list[str]) -> bool:
    keys = set(map(key_of, row))
    items = "winner" in keys and any(keys >= set(pair) for pair in PAIRS)
    return items or ("answer" in keys and any(key.startswith("first") for key in keys))


def _exported(
    line: int, row: Mapping[str, Any], answer: Answer, totals: Mapping[str, Any]
) -> Feedback:
    """A row of an export. `totals` has the numbers in its columns first_X and second_X."""
    try:
        said = {"answer": answer.name, "rater": row.get("rater") or None}
        record = json.loads(row["sides"]) | said
        return _corrected(Feedback.from_record(record, id=row.get("id") or None), totals)
    except (ValueError, TypeError, KeyError, AttributeError):
        raise InputError(
            f"At line {line}: its `sides` are missing or damaged. Export the answers again, or "
            "give the study itself."
        ) from None


def _corrected(feedback: Feedback, written: Mapping[str, Any]) -> Feedback:
    """Where a total has been edited, the steps no longer add up to it, so only totals are kept."""
    names, sides, edited = feedback.labels.outcomes, [], False
    for which, routes in zip(("first", "second"), feedback.sides, strict=False):
        totals = list(Side(routes, feedback.labels).totals().values())[: len(names)]
        for at, name in enumerate(names):
            value = written.get(key_of(f"{which}_{name}")) if name != "episodes" else None
            if value is not None and not math.isnan(value):
                edited |= not math.isclose(value, totals[at], rel_tol=1e-6, abs_tol=1e-9)
                totals[at] = value
        sides.append((totals_only(totals),))
    return feedback.about(sides, feedback.labels) if edited else feedback


def _from_json_lines(content: bytes) -> list[Feedback]:
    found = []
    for line, text in enumerate(content.splitlines(), 1):
        if text.strip():
            try:
                row = json.loads(text)
                answer = VERDICTS[row["answer"]]
            except (ValueError, TypeError, KeyError):
                raise InputError(f"At line {line}: this is not an exported answer.") from None
            found.append(_exported(line, row, answer, {key_of(key): row[key] for key in row}))
    return found


def _from_sheet(whole: Sheet) -> list[Feedback] | Choices:
    headings = whole.cells[0].tolist()
    keys = [key_of(heading) for heading in headings]
    for key in keys:
        if key and keys.count(key) > 1:
            raise InputError(f"At line {whole.lines[0]}: two columns are headed {key}.")
    sheet = attrs.evolve(whole, cells=whole.cells[1:], lines=whole.lines[1:])
    if not len(sheet.cells):
        raise InputError("It has a header, and no answers.")
    column = {key: sheet.cells[:, at] for at, key in enumerate(keys)}
    raters = column.get("rater", column.get("worker", np.full(len(sheet.cells), "")))
    for pair in (pair for pair in PAIRS if "winner" in column and column.keys() >= set(pair)):
        return _items(sheet.lines, pair, column, raters)

    answers = _verdicts(column["answer"], VERDICTS)
    why = "is none of first, second, tie and skip, or 1, 2, t and s."
    refuse(answers < 0, sheet.lines, lambda at: f"the answer {column['answer'][at]!r} {why}")
    if "sides" in column or {"first", "first_episodes"} <= column.keys():
        totalled = [at for at, key in enumerate(keys) if re.match("(first|second)_", key)]
        totals = sheet.numbers(totalled, [headings[at] for at in totalled]).tolist()
        found = []
        for at, line in enumerate(sheet.lines):
            row = {key: column[key][at] for key in column.keys() & {"sides", "id"}}
            row["rater"] = re.sub(r"^'(?=[-+=@])", "", raters[at])
            written = dict(zip((keys[k] for k in totalled), totals[at], strict=True))
            found.append(_exported(line, row, Answer(answers[at]), written))
        return found
    return Choices(*_totals(sheet, headings, keys, answers == Answer.SKIP), answers, raters)


def _verdicts(cells: NDArray[Any], meanings: dict[str, Answer]) -> Ints:
    """-1 where a cell has none of the `meanings`."""
    texts = cells.tolist()
    found = {text: meanings.get(re.sub(r"[.,]0+$", "", key_of(text)), -1) for text in set(texts)}
    return np.array([found[text] for text in texts], dtype=np.int64)


def _totals(
    sheet: Sheet, headings: list[str], keys: list[str], skipped: Bools
) -> tuple[tuple[str, ...], Floats, Floats]:
    ours, theirs = [], []
    for at, key in enumerate(keys):
        side, _, name = key.partition("_")
        if not (name and side in ("first", "second")):
            continue
        if (other := f"{'second' if side == 'first' else 'first'}_{name}") not in keys:
            # Words with no twin, as under first_name, are no outcome.
            if any(re.match(r"\W*\d", cell) for cell in sheet.cells[:, at].tolist()):
                raise InputError(f"It has the column {headings[at]!r}, and no column {other}.")
        elif side == "first":
            ours.append(at)
            theirs.append(keys.index(other))
    if not ours:
        raise InputError(f"Expected {EXPECTED}.")
    columns = [*ours, *theirs]
    values = sheet.numbers(columns, [headings[at] for at in columns])
    values[skipped] = np.nan_to_num(values[skipped])
    empty = np.isnan(values)
    refuse(empty.any(1), sheet.lines, lambda r: f"{headings[columns[empty[r].argmax()]]} is empty.")
    names = tuple(headings[at].strip()[len("first") :].lstrip(" _-") for at in ours)
    return names, values[:, : len(ours)], values[:, len(ours) :]


def _items(
    lines: Ints, pair: tuple[str, str], column: dict[str, NDArray[Any]], raters: NDArray[Any]
) -> Choices:
    numbers: dict[str, int] = {}
    first, second = (
        np.array([numbers.setdefault(name, len(numbers)) for name in column[side].tolist()])
        for side in pair
    )
    refuse((column[pair[0]] == "") | (column[pair[1]] == ""), lines, lambda _: "one side is empty.")
    meanings = {word: answer for word, answer in VERDICTS.items() if len(word) != 1}
    meanings |= {pair[0]: Answer.FIRST, pair[1]: Answer.SECOND, "tie_(bothbad)": Answer.TIE}
    winners = column["winner"]
    answers = _verdicts(winners, meanings)
    for answer, side in enumerate(pair):
        named = np.strings.lower(winners) == np.strings.lower(column[side])
        other = np.strings.lower(winners) == np.strings.lower(column[pair[1 - answer]])
        named &= ~other | (winners == column[side])
        both = named & (answers >= 0) & (answers != answer) & (first != second)
        refuse(both, lines, lambda at: f"{winners[at]!r} is both an item and a verdict.")
        answers[named] = answer
    why = f"is not {pair[0]}, {pair[1]}, tie, or the name of one of the two."
    refuse(answers < 0, lines, lambda at: f"the winner {winners[at]!r} {why}")
    return Choices(tuple(numbers), first, second, answers, raters)
