"""The forms of a table of answers: items, totals side by side, or a row for each option."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import attrs
import numpy as np
from numpy.typing import NDArray

import prefrl.limits as limits
from prefrl.base.arrays import Bools, Floats, Ints
from prefrl.base.errors import InputError
from prefrl.base.text import UNIT, key_of, loosely, tidy
from prefrl.base.warnings import warn
from prefrl.feedback.choices import SKIP, TIE, Choices
from prefrl.sheets import Sheet, codes, column_named, refuse

EXPECTED = (
    "a study, or a table with the columns left, right and winner; or winner and loser; or answer, "
    "and first_X and second_X for each outcome X; or choice, and X1 and X2"
)
VERDICTS = "answer", "choice", "winner", "chosen"
RATERS = "rater", "worker", "judge", "annotator", "respondent"
PAIRS = ("left", "right"), ("model_a", "model_b"), ("item_a", "item_b")
RANKED = ("winner", "loser"), ("chosen", "rejected")
WORDS = {"first": 0, "second": 1, "left": 0, "right": 1, "skip": SKIP, "": SKIP}
WORDS |= {"tie": TIE, "draw": TIE, "tie_(bothbad)": TIE}
LETTERS = {"t": TIE, "s": SKIP, "a": 0, "b": 1, "c": 2, "d": 3} | {str(n + 1): n for n in range(9)}
SIDED = re.compile(r"(?P<side>first|second|left|right)[\s_-]+(?P<name>.+)", re.IGNORECASE)
NUMBERED = re.compile(rf"(?P<name>.+?)[\s_.-]*(?P<side>[1-9]|(?<=[\s_.])[a-dA-D])({UNIT.pattern})?")
NUMBERING = re.compile(r"|(.*_)?id|index|row|no|alt(ernative)?(id)?|option|unnamed:?_?\d*")
GROUPING = re.compile(r".*(id|obs|question|task|set|situation|case).*")
MOST_OPTIONS = 100


def is_header(row: list[str]) -> bool:
    """It heads a table of one of the forms."""
    keys = set(map(key_of, row))
    return any(keys >= set(pair) for pair in RANKED) or (len(keys) > 2 and bool(keys & {*VERDICTS}))


class Table:
    """Columns by their headings. It keeps track of those that are used."""

    def __init__(self, whole: Sheet, options: Mapping[str, str]) -> None:
        self.headings: list[str] = whole.cells[0].tolist()
        self.keys = [key_of(heading) for heading in self.headings]
        for key in self.keys:
            if key and self.keys.count(key) > 1:
                raise InputError(f"At line {whole.lines[0]}: two columns are headed {key}.")
        body = (whole.cells != whole.cells[0]).any(axis=1)  # joined files repeat the header
        rows = slice(1, None) if body[1:].all() else body  # a slice spares a copy
        self.sheet = attrs.evolve(whole, cells=whole.cells[rows], lines=whole.lines[rows])
        self.lines, self.options = self.sheet.lines, options
        self.used: set[int | None] = set()
        if not len(self.lines):
            raise InputError("It has a header, and no answers.")

    def find(self, *keys: str, option: str = "") -> int | None:
        """The column that an `option` names, or else the first of these that the table has."""
        if option in self.options:
            return column_named(self.headings, self.options[option].strip("\"' "), option)
        return next((self.keys.index(key) for key in keys if key in self.keys), None)

    def text(self, at: int | None) -> NDArray[Any]:
        """A column's cells, which are empty if there is no such column."""
        if at is None:
            return np.full(len(self.lines), "", self.sheet.cells.dtype)
        self.used.add(at)
        self.sheet.refuse_errors([at])
        return self.sheet.cells[:, at]

    def numbers(self, columns: Sequence[int], names: Sequence[str], needed: Bools) -> Floats:
        """(rows, len(columns)). Only a row that is not `needed` may have an empty cell."""
        self.used.update(columns)
        values = self.sheet.numbers(columns, names)
        empty, headings = np.isnan(values), [self.headings[at] for at in columns]
        faults = empty.any(axis=1) & needed
        refuse(faults, self.lines, lambda row: f"{headings[empty[row].argmax()]} is empty.")
        return np.nan_to_num(values, copy=False)

    def counts(self, needed: Bools) -> Ints:
        """How often the answer of each row was given."""
        if (at := self.find("count", "freq", "frequency")) is None:
            return np.ones(len(self.lines), np.int64)
        counts = self.numbers([at], ["count"], needed)[:, 0]
        wrong = (counts < 0) | (counts % 1 != 0) | (counts > 1e12)
        refuse(wrong, self.lines, lambda row: f"the count {counts[row]:g} is no number of answers.")
        return counts.astype(np.int64)

    def raters(self, at: int | None) -> NDArray[Any]:
        """Each row's rater, in one spelling. An export shields a name such as -x from formulas."""
        written, (indices,) = codes([self.text(at)])
        spellings: dict[str, str] = {}
        names = [one_name(re.sub(r"^'(?=[-+=@])", "", name), spellings) for name in written]
        return np.array(names, self.sheet.cells.dtype)[indices]

    def verdicts(self, at: int | None, size: int = 2) -> Ints:
        """Which of so many options each row chose, or TIE or SKIP."""
        written, (indices,) = codes([self.text(at)])
        keys = (re.sub(r"^(choice|option|alt)_?(?=.)|[.,]0+$", "", key_of(t)) for t in written)
        chosen = np.array([(WORDS | LETTERS).get(key, size) for key in keys])[indices]
        why = f"is none of first, second, tie and skip, or 1 to {size}, t and s."
        refuse(chosen >= size, self.lines, lambda r: f"the answer {written[indices[r]]!r} {why}")
        return chosen

    def is_numeric(self, at: int) -> bool:
        """Most of its first few entries begin as a number or a formula's error does."""
        cells = list(filter(None, self.sheet.cells[:200, at].tolist()))
        return 2 * sum(bool(re.match(r"\W*\d|#", cell)) for cell in cells) >= max(len(cells), 1)

    def wanted(self) -> list[str]:
        """The names in the option `outcomes`, without any signs."""
        listed = self.options.get("outcomes", "").strip().removeprefix("[").removesuffix("]")
        names = (re.sub(r":[+-]$", "", name.strip()).strip("\"'") for name in listed.split(","))
        return list(dict.fromkeys(filter(None, names)))

    def unused(self) -> list[int]:
        """The other columns that hold anything."""
        rest = (at for at in range(len(self.keys)) if at not in self.used)
        return [at for at in rest if (self.sheet.cells[:, at] != "").any()]


