"""Questions on standard error, and a line of standard input for each answer."""

from collections import Counter, defaultdict

from rich import box
from rich.console import Console, Group
from rich.table import Table
from rich.text import Text

from prefrl import Answer, Grid, InputError, Interview, Question, Side
from prefrl_human.summary import ROUTES, Summary, summarise

ANSWERS = {"1": Answer.FIRST, "2": Answer.SECOND, "t": Answer.TIE, "s": Answer.SKIP}
WORDS = {"tie": "t", "skip": "s", "undo": "u", "quit": "q", "all": "a"}
KEYS = "1 or 2, t (tie), s (skip), u (undo), q (quit)"
LONGEST_LINE = 110  # characters of a route in a batch, unless all is asked for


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
            line = input().strip().lower()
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
    for number in 1, 2:
        table.add_column(f"Option {number}", ratio=1, overflow="fold")
    alone = question.first.size == question.second.size == 1
    describe = _episode if alone else _batch
    table.add_row(*(_map(one.side) + describe(one) for one in summarise(question)))
    return Group(Text(f"{question.title}. {question.prompt}", style="bold"), table)


def _episode(summary: Summary) -> Text:
    side = summary.side
    (route,) = side.routes
    text = Text(side.state(route.states[0]) + f" (step {route.start})" * (route.start > 0))
    for action, state, repeats in side.steps(route):
        text.append(f"\n  [{action}]", style="cyan")
        text.append(f" → {state}" + f" ({repeats} times)" * (repeats > 1))
    return text.append("" if route.terminated else "\n  (out of steps)", style="dim")


def _batch(summary: Summary) -> Text:
    side = summary.side
    text = Text().append(f"How its {side.size:,} episodes end", style="bold")
    if len(starts := {route.start for route in side.routes}) == 1 and (start := starts.pop()):
        text.append(f" (from step {start})")
    for name, count in summary.endings.items():
        text.append(f"\n{count:>4} {count / side.size:>4.0%}  {name}")
    if summary.habits:
        text.append("\nTimes per episode", style="bold")
        for name, mean in summary.habits.items():
            text.append(f"\n{mean:>9.1f}  {name}")
    text.append("\nRoutes", style="bold")
    for route in side.routes[:ROUTES]:
        line = Text(f"{route.count} × {side.line(route)}")
        if len(line) > LONGEST_LINE:
            line.truncate(LONGEST_LINE, overflow="ellipsis")
        text.append("\n").append(line)
    if more := len(side.routes[ROUTES:]):
        text.append(f"\nand {more:,} more", style="dim")
    return text


def _map(side: Side) -> Text:
    """A grid world's map, with the action taken most in each cell that was visited."""
    grid: Grid | None = side.labels.grid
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
    return text
