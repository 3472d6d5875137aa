"""The page that says what should change, what that gains, and what is in doubt."""

import base64
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from prefrl.base.files import output_folder
from prefrl.registry.rules import WRITTEN
from prefrl.reports import trade_offs
from prefrl.reports.evidence import Evidence
from prefrl.reports.explanation.account import account_of
from prefrl.reports.explanation.downloads import downloads
from prefrl.reports.explanation.log_player import STRETCH
from prefrl.reports.rendering import render, write_page, write_table
from prefrl.runs.off_policy import per_step
from prefrl.sheets import source_of


class Explanation(str):
    """The page's HTML, which needs no other file. Its `article` can stand inside another page, and
    `files` has its downloads by name."""

    article: str
    files: Mapping[str, bytes]

    def _repr_html_(self) -> str:
        return self.article


def explanation_page(evidence: Evidence) -> Explanation:
    """The page alone."""
    context, files = _context(evidence)
    page = Explanation(render(Path(), "explanation.html", **context))
    page.article, page.files = render(Path(), "explanation.html", **context, embedded=True), files
    return page


def write_explanation(evidence: Evidence, out: Path, inputs: Iterable[object]) -> Path:
    """The page, with its rules and tables beside it. It leaves the files `inputs` alone."""
    named = [os.fspath(given) for given in inputs if isinstance(given, str | os.PathLike)]
    paths = [match[1] if (match := WRITTEN.fullmatch(n)) else source_of(n)[0] for n in named]
    with output_folder(out, paths) as folder:
        context, files = _context(evidence)
        for name, content in files.items():
            (folder / name).write_bytes(content)
        tables = {f"{name}.csv": rows for name, rows in evidence.tables.items() if rows}
        for name, rows in tables.items():
            write_table(folder / name, rows)
        write_page(folder, "explanation.html", **context, beside=list(tables))
    return out / "index.html"


def _context(evidence: Evidence) -> tuple[dict[str, Any], dict[str, bytes]]:
    account = account_of(evidence)
    files = downloads(account) if account and account.changes else {}
    tastes = [(None, evidence.draws), *(evidence.model.raters.items() if evidence.model else ())]
    return {
        "title": evidence.title,
        "evidence": evidence,
        "account": account,
        "stretch": STRETCH if evidence.problem and per_step(evidence.problem) else None,
        "carried": {name: base64.b64encode(content).decode() for name, content in files.items()},
        "worths": {
            rater: list(trade_offs.sentences(evidence.names, draws, evidence.unvaried))
            for rater, draws in tastes
        },
    }, files
