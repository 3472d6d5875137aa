"""The page of a fit."""

from collections.abc import Iterable
from pathlib import Path

import attrs
import numpy as np

from prefrl.base.files import output_folder
from prefrl.feedback.choices import SKIP, Choices
from prefrl.models.fit import Fit
from prefrl.models.policy import Policy
from prefrl.problems.base import Problem
from prefrl.reports.evidence import Evidence, planned, unvaried
from prefrl.reports.explanation import explanation_page
from prefrl.reports.rendering import write_page
from prefrl.reports.trade_offs import sentences
from prefrl.views import fit as view


def write_fit(
    fit: Fit,
    choices: Choices,
    title: str,
    problem: Problem | None,
    baseline: Policy | None,
    out: Path,
    inputs: Iterable[object],
) -> None:
    """With a `problem`, it explains the best policy too. It leaves the files `inputs` alone."""
    names, policy, trade_offs = choices.names, "", list[str]()
    if fit.draws is not None:
        first, *others = choices.options[:, choices.chosen != SKIP]
        same = unvaried(names, np.vstack([first] * len(others)), np.vstack(others))
        evidence = Evidence(title=title, lead="", names=names, draws=fit.draws, unvaried=same)
        if problem is not None and (evidence := planned(evidence, problem)).policy is not None:
            policy = explanation_page(attrs.evolve(evidence, baseline=baseline)).article
        elif not view.may_be_luck(fit):
            order = sorted(range(len(names)), key=lambda at: names[at] != view.unit(fit))
            trade_offs = list(sentences([names[at] for at in order], fit.draws[:, order], same))
    ends = [end for weight in fit.weights.values() for end in weight.values()]
    low, span = min(ends), max(ends) - min(ends) or 1.0
    bars = [[100 * (end - low) / span for end in w.values()] for _, w in view.ranked(fit)]
    context = {"fit": fit, "view": view, "trade_offs": trade_offs, "policy": policy}
    with output_folder(out, inputs) as folder:
        write_page(
            folder, "fit.html", title=title, bars=bars if choices.are_items else None, **context
        )
