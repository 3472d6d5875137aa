"""Questions on standard error, and a line of standard input for each answer."""

import contextlib
import time
from collections import Counter, defaultdict

import numpy as np
from rich import box
from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from prefrl import Card, InputError, Question, Session, Side
from prefrl_human import clips
from prefrl_human.dialogue import ANSWERS, DUEL_OFFER, Dialogue, Key, tidy_name

WORDS = {"tie": "t", "skip": "s", "undo": "u", "quit": "q", "all": "a"}
KEYS = "1 or 2, t (tie), s (skip), u (undo), q (quit)"
DUEL_KEYS = "d (begin the blind test), q (quit)"
MORE_KEYS = "a shows all routes, and r NAME hands over to another rater."
LONGEST_LINE = 100  # characters of a route in a batch, beyond which its middle is left out
LEVELS, SKETCH = "▁▂▃▄▅▆▇█", 12  # a sketch of 12 levels leaves half of 80 columns room for figures
PATIENCE = 0.4  # seconds of waiting before a progress bar is worth its flicker


def converse(study: Session) -> None:
    """Ask until the study ends or the person quits. Then offer the duel, if there is a baseline."""
    console = Console(stderr=True, markup=False, highlight=False, emoji=False)
    with Dialogue(study) as dialogue:
        key = ""
        while key != "q":
            _press(console, dialogue, key)
            if question := dialogue.question:
                console.print(_screen(question, dialogue))
                key = _read_key(console, study, question)
            elif dialogue.offers_duel:
                console.print(DUEL_OFFER, soft_wrap=True)
                key = "d" if _read_line(console, DUEL_KEYS).lower() == "d" else "q"
            else:
                break
        if study.baseline is not None and (verdict := study.verdict()):
            console.print(f"{verdict.headline}. {verdict.grounds}", soft_wrap=True)


def _press(console: Console, dialogue: Dialogue, key: str) -> None:
    """Act on a key, with a bar of the learner's progress for as long as that takes."""
    due = time.monotonic() + PATIENCE

    def bar() -> RenderableType:
        text, done, total = dialogue.progress
        text += f", {done:,.0f} of {total:,.0f} ({done / total:.0%})" if total else ""
        waiting = Group(
            Text(f"{text}. Ctrl-C saves and stops."), ProgressBar(total or None, done, 40)
        )
        return waiting if time.monotonic() > due else Group()

    live = Live(console=console, get_renderable=bar, transient=True, redirect_stdout=False)
    with live if console.is_terminal else contextlib.nullcontext():
        dialogue.press(Key(key, dialogue.study.rater))
    if key == "u":
        console.print(Text(dialogue.refusal or dialogue.said, "yellow"), soft_wrap=True)
    elif dialogue.question and not dialogue.briefed:
        console.print(dialogue.question.briefing, MORE_KEYS, soft_wrap=True)
        if dialogue.question.warning:
            console.print(f"Warning: {dialogue.question.warning}", style="yellow", soft_wrap=True)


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


def _read_key(console: Console, session: Session, question: Question) -> str:
    while True:
        line = _read_line(console, KEYS)
        key, (command, _, name) = WORDS.get(line.lower(), line.lower()), line.partition(" ")
        if key in (*ANSWERS, "u", "q"):
            return key
        if command.lower() in ("r", "rater") and name:
            try:
                session.rater = tidy_name(name)
                console.print(f"{session.rater} answers from here on.")
            except InputError as error:
                console.print(str(error))
        elif key == "a":
            console.print(str(question))
        else:
            console.print(f"{line[:40]!r} is not an answer. {MORE_KEYS}", soft_wrap=True)