def one_name(written: str, spellings: dict[str, str]) -> str:
    """The first of the `spellings` of a rater or an item, which it joins if it is new."""
    name = spellings.setdefault(_folded(written), tidy(written))
    if name != tidy(written):
        warn(f"{written!r} is taken for {name!r}. If they are two, rename one.")
    return name


def _folded(name: str) -> str:
    return loosely(tidy(name)).removesuffix(".")


def read_choices(table: Table) -> Choices:
    """The answers in a table of any form but an export's."""
    pairs = [pair for pair in (*PAIRS, *RANKED) if set(pair) <= set(table.keys)]
    verdict, rater = table.find(*VERDICTS), table.find(*RATERS, option="rater")
    winner = table.find("winner", "chosen")
    if pairs and winner is not None and not table.options.keys() & {"outcomes", "question"}:
        return _items(table, pairs[0], winner, table.raters(rater))
    twins = _twins(table)
    person = table.find("id") if rater is None else rater  # as files of choice studies have it
    if "question" in table.options or not (twins or table.find("choice", "chosen") is None):
        found = _option_rows(table, table.raters(person))
    elif twins:
        found = _side_by_side(table, twins, verdict, table.raters(person))
    else:
        raise InputError(f"Expected {EXPECTED}. It has {', '.join(table.headings[:30])}.")
    if rater is None and len(set(found.raters.tolist())) == len(found.raters):
        return attrs.evolve(found, raters=np.full(len(found.raters), ""))  # it numbers questions
    return found


