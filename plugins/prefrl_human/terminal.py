"""Questions on standard error, and a line of standard input for each answer."""

import contextlib
import threading
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator

import numpy as np
from rich import box
from rich.console import Console, Group, RenderableType
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn
from rich.table import Table
from rich.text import Text

from prefrl import InputError, Question, Result, Session, Side
from prefrl_human import clips, words
from prefrl_human.summary import ROUTES, Summary, summarise
from prefrl_human.totals import Total, totals
from prefrl_human.words import ANSWERS

WORDS = {"tie": "t", "skip": "s", "undo": "u", "quit": "q", "all": "a"}
KEYS = "1 or 2, t (tie), s (skip), u (undo), q (quit)"
MORE_KEYS = "a shows all routes, and r NAME hands over to another rater."
LONGEST_LINE = 100  # characters of a route in a batch, beyond which its middle is left out
LEVELS, SKETCH = "▁▂▃▄▅▆▇█", 12  # a sketch of 12 levels leaves half of 80 columns room for figures
PATIENCE = 0.4  # seconds of waiting before a progress bar is worth its flicker


def converse(study: Session) -> None:
    """Ask until the study ends or the person quits. Then offer the duel, if there is a baseline."""
    console = Console(stderr=True, markup=False, highlight=False, emoji=False)
    if not _ask_all(console, study) or study.baseline is None:
        return
    console.print(words.DUEL_OFFER, soft_wrap=True)
    if _read_line(console, "d (begin the blind test), q (quit)").lower() == "d":
        with study.duel() as duel:
            duel.rater = study.rater
            _ask_all(console, duel)
            console.print("{}. {}".format(*words.verdict(duel.result(), True)), soft_wrap=True)


def _ask_all(console: Console, interview: Session) -> bool:
    """False if the person quits first."""
    with _waiting(console, interview):
        question = interview.ask()
    if question:
        console.print(question.briefing, MORE_KEYS, soft_wrap=True)
        if question.warning:
            console.print(f"Warning: {question.warning}", style="yellow", soft_wrap=True)
    while question:
        console.print(_table(question, interview.result(), interview.rater))
        key = _read_key(console, interview, question)
        if key == "q":
            return False
        with _waiting(console, interview):
            if key == "u":
                console.print("Undone." if interview.undo() else "There is no answer to undo.")
            else:
                interview.tell(question, ANSWERS[key])
            question = interview.ask()
    return True


@contextlib.contextmanager
def _waiting(console: Console, interview: Session) -> Iterator[None]:
    """A bar of the learner's progress, for as long as the block lasts."""
    over = threading.Event()

    def watch() -> None:
        if not console.is_terminal or over.wait(PATIENCE):
            return
        columns = TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn()
        with Progress(*columns, console=console, transient=True, redirect_stdout=False) as bar:
            task = bar.add_task("", total=None)
            while not over.wait(0.1):
                text, share = words.doing(interview)
                bar.update(task, description=text, completed=share or 0, total=share and 1)

    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    try:
        yield
    finally:
        over.set()
        watcher.join()


def _read_line(console: Console, keys: str) -> str:
    console.print(keys, end=": ", soft_wrap=True)
    try:
        return input().strip().strip("\ufeff")
    except EOFError:
        return "q"
    except UnicodeDecodeError as error:
        raise InputError(f"The input is not text ({error}). Answer with {keys}.") from None
    finally:
        console.print()


def _read_key(console: Console, interview: Session, question: Question) -> str:
    while True:
        line = _read_line(console, KEYS)
        key, (command, _, name) = WORDS.get(line.lower(), line.lower()), line.partition(" ")
        if key in (*ANSWERS, "u", "q"):
            return key
        if command.lower() in ("r", "rater") and name:
            try:
                interview.rater = words.rater(name)
                console.print(f"{interview.rater} answers from here on.")
            except InputError as error:
                console.print(str(error))
        elif key == "a":
            console.print(str(question))
        else:
            console.print(f"{line[:40]!r} is not an answer. {MORE_KEYS}", soft_wrap=True)


def _table(question: Question, result: Result, rater: str | None) -> Group:
    table, sides = Table(box=box.ROUNDED, expand=True), (question.first, question.second)
    for number, side in enumerate(sides, 1):
        heading = ", ".join(filter(None, (f"Option {number}", words.since(side, result))))
        table.add_column(heading, ratio=1, overflow="fold")
    if question.totals():
        table.add_row(*map(_totals, sides, totals(question)), end_section=True)
    if question.first.continuous:
        table.add_row(*map(_clip, sides, clips.curves(sides)))
    else:
        summaries = summarise(question)
        for part in _parts(question):
            if any(cells := [part(summary) for summary in summaries]):
                table.add_row(*cells)
    turn = f", for {rater!r}" if rater else ""
    lines: list[RenderableType] = [Text(f"{question.title}{turn}. {question.prompt}", style="bold")]
    lines += [Text(question.caution, style="yellow")] if question.caution else []
    lines.append(table)
    lines += [Text(f"Warning: {said}", "yellow") for said in result.findings.get("one_sided", ())]
    if question.loss_bounds:
        lines.append(Text(f"The policy so far {words.loss(question.loss_bounds).lower()}.", "dim"))
    return Group(*lines)


