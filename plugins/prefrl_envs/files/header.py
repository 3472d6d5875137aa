"""Finds the columns of a table by their headings."""

import difflib
from collections.abc import Collection, Iterator, Mapping

import attrs

from prefrl import InputError
from prefrl.sheets import heading_key

# Each column's headings, without case, spaces or punctuation. The first outranks the others.
MOVES = {
    "state": ("state", "idstatefrom", "statefrom", "fromstate", "currentstate", "from", "s"),
    "action": ("action", "idaction", "a"),
    "next_state": (
        "nextstate",
        "idstateto",
        "stateto",
        "tostate",
        "statenext",
        "newstate",
        "next",
        "to",
        "snext",
        "nexts",
        "s'",
        "state'",
    ),
    "reward": ("reward", "rewards", "r"),
    "step": ("step", "timestep"),
    "terminated": ("terminated", "done"),
}


@attrs.frozen
class Form:
    """The columns that a kind of table may have, and those that it must."""

    headings: Mapping[str, tuple[str, ...]]
    required: tuple[str, ...]
    advice: str  # for a table of this form that was given as another

    @property
    def listed(self) -> str:
        """The required columns, in words."""
        return " and ".join(filter(None, [", ".join(self.required[:-1]), self.required[-1]]))

    @property
    def expected(self) -> str:
        """What a message says that the table should begin with."""
        return f"a header with the columns {self.listed}"

    def lacks(self, row: list[str]) -> int:
        """How many required columns a row does not head."""
        keys = set(map(heading_key, row))
        return sum(keys.isdisjoint(self.headings[column]) for column in self.required)

    def mistaken(self, row: list[str]) -> str | None:
        """Advice, if a row heads a table of another form."""
        others = (form for form in (TRANSITIONS, STEPS) if form is not self)
        return next((form.advice for form in others if not form.lacks(row)), None)

    def find(self, header: list[str], line: int, taken: Collection[int]) -> dict[str, int]:
        """The position of each column that the table has.

        One that is `taken` as an outcome or attribute counts only under its first heading.
        """
        keys, columns = [heading_key(cell) for cell in header], {}
        for column, headings in self.headings.items():
            found = [
                (headings.index(heading), at)
                for at, heading in enumerate(keys)
                if heading in headings[: 1 if at in taken and column not in self.required else None]
            ]
            if found:
                columns[column] = min(found)[1]
                if keys.count(keys[columns[column]]) > 1:
                    raise InputError(
                        f"At line {line}: two columns are headed {column}. Rename one."
                    )
        for column in self.required:
            if column not in columns:
                near = self._lookalike(column, header, columns.values())
                otherwise = self.mistaken(header) or f"Expected {self.expected}."
                advice = f"Is {header[near]!r} meant?" if near >= 0 else otherwise
                raise InputError(f"At line {line}: the header has no column {column}. {advice}")
        return columns

    def doubts(
        self, header: list[str], columns: dict[str, int], used: Collection[int]
    ) -> Iterator[tuple[int, str]]:
        """The columns that are not `used`, but look as if they should be, each with advice."""
        for column in self.headings:
            if column not in columns and (near := self._lookalike(column, header, used)) >= 0:
                yield near, f"If it is the {column}, head it {column!r}."
        for at, heading in enumerate(map(heading_key, header)):
            starts = heading in ("start", "initial", "startprobability", "initialprobability")
            if starts and at not in used and "probability" in columns:
                yield at, "Give the start as start=STATE."

    def _lookalike(self, column: str, header: list[str], used: Collection[int]) -> int:
        unused = {heading_key(cell): at for at, cell in enumerate(header) if at not in used}
        near = difflib.get_close_matches(self.headings[column][0], unused, n=1, cutoff=0.75)
        return unused[near[0]] if near else -1


TRANSITIONS = Form(
    MOVES | {"probability": ("probability", "transitionprobability", "probabilities", "prob", "p")},
    ("state", "action", "next_state", "probability"),
    "It looks like a table of transitions, which is given as file:FILE.",
)
STEPS = Form(
    MOVES
    | {
        "episode": ("episode", "episodeid", "idepisode", "trajectory", "trajectoryid", "ep"),
        "state": (*MOVES["state"], "observation", "obs"),
        "next_state": (*MOVES["next_state"], "nextobservation", "nextobs"),
        "truncated": ("truncated",),
    },
    ("episode", "state", "action"),
    "It looks like a log of episodes, which is given as log:FILE.",
)
