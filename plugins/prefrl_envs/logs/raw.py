"""Turns an export of raw readings into a `Dataset`, and that into a problem."""

import re
from collections.abc import Iterator

import numpy as np

from prefrl import MDP, Bools, Dataset, Floats, InputError, Ints, Labels, limits
from prefrl.sheets import codes, column_named, refuse, tidy
from prefrl_envs.files.columns import Columns
from prefrl_envs.files.naming import number
from prefrl_envs.logs import binning, rows

IDLE = "(none)"  # the action of a log that is blank unless something was done
SAMPLE = 2000  # rows that tell whether a column holds numbers
FEWEST_ENDS, FEWEST_STOPS = 3, 10
SURE = 4.5  # standard errors
MISSING = {"na", "n/a", "nan", "null", "none", "-", "?"}
SIGNS = "+-−.,($€£¥ "
NUMBER = re.compile(rf"[{re.escape(SIGNS)}]*\d[\d.,' \xa0\u202f]*([eE][+-]?\d+)?[%)$€£¥ ]*")


def read_raw(source: rows.LogSource) -> tuple[MDP, Iterator[str]]:
    """The problem that a log of observations suggests, and warnings."""
    limits.require_at_most(len(source.observations), binning.MOST_COLUMNS, "observations")
    columns = rows.open_log(source)
    headings = [
        columns.headings[columns.at[f"observation {at}"]] for at in range(len(source.observations))
    ]
    outcomes = Labels().meaning(source.outcomes).outcomes
    taken = [columns.headings[column_named(columns.headings, name, "outcome")] for name in outcomes]
    for heading in headings:
        if (
            heading in (*taken, columns.headings[columns.at["action"]])
            or headings.count(heading) > 1
        ):
            raise InputError(
                f"The column {heading!r} is named twice. An observation is known before the "
                "action, and an outcome only after it."
            )
    log, names, actions, written = _log(columns, source, headings)
    remarks = columns.remarks
    del columns  # its cells take more room than all that follows
    labels = Labels(actions=actions).meaning(written)
    return binning.binned_table(log, dict(zip(headings, names, strict=True)), labels), iter(remarks)


def _log(
    columns: Columns, source: rows.LogSource, headings: list[str]
) -> tuple[Dataset, list[list[str]], list[str], list[str]]:
    """Its states are still to be found. Also the names in each column, of actions and outcomes."""
    everything = np.ones(len(columns.lines), bool)
    if not everything.size:
        raise InputError("It has a header, but no steps.")
    if "episode" in columns.at:
        columns.require("episode", everything, "unit")
    readings, names, clock = _readings(columns, headings)
    action, actions = _actions(columns)
    reward, outcomes = columns.amounts(action >= 0)
    amounts = np.column_stack(
        [np.empty((len(action), 0)), *outcomes.values(), *([] if reward is None else [reward])]
    )
    blank = np.isnan(readings).all(axis=1) & amounts.any(axis=1)
    suspects = np.flatnonzero(blank & (columns.text("action") == ""))
    rows.refuse_totals(columns.lines[suspects], np.ones(len(suspects), bool))

    index, unit, last, ends, early = rows.arrange(columns, source, everything, clock)
    action, amounts, acts = action[index], amounts[index], action[index] >= 0
    readings = _carried_forward(readings[index], unit)
    if "terminated" not in columns.at:
        ends = _marked_ends(columns, index, np.append(np.diff(unit) != 0, True))
        if not ends.any() and (sign := _foretelling(readings, unit, early)) is not None:
            ends = early
            columns.remarks.append(
                f"The {ends.sum():,} units whose rows stop early count as ended for good, since "
                f"{headings[sign]!r} foretells that. To be sure, give terminated=COLUMN."
            )
    why = "the unit is terminated, but it goes on. Give each life of a unit a name of its own."
    refuse(ends & ~last & np.roll(acts, -1), columns.lines[index], lambda _: why)
    closing = np.flatnonzero(ends & ~acts & ~np.roll(last, 1))  # a row that only tells of the end
    ends[closing - 1], amounts[closing - 1] = True, amounts[closing - 1] + amounts[closing]

    # The last row of an episode that was cut off only tells where the step before it led.
    steps = np.flatnonzero(acts & (ends | ~last))
    if not steps.size:
        raise InputError("No row has both an action and a next row of the same unit.")
    finals = (np.diff(steps, append=-1) != 1) | last[steps]
    log = Dataset(
        np.append(0, np.flatnonzero(finals) + 1),
        np.zeros_like(steps),
        action[steps],
        np.zeros_like(steps),
        ends[steps[finals]],
        None if reward is None else amounts[steps, -1],
        amounts[steps, : len(outcomes)] if outcomes else None,
        units=unit[steps[finals]],
        readings=readings[steps],
        final_readings=readings[(steps + ~last[steps])[finals]],
    )
    return log, names, actions, list(outcomes)


