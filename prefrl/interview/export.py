"""A study's answers as flat rows. It takes nothing but the file, so it works for ever."""

from collections.abc import Iterator

from prefrl.experiments.store import Store
from prefrl.interview.journal import Journal
from prefrl.interview.questions import Side


def answer_rows(store: Store) -> Iterator[dict[str, object]]:
    """A row per answer that stands, with the sides as they were shown."""
    journal = Journal(store)
    if not journal.exists():
        return
    labels = journal.header().configuration.labels
    for entry in journal.entries():
        if entry.answer is not None:
            first, second = (Side(routes, labels) for routes in entry.sides)
            yield {
                "question": entry.number,
                "answer": entry.answer.name.lower(),
                "first": str(first).replace("\n", " | "),
                "second": str(second).replace("\n", " | "),
                "first_episodes": first.size,
                "second_episodes": second.size,
            }