def _items(table: Table, pair: tuple[str, str], verdict: int, raters: NDArray[Any]) -> Choices:
    written, (*sides, said) = codes([table.text(at) for at in (*map(table.find, pair), verdict)])
    keys, (numbers,) = codes([np.array(list(map(_folded, written)), object)])
    spellings, lines = dict[str, str](), table.lines
    names = dict.fromkeys(one_name(name, spellings) for name in written[: np.max(sides) + 1])
    options = numbers[np.array(sides)]
    refuse(
        (np.array(keys, object) == "")[options].any(axis=0), lines, lambda _: "one side is empty."
    )
    twins = (options[0] == options[1]) & (sides[0] != sides[1])
    refuse(twins, lines, lambda _: "the two sides are spellings of one name. Rename one.")

    words = {} if pair in RANKED else WORDS | {pair[0]: 0, pair[1]: 1}
    chosen = np.array([words.get(key_of(text), 2) for text in written])[said]
    named = options == numbers[said]
    clash = (named[0] != named[1]) & (chosen < 2) & (chosen != named.argmax(axis=0))
    refuse(clash, lines, lambda row: f"{written[said[row]]!r} is both an item and a verdict.")
    chosen = np.where(named.any(axis=0), named.argmax(axis=0), chosen)
    why = f"is not {pair[0]}, {pair[1]}, tie, or the name of one of the two."
    refuse(chosen == 2, lines, lambda row: f"the winner {written[said[row]]!r} {why}")
    counts, sizes = table.counts(chosen != SKIP), np.full(len(lines), 2)
    return Choices(tuple(names), options, sizes, chosen, counts, raters, pair not in RANKED)


def _twins(table: Table) -> dict[str, list[int]]:
    """Each outcome that has a column for every option, such as first_X or X1, and those columns."""
    found: dict[str, dict[int, tuple[int, str]]] = {}
    for at, heading in enumerate(table.headings):
        if match := SIDED.fullmatch(heading) or NUMBERED.fullmatch(heading):
            name = match["name"] + (match[3] or "" if match.re is NUMBERED else "")
            side = (WORDS | LETTERS)[match["side"].lower()]
            if (
                found.setdefault(key_of(UNIT.sub("", name)), {}).setdefault(side, (at, name))[0]
                != at
            ):
                raise InputError(f"Two columns could hold option {side + 1}'s {name}. Rename one.")
    outcomes = {sides[min(sides)][1]: sides for sides in found.values()}
    if outcomes and table.wanted() and "question" not in table.options:
        names = list(outcomes)
        picked = [names[column_named(names, name, "outcome")] for name in table.wanted()]
    else:  # words, as under first_name, are no outcome, and nor is a lone heading such as co2
        firsts = {name: sides[min(sides)][0] for name, sides in outcomes.items()}
        picked = [
            name
            for name, at in firsts.items()
            if table.is_numeric(at) and (len(outcomes[name]) > 1 or SIDED.match(table.headings[at]))
        ]
        picked = [name for name in picked if SIDED.match(table.headings[firsts[name]])] or picked
    size = max([2, *(max(outcomes[name]) + 1 for name in picked)])
    for name in picked if "question" not in table.options else ():
        headings = [table.headings[at] for at, _ in outcomes[name].values()]
        if lacking := set(range(size)) - outcomes[name].keys():
            side = min(lacking)
            sided = SIDED.match(headings[0]) and side < 2
            other = f"{('first', 'second')[side]}_{name}" if sided else f"{name}{side + 1}"
            raise InputError(f"It has the column {headings[0]!r}, and no column {other}.")
        if len({key_of(written) for _, written in outcomes[name].values()}) > 1:
            raise InputError(f"The columns {' and '.join(map(repr, headings))} differ in unit.")
    return {name: [at for _, (at, _) in sorted(outcomes[name].items())] for name in picked}