def _parts(question: Question) -> list[Callable[[Summary], Text]]:
    """Outcomes stand in for the routes, which are there on request."""
    if question.first.labels.outcomes:
        return [_map]
    if question.first.size == question.second.size == 1:
        return [_map, _habits, _episode]
    return [_map, _endings, _habits, _routes]


def _totals(side: Side, rows: list[Total]) -> Table:
    grid = Table.grid(padding=(0, 2))
    grid.add_column(overflow="fold")
    grid.add_column(justify="right", overflow="fold")
    grid.add_column(overflow="fold")
    if side.size > 1:
        grid.title, grid.title_justify = f"The mean of {side.size:,} episodes", "left"
    for row in rows:
        gap = Text(row.gap or "same", "green" if row.better else "")
        if row.spread:
            gap.append(f"\n{row.spread}", "dim")
        value = Text(row.text, "bold" if row.gap else "")
        grid.add_row(Text(row.name), value, gap, style="" if row.gap else "dim")
    return grid


def _clip(side: Side, curves: list[clips.Curve]) -> Text:
    """Each number's mean, and a sketch of how it moves on a scale that both sides share."""
    text = Text(clips.ending(side))
    for curve in curves:
        text.append(f"\n{curve.name}", "bold")
        line = curve.lines[0]
        text.append(f", mean {curve.mean:.2f}")
        if len(curve.lines) == 1:
            means = [part.mean() for part in np.array_split(line, min(SKETCH, len(line)))]
            levels = np.interp(means, [curve.low, curve.high], [0, len(LEVELS) - 1]).round()
            text.append("\n  " + "".join(LEVELS[int(level)] for level in levels), "cyan")
            text.append(f" {line[0]:.2f} → {line[-1]:.2f}")
    return text


def _episode(summary: Summary) -> Text:
    side = summary.side
    (route,) = side.routes
    text = Text(side.state(route.states[0]))
    for action, state, repeats in side.steps(route):
        text.append(f"\n  [{action}]", style="cyan")
        text.append(f" → {state}" + (f" ({repeats} times)" if repeats > 1 else ""))
    return text.append("" if route.terminated else "\n  (out of steps)", style="dim")


def _endings(summary: Summary) -> Text:
    size = summary.side.size
    text = Text().append(f"How its {size:,} episodes end", style="bold")
    for name, count in summary.endings.items():
        text.append(f"\n{count:>4,} in {size:,}  {name}")
    return text


def _habits(summary: Summary) -> Text:
    text, alone = Text(), summary.side.size == 1
    if summary.habits:
        text.append("How often" if alone else "Times per episode", style="bold")
    for name, mean in summary.habits.items():
        text.append(f"\n{mean:>4.{0 if alone else 1}f}  {name}")
    return text


def _routes(summary: Summary) -> Text:
    """The most frequent routes, unless the habits stand in for them."""
    side, text = summary.side, Text()
    if summary.habits:
        return text
    text.append("Routes", style="bold")
    for route in side.routes[:ROUTES]:
        line, steps = side.line(route), side.steps(route)
        if len(line) > LONGEST_LINE and len(steps) > 2:
            line = f"{side.state(route.states[0])} [{steps[0][0]}] → … → {steps[-1][1]}"
        text.append(f"\n{route.count} × {line}")
    if more := len(side.routes[ROUTES:]):
        text.append(f"\nand {more:,} more", style="dim")
    return text


def _map(summary: Summary) -> Text:
    """A grid world's map, with the action taken most in each cell that was visited."""
    side, grid = summary.side, summary.side.labels.grid
    if grid is None:
        return Text()
    taken = defaultdict[int, Counter[int]](Counter)
    for route in side.routes:
        for state, action in zip(route.states, route.actions, strict=False):
            taken[state][action] += route.count
    text = Text()
    for state, cell in enumerate("".join(grid.rows)):
        if state in taken:
            arrow = grid.arrows[taken[state].most_common(1)[0][0]]
            text.append(arrow if arrow.isprintable() else "?", style="bold cyan")
        else:
            text.append(cell if cell in "SGHC" else "·")
        text.append(" " if (state + 1) % grid.width else "\n")
    text.rstrip()
    return text
