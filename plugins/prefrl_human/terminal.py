"""Questions on standard error, and a line of standard input for each answer."""

from collections import Counter, defaultdict

from rich import box
from rich.console import Console, Group
from rich.table import Table
from rich.text import Text

from prefrl import Answer, InputError, Interview, Question
from prefrl_human.summary import ROUTES, Summary, summarise

ANSWERS = {"1": Answer.FIRST, "2": Answer.SECOND, "t": Answer.TIE, "s": Answer.SKIP}
WORDS = {"tie": "t", "skip": "s", "undo": "u", "quit": "q", "all": "a"}
KEYS = "1 or 2, t (tie), s (skip), u (undo), q (quit)"
LONGEST_LINE = 100  # characters of a route in a batch, beyond which its middle is left out


def converse(interview: Interview) -> None:
    """Ask until the study ends or the person quits."""
    console = Console(stderr=True, markup=False, highlight=False, emoji=False)
    if question := interview.ask():
        console.print(question.briefing, soft_wrap=True)
        if question.warning:
            console.print(f"Warning: {question.warning}", style="yellow", soft_wrap=True)
    while question:
        console.print(_table(question))
        key = _read_key(console, question)
        if key == "q":
            return
        if key == "u":
            console.print("Undone." if interview.undo() else "There is no answer to undo.")
        else:
            interview.tell(question, ANSWERS[key])
        question = interview.ask()


def _read_key(console: Console, question: Question) -> str:
    batches = max(question.first.size, question.second.size) > 1
    while True:
        console.print(KEYS + ", a (all routes)" * batches, end=": ", soft_wrap=True)
        try:
            line = input().strip().strip("\ufeff").lower()
        except EOFError:
            line = "q"
        except UnicodeDecodeError as error:
            raise InputError(f"The input is not text ({error}). Answer with {KEYS}.") from None
        finally:
            console.print()
        key = WORDS.get(line, line)
        if key in (*ANSWERS, "u", "q"):
            return key
        console.print(str(question) if key == "a" else f"{line[:40]!r} is not an answer.")


def _table(question: Question) -> Group:
    table = Table(box=box.ROUNDED, expand=True)
    summaries = summarise(question)
    for number, summary in enumerate(summaries, 1):
        starts = {route.start for route in summary.side.routes}
        since = f", from step {min(starts)}" if len(starts) == 1 and min(starts) else ""
        table.add_column(f"Option {number}{since}", ratio=1, overflow="fold")
    alone = question.first.size == question.second.size == 1
    for part in (_map, _habits, _episode) if alone else (_map, _endings, _habits, _routes):
        if any(cells := [part(summary) for summary in summaries]):
            table.add_row(*cells)
    return Group(Text(f"{question.title}. {question.prompt}", style="bold"), table)


def _episode(summary: Summary) -> Text:
    side = summary.side
    (route,) = side.routes
    text = Text(side.state(route.states[0]))
    for action, state, repeats in side.steps(route):
        text.append(f"\n  [{action}]", style="cyan")
        text.append(f" → {state}" + f" ({repeats} times)" * (repeats > 1))
    return text.append("" if route.terminated else "\n  (out of steps)", style="dim")


def _endings(summary: Summary) -> Text:
    size = summary.side.size
    text = Text().append(f"How its {size:,} episodes end", style="bold")
    for name, count in summary.endings.items():
        text.append(f"\n{count:>4} {count / size:>4.0%}  {name}")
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