def _side_by_side(
    table: Table, twins: dict[str, list[int]], verdict: int | None, raters: NDArray[Any]
) -> Choices:
    columns = np.array(list(twins.values())).T  # (J, K)
    chosen = table.verdicts(verdict, size := len(columns))
    values = table.numbers(columns.ravel().tolist(), [*twins] * size, chosen != SKIP)
    options, sizes = values.reshape(-1, *columns.shape).swapaxes(0, 1), np.full(len(chosen), size)
    return Choices(tuple(twins), options, sizes, chosen, table.counts(chosen != SKIP), raters)


def _option_rows(table: Table, raters: NDArray[Any]) -> Choices:
    written, (said,) = codes([table.text(table.find("choice", *VERDICTS))])
    truths = {"1": 1, "true": 1, "yes": 1, "0": 0, "false": 0, "no": 0, "": 0}
    picks = np.array([truths.get(re.sub(r"[.,]0+$", "", t.lower()), -1) for t in written])[said]
    why = (
        "is not 1 or 0, as it is with a row for each option. Otherwise give the columns X1 and X2."
    )
    refuse(picks < 0, table.lines, lambda row: f"the choice {written[said[row]]!r} {why}")
    question = _questions(table, raters, picks)
    order, sizes = np.argsort(question, kind="stable"), np.bincount(question)
    limits.require_at_most(sizes.max(), MOST_OPTIONS, "options of one question")
    places = np.arange(sizes.max())[:, None]
    rows = order[np.cumsum(sizes) - sizes + places * (places < sizes)]  # (J, N)
    chosen = np.where(picks[rows].any(axis=0), picks[rows].argmax(axis=0), SKIP)
    counts = table.counts(picks > 0)[rows[np.maximum(chosen, 0), np.arange(len(sizes))]]

    columns = [column_named(table.headings, name, "outcome") for name in table.wanted()] or [
        at
        for at in table.unused()
        if table.is_numeric(at) and not NUMBERING.fullmatch(table.keys[at])
        if (table.sheet.cells[rows[0], at][question] != table.sheet.cells[:, at]).any()
    ]
    if not columns:
        raise InputError("No column of numbers differs between the options of a question.")
    names = tuple(table.headings[at] for at in columns)
    limits.require_memory(24 * rows.size * len(names), "Its options")
    options = table.numbers(columns, names, chosen[question] != SKIP)[rows]
    return Choices(names, options, sizes, chosen, counts, raters[rows[0]])


def _questions(table: Table, raters: NDArray[Any], picks: Ints) -> Ints:
    """Each row's question, by the column that is named, or else the first that can number them."""
    named, (_, (who,)) = table.find(option="question"), codes([raters])
    likely = [at for at, key in enumerate(table.keys) if GROUPING.fullmatch(key)]
    for at in likely if named is None else [named]:
        _, (number,) = codes([table.sheet.cells[:, at]])
        question = np.unique(who * len(who) + number, return_inverse=True)[1]
        several, alone = np.bincount(question, picks) > 1, np.bincount(question) < 2
        if named is not None or not (several | alone).any():
            refuse(table.text(at) == "", table.lines, lambda _: "the question is missing.")
            refuse(several[question], table.lines, lambda _: "this question has several choices.")
            refuse(alone[question], table.lines, lambda _: "this question has only one option.")
            return question
    raise InputError(
        "If it has a row for each option, name the column that numbers the questions, as in "
        f"'FILE,question=COLUMN'. It has {', '.join(table.headings[:30])}."
    )
