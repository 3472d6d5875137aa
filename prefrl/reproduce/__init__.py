"""Runs the shipped experiments, and judges each claim of the two papers by their results."""

from collections.abc import Callable, Sequence
from importlib import resources
from pathlib import Path

import attrs

from prefrl.experiments.experiment import Job, plan, read_experiments
from prefrl.report.page import write_page, write_table, writing_to
from prefrl.report.series import load_panels
from prefrl.reproduce import bsad, ours, rlsvi
from prefrl.reproduce.finding import Judge

PARTS: dict[str, tuple[str, Judge]] = {
    "batch-sizes": ("BSAD, Figure 2a: batch sizes", bsad.batch_sizes),
    "adaptive-stopping": ("BSAD, Figure 2b: adaptive stopping", bsad.adaptive_stopping),
    "baselines": ("BSAD, Figure 2c and Table 2: the baselines", bsad.baselines),
    "confidence": ("BSAD, Theorem 1: the price of confidence", bsad.confidence),
    "commit": ("BSAD, section 3.2: logarithmic regret", bsad.commit),
    "rlsvi-regret": ("RLSVI, Theorem 1: regret", rlsvi.regret),
    "deep-sea": ("RLSVI: deep exploration", rlsvi.deep_sea),
    "answers": ("prefrl: fewer answers", ours.answers),
}


def reproduce_claims(
    folder: Path, seeds: int | None, run: Callable[[Sequence[Job], Path], None]
) -> Path:
    """`run` puts jobs into a study. Returns the path of the page."""
    shipped = Path(str(resources.files(__name__) / "experiments"))
    jobs = {}
    for name in PARTS:
        experiments = read_experiments(shipped / f"{name}.toml")
        jobs[name] = plan(
            [e if seeds is None else attrs.evolve(e, seeds=seeds) for e in experiments]
        )
    sections = []
    with writing_to(folder):
        for file in shipped.glob("*.toml"):
            if not (folder / file.name).exists():  # the user may have edited an earlier copy
                (folder / file.name).write_bytes(file.read_bytes())
        for name, (title, judge) in PARTS.items():
            run(jobs[name], folder / f"{name}.db")
            findings = judge(load_panels(folder / f"{name}.db"), folder / name)
            sections.append({"name": name, "title": title, "findings": findings})
        rows = ({"experiment": s["name"], **f._asdict()} for s in sections for f in s["findings"])  # type: ignore[attr-defined]
        write_table(folder / "claims.csv", rows)
        return write_page(
            folder, "claims.html", title="The papers' claims, measured", sections=sections
        )
