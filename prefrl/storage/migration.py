"""Today's tables, and the way to them from every earlier format."""

import json
import sqlite3
from collections.abc import Iterator
from typing import Any

from prefrl.data.feedback import Feedback
from prefrl.data.labels import Labels

APPLICATION_ID = 0x5052464C  # "PRFL"
FORMAT = 3

TABLES = {
    "configurations": """
        id INTEGER PRIMARY KEY,
        key TEXT NOT NULL UNIQUE,
        settings TEXT NOT NULL,
        mdp_hash TEXT,
        labels TEXT NOT NULL,
        decisions BLOB NOT NULL,
        versions TEXT NOT NULL,
        least_value REAL""",
    "runs": """
        configuration INTEGER NOT NULL REFERENCES configurations,
        seed INTEGER NOT NULL,
        result TEXT,
        curve TEXT,
        error TEXT,
        learned BLOB,
        PRIMARY KEY (configuration, seed)""",
    "plans": """
        configuration INTEGER NOT NULL REFERENCES configurations,
        first_seed INTEGER NOT NULL,
        seeds INTEGER NOT NULL,
        PRIMARY KEY (configuration, first_seed, seeds)""",
    "interview": """
        configuration INTEGER NOT NULL REFERENCES configurations,
        seed INTEGER NOT NULL,
        test TEXT NOT NULL UNIQUE DEFAULT '',
        carried INTEGER NOT NULL DEFAULT 0,
        notes TEXT NOT NULL DEFAULT '[]',
        plugins TEXT NOT NULL,
        drawn INTEGER NOT NULL,
        problem BLOB,
        baseline BLOB,
        baseline_name TEXT NOT NULL DEFAULT 'policy',
        question TEXT""",
    "feedback": """
        configuration INTEGER REFERENCES configurations,
        seed INTEGER,
        id TEXT NOT NULL,
        number INTEGER,
        record TEXT NOT NULL,
        answered_at TEXT,
        undone INTEGER NOT NULL DEFAULT 0,
        loss_bound REAL,
        test TEXT NOT NULL DEFAULT ''""",
}
INSERT = "INSERT INTO feedback VALUES (?, ?, ?, ?, ?, ?, ?, ?, '')"


def migrate(connection: sqlite3.Connection) -> None:
    """From nothing, format 1 or format 2, in one transaction."""
    with connection:
        connection.execute("BEGIN")
        old = [row["name"] for row in _rows(connection, "sqlite_master") if row["type"] == "table"]
        old = [table for table in old if table in (*TABLES, "questions")]
        for table in old:
            connection.execute(f"ALTER TABLE {table} RENAME TO old_{table}")
        for table, columns in TABLES.items():
            connection.execute(f"CREATE TABLE {table} ({columns})")
            if table in old:
                shared = _columns(connection, table) & _columns(connection, f"old_{table}")
                listed = ", ".join(sorted(shared))
                connection.execute(
                    f"INSERT INTO {table} ({listed}) SELECT {listed} FROM old_{table}"
                )
        connection.execute("CREATE INDEX by_run ON feedback (configuration, seed, number)")
        if "runs" in old:
            _move_answers_of_runs(connection)
        if "questions" in old:
            _move_answers_of_person(connection)
        for table in old:
            connection.execute(f"DROP TABLE old_{table}")
        connection.execute(f"PRAGMA application_id = {APPLICATION_ID}")
        connection.execute(f"PRAGMA user_version = {FORMAT}")


def _rows(connection: sqlite3.Connection, source: str) -> Iterator[dict[str, Any]]:
    cursor = connection.execute(f"SELECT * FROM {source}")
    names = [column[0] for column in cursor.description]
    return (dict(zip(names, row, strict=True)) for row in cursor)


def _columns(connection: sqlite3.Connection, table: str) -> set[str]:
    return {row["name"] for row in _rows(connection, f"pragma_table_info('{table}')")}


def _id(record: dict[str, Any], *origin: object) -> str | None:
    """Format 2 gave an id only to a person's answers."""
    return Feedback.from_record(record, Labels()).identified(origin, record["answer"]).id


def _move_answers_of_runs(connection: sqlite3.Connection) -> None:
    """Format 2 had a list in each run, which began with any earlier answers."""
    for run in _rows(connection, "old_runs JOIN old_configurations ON id = configuration"):
        if records := json.loads(run.get("answers") or "[]"):
            queries = (
                json.loads(run["curve"])[-1][1]
                if run["error"]
                else json.loads(run["result"])["queries"]
            )
            specs = list(json.loads(run["settings"]).values())[:4]
            for number, record in enumerate(records, 1 + queries - len(records)):
                name = _id(record, specs, run["seed"], number)
                place = run["configuration"], run["seed"], name, number if number > 0 else None
                connection.execute(INSERT, (*place, json.dumps(record), None, 0, None))


def _move_answers_of_person(connection: sqlite3.Connection) -> None:
    """Formats 1 and 2 had a row for each question, and format 2 a list of earlier answers."""
    for study in _rows(connection, "old_interview"):
        for at, record in enumerate(json.loads(study.get("earlier") or "[]")):
            row = None, None, _id(record, at), None, json.dumps(record), None, 0, None
            connection.execute(INSERT, row)
    for asked in _rows(connection, "old_questions ORDER BY rowid"):
        record = {side: json.loads(asked[side]) for side in ("first", "second")}
        record |= {"answer": asked["answer"] or "skip", "rater": asked.get("rater")}
        name, number, bound = asked["id"], asked["number"], asked.get("loss_bound")
        if asked["answer"] is None:
            question = json.dumps([name, number, record, bound])
            connection.execute("UPDATE interview SET question = ?", (question,))
        else:
            history = asked["answered_at"], asked["undone"], bound
            connection.execute(INSERT, (None, None, name, number, json.dumps(record), *history))
