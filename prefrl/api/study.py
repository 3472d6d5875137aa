"""Reading a study."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal, NamedTuple

from prefrl.base.errors import InputError, suggest
from prefrl.feedback.export import answer_rows
from prefrl.models.result import Result
from prefrl.protocols.likes import EnvironmentLike
from prefrl.runs.policy_io import PolicyLike
from prefrl.storage.reading import stored_answers
from prefrl.storage.store import Store
from prefrl.views.csv_export import policy_rows

TABLES = ("runs", "curves", "answers", "policy")
IDENTITY = (
    "learner",
    "oracle",
    "env",
    "reward",
    "horizon",
    "discount",
    "max_episodes",
    "max_queries",
    "seed",
)


class Failure(NamedTuple):
    """A run that raised an error. The next sweep tries it again."""

    learner: str
    oracle: str
    env: str
    reward: str | None
    seed: int
    error: str


class Study:
    """The runs in a study file. Nothing is kept in memory, and the file is never changed."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path)
        Store(self.path).close()

    def __repr__(self) -> str:
        return f"Study({str(self.path)!r})"

    def results(self) -> Iterator[Result]:
        """Every stored result with its curve, by mix and then by seed."""
        with Store(self.path) as store:
            for configuration in store.configurations():
                yield from store.results(configuration)

    def failures(self) -> list[Failure]:
        """The runs that failed."""
        with Store(self.path) as store:
            return [
                Failure(s.learner, s.oracle, s.env, s.reward, row.seed, row.error or "")
                for number, s, *_ in store.configurations()
                for row in store.failures(number)
            ]

    def table(
        self, what: Literal["runs", "curves", "answers", "policy"] = "runs"
    ) -> Iterator[dict[str, Any]]:
        """The rows that `prefrl export` prints: `pandas.DataFrame(study.table())`."""
        if what not in TABLES:
            raise InputError(f"A study has no table {what!r}. {suggest(what, TABLES)}")
        if what == "answers":
            with Store(self.path) as store:
                yield from answer_rows(stored_answers(store))
            return
        for result in self.results():
            if what == "runs":
                yield result.to_dict()
                continue
            run = {key: getattr(result, key) for key in IDENTITY}
            if what == "curves":
                yield from (run | point._asdict() for point in result.curve)
            else:
                yield from (row | run for row in policy_rows(result))

    def report(
        self,
        out: str | os.PathLike[str],
        baseline: PolicyLike | None = None,
        env: "EnvironmentLike | None" = None,
    ) -> Path:
        """Write figures, tables and a page into a folder, and return the page's path.

        A person's study gets an explanation of its policy, and so does a study of one simulated
        run that has a `baseline` or learned trade-offs. Any other gets a comparison of its runs.
        Code is run only if it is named again: a module as `env`, and a function as `baseline`.
        """
        from prefrl.reports.explanation import write_explanation
        from prefrl.reports.studies import explained

        with Store(self.path) as store:
            evidence = explained(store, baseline, env)
        if evidence is None:
            from prefrl.reports.sweep import write_report

            return write_report(self.path, Path(out))
        return write_explanation(evidence, Path(out), [baseline])
