"""Reading a study."""

import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal, NamedTuple

from prefrl.base.errors import InputError, suggest
from prefrl.experiments.adopting import PolicyLike
from prefrl.experiments.csv_export import policy_rows
from prefrl.experiments.result import Result
from prefrl.experiments.store import Store
from prefrl.protocols.likes import EnvironmentLike

TABLES = ("runs", "curves", "answers", "policy")
IDENTITY = (
    *("learner", "oracle", "env", "reward", "horizon", "discount"),
    *("max_episodes", "max_queries", "seed"),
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
            rows = store.read(
                "SELECT settings, seed, error FROM runs JOIN configurations ON id = configuration "
                "WHERE error IS NOT NULL ORDER BY id, seed"
            )
            return [
                Failure(*(json.loads(settings)[key] for key in IDENTITY[:4]), seed, error)  # type: ignore[call-arg]
                for settings, seed, error in rows
            ]

    def table(
        self, what: Literal["runs", "curves", "answers", "policy"] = "runs"
    ) -> Iterator[dict[str, Any]]:
        """The rows that `prefrl export` prints: `pandas.DataFrame(study.table())`."""
        if what not in TABLES:
            raise InputError(f"A study has no table {what!r}. {suggest(what, TABLES)}")
        if what == "answers":
            from prefrl.interview import answer_rows

            with Store(self.path) as store:
                yield from answer_rows(store)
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
        An environment that imports a module is built only if it is given again as `env`.
        """
        from prefrl.interview.accounts import explained
        from prefrl.report.explanation import write_explanation
        from prefrl.report.page import write_report

        with Store(self.path) as store:
            account = explained(store, baseline, env)
        if account is None:
            return write_report(self.path, Path(out))
        return write_explanation(account, Path(out), [baseline])
