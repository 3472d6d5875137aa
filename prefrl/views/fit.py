"""A fit as a person reads it."""

from collections.abc import Iterator

from prefrl.models.fit import Fit
from prefrl.views.blocks import Block, Facts, Table, number

MOST_RATERS = 12


def fit_view(fit: Fit) -> Iterator[Block]:
    """The weights, how good they are, and the raters."""
    weights = list(fit.weights.items())
    if fit.draws is None:
        weights.sort(key=lambda item: -item[1]["estimate"])
    rows = [(name, *(number(float(f"{v:.3g}")) for v in w.values())) for name, w in weights]
    yield Table(("item" if fit.draws is None else "outcome", "weight", "90% from", "to"), rows)
    yield Facts([*fit.checks(), *(("Note", note) for note in fit.notes)])
    raters = sorted(fit.raters.items(), key=lambda item: -item[1]["answers"])
    if len(raters) > 1:
        rows = [
            (name, f"{r['answers']:,}", "" if r["agreement"] is None else f"{r['agreement']:.0%}")
            for name, r in raters[:MOST_RATERS]
        ]
        yield Table(("rater", "answers", "agrees with the rest"), rows)
    if len(raters) > MOST_RATERS:
        yield f"... and {len(raters) - MOST_RATERS:,} more. For all of them use --json or --out."