def _screen(question: Question, dialogue: Dialogue) -> Group:
    table, cards = Table(box=box.ROUNDED, expand=True), question.cards()
    for number, card in enumerate(cards, 1):
        heading = ", ".join(filter(None, (f"Option {number}", card.since)))
        table.add_column(heading, ratio=1, overflow="fold")
    if question.totals():
        table.add_row(*map(_totals, cards), end_section=True)
    sides = question.first, question.second
    if question.first.continuous:
        table.add_row(*map(_clip, sides, clips.curves(sides)))
    elif question.first.labels.grid:
        table.add_row(*map(_map, sides))
    if not (question.first.continuous or question.first.labels.outcomes):
        table.add_row(*map(_counts, cards))
    turn = f", for {dialogue.study.rater!r}" if dialogue.study.rater else ""
    lines: list[RenderableType] = [Text(f"{question.title}{turn}. {question.prompt}", style="bold")]
    lines += [Text(question.caution, style="yellow")] if question.caution else []
    lines += [table, *(Text(f"Warning: {alert}", "yellow") for alert in question.alerts)]
    if question.loss:
        lines.append(Text(f"The policy so far {question.loss.lower()}.", "dim"))
    return Group(*lines)


def _totals(card: Card) -> Table:
    grid = Table.grid(padding=(0, 2))
    grid.add_column(overflow="fold")
    grid.add_column(justify="right", overflow="fold")
    grid.add_column(overflow="fold")
    if card.side.size > 1:
        grid.title, grid.title_justify = f"The mean of {card.side.size:,} episodes", "left"
    for row in card.totals:
        gap = Text(row.gap or "same", "green" if row.better else "")
        if row.spread:
            gap.append(f"\n{row.spread}", "dim")
        value = Text(row.text, "bold" if row.gap else "")
        grid.add_row(Text(row.name), value, gap, style="" if row.gap else "dim")
    return grid


def _clip(side: Side, curves: list[clips.Curve]) -> Text:
    """Each number in words, and a sketch of how it moves on a scale that both sides share."""
    text = Text(clips.ending(side))
    for curve in curves:
        text.append(f"\n{curve.name}", "bold")
        if len(curve.lines) == 1 and curve.low < curve.high:
            parts = np.array_split(curve.lines[0], min(SKETCH, len(curve.lines[0])))
            heights = [part.mean() for part in parts]
            levels = np.interp(heights, [curve.low, curve.high], [0, len(LEVELS) - 1]).round()
            text.append("\n  " + "".join(LEVELS[int(level)] for level in levels), "cyan")
        text.append(f" {curve.summary}")
    return text


def _counts(card: Card) -> Text:
    """How its episodes end and what they do, then one episode's steps or a batch's routes."""
    side, lines = card.side, list[Text]()
    if card.endings:
        lines.append(Text(f"How its {side.size:,} episodes end", "bold"))
        lines += [Text(f"{n:>4,} in {side.size:,}  {name}") for name, n in card.endings.items()]
    if card.habits:
        lines.append(Text("Times per episode" if card.endings else "How often", "bold"))
        lines += [Text(f"{round(mean, 1):>4g}  {name}") for name, mean in card.habits.items()]
    if not card.endings:
        (route,) = side.routes
        lines.append(Text(side.state(route.states[0])))
        for action, state, repeats in side.steps(route):
            times = f" ({repeats} times)" if repeats > 1 else ""
            lines.append(Text.assemble((f"  [{action}]", "cyan"), f" → {state}{times}"))
        lines += [] if route.terminated else [Text("  (out of steps)", "dim")]
    elif not card.habits:
        lines.append(Text("Routes", "bold"))
        for route in card.routes:
            line, steps = side.line(route), side.steps(route)
            if len(line) > LONGEST_LINE and len(steps) > 2:
                line = f"{side.state(route.states[0])} [{steps[0][0]}] → … → {steps[-1][1]}"
            lines.append(Text(f"{route.count} × {line}"))
        if more := len(side.routes) - len(card.routes):
            lines.append(Text(f"and {more:,} more", "dim"))
    return Text("\n").join(lines)


def _map(side: Side) -> Text:
    """A grid world's map, with the action taken most in each cell that was visited."""
    grid = side.labels.grid
    assert grid is not None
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