def _readings(
    columns: Columns, headings: list[str]
) -> tuple[Floats, list[list[str]], Floats | None]:
    """(rows, d) with NaN where one is missing, each column's names if it has any, and any steps.

    Among numbers, a cell without a digit is a sensor's way of saying that it has no reading.
    """
    meanings, numeric = [f"observation {at}" for at in range(len(headings))], []
    for meaning, heading in zip(meanings, headings, strict=True):
        cells = columns.text(meaning)
        if not (filled := np.flatnonzero(cells != "")).size:
            raise InputError(f"The column {heading!r} is empty.")
        sample = cells[filled[:: len(filled) // SAMPLE + 1]].tolist()
        sample = [cell for cell in sample if cell.lower() not in MISSING]
        # Many different cells that only begin as numbers are numbers with units, and are refused.
        test = NUMBER.match if len(set(sample)) > binning.MOST_NAMES else NUMBER.fullmatch
        if 2 * sum(bool(test(cell)) for cell in sample) <= len(sample):
            continue
        numeric.append(meaning)
        words = np.flatnonzero((cells >= ":") | (cells == "-"))  # letters sort after digits
        words = words[~np.strings.isdigit(np.strings.lstrip(cells[words], SIGNS).astype("U1"))]
        if odd := [row for row in words.tolist() if cells[row].lower() not in MISSING]:
            rows.refuse_totals(columns.lines[odd], rows.named_totals(cells[odd]))
            columns.remarks.append(
                f"At line {columns.lines[odd[0]]}: the {heading} {cells[odd[0]][:60]!r} is no "
                f"number. All {len(odd):,} such cells count as missing."
            )
        cells[words] = ""
    numbers = columns.numbers("reward", "step", *numeric)
    readings, names = np.empty((len(columns.lines), len(headings))), [list[str]() for _ in headings]
    for at, meaning in enumerate(meanings):
        if meaning in numbers:
            readings[:, at] = numbers[meaning]
        else:
            rows.merge_twins(columns, meaning)
            written, (indices,) = codes([columns.text(meaning)])
            names[at] = sorted({tidy(name) for name in written if name.lower() not in ("", "nan")})
            places = {name: place for place, name in enumerate(names[at])}
            readings[:, at] = np.array([places.get(tidy(name), np.nan) for name in written])[
                indices
            ]
    return readings, names, numbers.get("step")


def _actions(columns: Columns) -> tuple[Ints, list[str]]:
    """Each row's action, or -1, and their names. Many different numbers are cut into levels."""
    rows.merge_twins(columns, "action")
    cells, at = columns.text("action"), columns.at["action"]
    written, (indices,) = codes([cells])
    if not written[np.bincount(indices).argmax()] and len(written) > 1:
        columns.remarks.append(f"Most rows have no action, so they count as the action {IDLE!r}.")
        cells[cells == ""] = IDLE
    action, acts = np.full(len(cells), -1), cells != ""
    if len(written) > binning.MOST_ACTIONS and all(NUMBER.fullmatch(w) for w in written if w):
        values = np.nan_to_num(columns.sheet.numbers([at], ["action"], [IDLE]))
        action[acts], levels = binning.levels(values[acts])
        names = [np.format_float_positional(level, trim="-") for level in levels[:, 0]]
        columns.remarks.append(f"Each action counts as the nearest of {', '.join(names)}.")
        return action, names
    naming, (indices,) = number([cells[acts]], slack=0)
    used, action[acts] = np.unique(indices, return_inverse=True)
    if (lone := np.isin(action, np.flatnonzero(np.bincount(action[acts]) == 1))).any():
        row = lone.argmax()
        columns.remarks.append(
            f"At line {columns.lines[row]}: the action {cells[row][:60]!r} occurs only once. Is "
            "it a typo?"
        )
    limits.require_at_most(len(used), binning.MOST_NAMED_ACTIONS, "different actions")
    return action, [naming.name(index) for index in used.tolist()]


def _marked_ends(columns: Columns, index: Ints, last: Bools) -> Bools:
    """Units end where a column changes that is the same in every row but their last ones."""
    if last.all():  # each row is a case of its own
        return last.copy()
    for at in sorted(set(range(len(columns.headings))) - set(columns.at.values())):
        cells, heading = columns.sheet.cells[:, at], columns.headings[at]
        usual = cells[index[last.argmin()]]
        if (cells[index[~last][:SAMPLE]] == usual).all():
            ends = (cells != usual)[index]
            if ends.sum() >= FEWEST_ENDS and not ends[~last].any():
                columns.remarks.append(
                    f"{ends.sum():,} units count as ended for good, since {heading!r} is other "
                    f"than {usual!r} only in their last rows. To be sure, give terminated=COLUMN."
                )
                return np.asarray(ends)
    return np.zeros_like(last)


def _foretelling(readings: Floats, unit: Ints, early: Bools) -> int | None:
    """The column that tells units that stop `early` from others watched as long, if one does.

    This is the score test of Cox's model. The end of watching a unit depends on no reading.
    """
    if early.sum() < FEWEST_STOPS:
        return None
    ages, scores = np.arange(len(unit)) - np.searchsorted(unit, unit), []
    for column in readings.T:
        values = np.nan_to_num(column - np.nanmean(column))
        apart = values - (np.bincount(ages, values) / np.bincount(ages))[ages]
        variance = (np.bincount(ages, apart**2) / np.bincount(ages))[ages[early]].sum()
        scores.append(abs(apart[early].sum()) / np.sqrt(variance + 1e-12))
    return int(np.argmax(scores)) if max(scores) > SURE else None


def _carried_forward(readings: Floats, unit: Ints) -> Floats:
    """A missing reading is the unit's last known one, if it has had any."""
    first = np.diff(unit, prepend=-1) != 0
    for column in readings.T:
        known = np.where(first | ~np.isnan(column), np.arange(len(column)), 0)
        column[:] = column[np.maximum.accumulate(known)]
    return readings
