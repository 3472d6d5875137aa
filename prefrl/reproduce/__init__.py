"""Runs the shipped experiments, and judges each claim of the two papers by their results."""

from collections.abc import Callable, Sequence
from importlib import resources
from pathlib import Path

import attrs

from prefrl.base.files import output_folder, write_whole
from prefrl.limits import SEEDS, require_count
from prefrl.reports import figures
from prefrl.reports.intervals import seeds_needed
from prefrl.reports.rendering import write_page, write_table
from prefrl.reports.series import load_panels
from prefrl.reproduce import bsad, ours, rlsvi
from prefrl.reproduce.finding import ClaimTest, verdicts
from prefrl.runs import identity
from prefrl.storage.store import Store
from prefrl.sweeps.experiment import Job, plan, read_experiments

PARTS: dict[str, tuple[str, ClaimTest]] = {
    "batch-sizes": ("BSAD, Figure 2a: batch sizes", bsad.batch_sizes),
    "adaptive-stopping": ("BSAD, Figure 2b: adaptive stopping", bsad.adaptive_stopping),
    "baselines": ("BSAD, Figure 2c and Table 2: the baselines", bsad.baselines),
    "confidence": ("BSAD, Theorem 1: the price of confidence", bsad.confidence),
    "commit": ("BSAD, section 3.2: logarithmic regret", bsad.commit),
    "rlsvi-regret": ("RLSVI, Theorem 1: regret", rlsvi.regret),
    "deep-sea": ("RLSVI: deep exploration", rlsvi.deep_sea),
    "answers": ("prefrl: fewer answers", ours.answers),
}


CURVES = "batch-sizes", "baselines"  # whose learning curves the paper shows


def reproduce_claims(
    folder: Path, seeds: int | None, run: Callable[[Sequence[Job], Path], None]
) -> Path:
    """`run` puts jobs into a study. Returns the path of the page."""
    require_count(seeds, "number of seeds", 1, SEEDS)
    shipped = Path(str(resources.files(__name__) / "experiments"))
    sections: list[dict[str, object]] = []
    rows: list[dict[str, object]] = []
    with output_folder(folder) as scratch:
        for file in shipped.glob("*.toml"):
            if not (folder / file.name).exists():  # the user may have edited an earlier copy
                write_whole(folder / file.name, file.read_bytes())
        for name, (title, judge) in PARTS.items():
            experiments, study = read_experiments(shipped / f"{name}.toml"), folder / f"{name}.db"
            jobs = plan([attrs.evolve(each, seeds=seeds or each.seeds) for each in experiments])
            run(jobs, study)
            with Store(study) as store:  # which may hold other runs too
                wanted = {identity.find(store, job.composition) or 0: job.seeds for job in jobs}
            panels = load_panels(study, wanted)
            count = min(len(series.seeds) for panel in panels for series in panel.series)
            findings = list(judge(panels))
            judged = list(zip(findings, verdicts(judge, panels, findings), strict=True))
            curves = {f"{name}-curves-{n}": p for n, p in enumerate(panels, 1) if name in CURVES}
            for stem, panel in curves.items():
                figures.save(scratch / stem, panel.chart("value", "episodes"))
            section = {"name": name, "title": title, "seeds": count, "curves": curves}
            sections.append(section | {"findings": judged})
            for number, ((claim, test, measured, held, chart), verdict) in enumerate(judged, 1):
                figures.save(scratch / f"{name}-{number}", chart)
                row = {"experiment": name, "claim": claim, "test": test, "measured": measured}
                rows.append(row | {"held": held, "seeds": count, "verdict": verdict})
        write_table(scratch / "claims.csv", rows)
        title, least = "The papers' claims, measured", seeds_needed()
        write_page(scratch, "claims.html", title=title, sections=sections, least=least)
    return folder / "index.html"
