"""A view on standard output, with no markup or control codes from its cells."""

import sys

from rich import box, table
from rich.console import Console
from rich.text import Text

from prefrl.base.text import printable
from prefrl.views.blocks import Block, Facts


def show(*view: Block) -> None:
    """Print the blocks, with an empty line between them."""
    console = Console(highlight=False, width=None if sys.stdout.isatty() else 110)
    with console.capture() as captured:
        for at, block in enumerate(view):
            if at:
                console.print()
            console.print(_drawn(block))
    print("\n".join(line.rstrip() for line in captured.get().splitlines()), flush=True)


def _text(content: str) -> Text:
    return Text("\n".join(map(printable, content.split("\n"))))


def _drawn(block: Block) -> table.Table | Text:
    if isinstance(block, str):
        return _text(block)
    if isinstance(block, Facts):
        grid = table.Table.grid(padding=(0, 2))
        grid.add_column(style="bold", no_wrap=True)
        grid.add_column(overflow="fold")
    else:
        grid = table.Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
        for name in block.header:
            grid.add_column(_text(name), overflow="fold")
    for row in block.rows:
        grid.add_row(*map(_text, row if isinstance(block, Facts) else map(printable, row)))
    return grid
