"""A policy in the problem's own names: a table, or arrows on a map."""

import itertools
from collections import Counter
from collections.abc import Iterator

import numpy as np

from prefrl.base.arrays import Ints
from prefrl.base.text import listing
from prefrl.data.labels import Grid
from prefrl.models.decisions import Decision
from prefrl.models.result import Result
from prefrl.views.blocks import Block, Table

MAX_ROWS = 40
MAX_MAPS = 24
LINE_WIDTH = 78


def policy_view(result: Result) -> Iterator[Block]:
    """The decisions that can occur and have a choice. Steps that agree are shown as one."""
    policy = result.policy
    if policy.network is not None:
        return
    if not policy.decisions.any():
        yield "No state has a choice of action."
        return
    if policy.labels.bins is not None:
        counts = Counter(map(policy.labels.action, policy.table[policy.decisions].tolist()))
        each = listing(f"{action} in {count:,}" for action, count in counts.most_common())
        yield f"Over bins of readings: {each}. With --out, `prefrl report` makes rules of that."
        return
    if (grid := policy.labels.grid) is not None:
        yield from _maps(grid, np.where(policy.decisions, policy.table, -1), bool(result.discount))
    if grid is None or result.confidence is not None:
        rows = [_row(result, row) for row in itertools.islice(result.decisions(), MAX_ROWS + 1)]
        yield Table(list(rows[0]), [list(row.values()) for row in rows[:MAX_ROWS]])
        if len(rows) > MAX_ROWS:
            yield "... and more. For all of it use --json, or --out and then `prefrl export`."


def _row(result: Result, decision: Decision) -> dict[str, str]:
    labels = result.policy.labels
    row = {
        "state": labels.state(decision.state),
        "steps": "all" if result.discount else decision.span("-"),
        "action": labels.action(decision.action),
    }
    if decision.status is not None:
        row["status"] = decision.status.name.lower()
    if decision.confidence is not None:
        row["how sure"] = f"{min(decision.confidence, 0.99):.0%}"  # an estimate is never certain
    return row


def _span(steps: list[int], continuing: bool) -> str:
    if continuing:
        return "all"
    return str(steps[0]) if len(steps) == 1 else f"{steps[0]}-{steps[-1]}"


def _maps(grid: Grid, actions: Ints, continuing: bool) -> Iterator[str]:
    maps: list[tuple[list[int], Ints]] = []
    for step, row in enumerate(actions):
        if maps and not ((row >= 0) & (maps[-1][1] >= 0) & (row != maps[-1][1])).any():
            maps[-1] = [*maps[-1][0], step], np.maximum(row, maps[-1][1])
        else:
            maps.append(([step], row))
    floor = [cell if cell in "GHC" else "·" for cell in "".join(grid.rows)]
    width = max(2 * grid.width, 12) + 2
    blocks = []
    for steps, row in maps[:MAX_MAPS]:
        cells = [floor[s] if a < 0 else grid.arrows[a] for s, a in enumerate(row.tolist())]
        lines = [" ".join(cells[at : at + grid.width]) for at in range(0, len(cells), grid.width)]
        title = f"step{'s' * (continuing or len(steps) > 1)} {_span(steps, continuing)}"
        blocks.append([line.ljust(width) for line in (title, *lines)])
    abreast = max(1, LINE_WIDTH // width)
    for at in range(0, len(blocks), abreast):
        yield "\n".join("".join(parts) for parts in zip(*blocks[at : at + abreast], strict=True))
    yield "G goal, H or C hazard, · cannot be reached at these steps"
    if len(maps) > MAX_MAPS:
        yield "... and later steps. For all of it use --json, or --out and then `prefrl export`."
