"""A fit as a person reads it."""

from collections.abc import Iterator, Mapping

import numpy as np

from prefrl.base.numerals import counted, figure, percent
from prefrl.base.text import listing
from prefrl.models.fit import Fit
from prefrl.views.blocks import Block, Facts, Table

MOST_ROWS, MOST_RATERS = 20, 8  # in the terminal
LUCK = 0.01  # the p-value above which the answers may be coin flips
SURE = 0.9  # that an item is the best
GUESSING = 0.6  # the chance of that at which a rater is named


def fit_view(fit: Fit) -> Iterator[Block]:
    """What the answers say, the weights, how good they are, and the raters."""
    yield "\n".join([lead(fit), *about_raters(fit)])
    items = fit.draws is None
    yield from _shortened(weight_table(fit), MOST_ROWS if items else len(fit.weights))
    if tastes := taste_table(fit):
        yield tastes
    yield Facts([*fit.checks(), *(("Note", note) for note in fit.notes)])
    if len(fit.raters) > 1:
        yield from _shortened(rater_table(fit), MOST_RATERS)


def _shortened(table: Table, most: int) -> Iterator[Block]:
    yield Table(table.header, table.rows[:most])
    if len(table.rows) > most:
        yield f"... and {len(table.rows) - most:,} more. For all of them use --json or --out."


def may_be_luck(fit: Fit) -> bool:
    """Neither the answers together nor those of each rater show more than coin flips would."""
    return fit.p_value > LUCK and not (fit.panel and fit.panel["differ"])


def lead(fit: Fit) -> str:
    """Which item is best, or which way each outcome counts, and how surely."""
    answers = counted(fit.answers, "answers")
    if may_be_luck(fit):
        return (
            f"Coin flips could have given {'this' if fit.answers == 1 else 'these'} {answers}, so "
            f"any {'order of the items' if fit.draws is None else 'weight'} below may be luck."
        )
    if fit.draws is not None:
        signs = {name: (w["low"] > 0) - (w["high"] < 0) for name, w in fit.weights.items()}
        verdicts = {-1: "Less {} is better.", 1: "More {} is better."}
        verdicts[0] = "For {}, it is open whether more is better."
        said = [
            words.format(listing(f"“{name}”" for name in signs if signs[name] == sign))
            for sign, words in verdicts.items()
            if sign in signs.values()
        ]
        return " ".join([*said, f"That rests on {answers}, with 90% confidence."])
    if not fit.best:
        return f"The {answers} name no best item, since some never meet the others."
    (name, chance), *rest = fit.best.items()
    if chance >= SURE:
        return f"“{name}” is the best, with a chance of {percent(chance)} from {answers}."
    rivals = listing(f"“{other}” ({percent(share)})" for other, share in rest if share >= 0.05)
    return (
        f"The {answers} do not settle which is best. The likeliest is “{name}”, with a chance of "
        f"{percent(chance)}{', then ' + rivals if rivals else ''}."
    )


def about_raters(fit: Fit) -> Iterator[str]:
    """Who is no better than chance, and whether the rest want the same."""
    if fit.panel is None or may_be_luck(fit):
        return
    everyone = f"{len(fit.raters):,} raters"
    if names := [
        f"“{name}”" for name, chance in fit.panel["careless"].items() if chance > GUESSING
    ]:
        who = f"{len(names):,} probably {'does' if len(names) == 1 else 'do'}"
        yield f"Of {everyone}, {who} no better than chance: {listing(names)}."
    else:
        yield f"Of {everyone}, none is clearly just guessing."
    if fit.panel["differ"] is False:
        yield "Their tastes do not clearly differ."


def ranked(fit: Fit) -> list[tuple[str, Mapping[str, float]]]:
    """Items from the best down, or outcomes in the file's order."""
    weights = list(fit.weights.items())
    return sorted(weights, key=lambda item: -item[1]["estimate"]) if fit.draws is None else weights


def weight_table(fit: Fit) -> Table:
    """Each weight with its interval. Those of items share a scale, and so their decimals."""
    written = "{:z.2f}".format if fit.draws is None else figure
    rows = [[name, *map(written, weight.values())] for name, weight in ranked(fit)]
    return Table(["item" if fit.draws is None else "outcome", "weight", "90% from", "to"], rows)


def taste_table(fit: Fit) -> Table | None:
    """How raters' own weights spread."""
    if not (fit.panel and fit.panel["differ"]):
        return None
    careful = [
        t for name, t in fit.panel["tastes"].items() if fit.panel["careless"][name] < GUESSING
    ]
    tastes = np.array(
        [_trade_offs(fit, taste) for taste in careful or fit.panel["tastes"].values()]
    )
    spans = np.quantile(tastes, [0.5, 0.1, 0.9], axis=0).T.tolist()
    heading = f"worth in {name}" if (name := unit(fit)) else "own weight"
    rows = [
        [name, *(figure(end, 2) for end in span), percent(np.mean(column > 0))]
        for name, span, column in zip(fit.weights, spans, tastes.T, strict=True)
    ]
    liking = "rate it above average" if fit.draws is None else "want more"
    return Table([heading, "middle rater", "80% of raters from", "to", liking], rows)


def unit(fit: Fit) -> str | None:
    """The outcome in which to measure the others: the first, or the surest if that is in doubt."""
    clear = {n: w["low"] / w["high"] for n, w in fit.weights.items() if w["low"] * w["high"] > 0}
    if fit.draws is None or len(fit.weights) < 2 or not clear:
        return None
    first = next(iter(fit.weights))
    return first if first in clear else min(clear, key=lambda name: abs(np.log(clear[name])))


def _trade_offs(fit: Fit, taste: Mapping[str, float]) -> list[float]:
    size = abs(taste[name]) if (name := unit(fit)) else 1.0
    return [weight / (size or 1.0) for weight in taste.values()]


def rater_table(fit: Fit, tastes: bool = False) -> Table:
    """The likeliest guessers first, then the busiest. It can have each rater's own `tastes`."""
    careless = fit.panel["careless"] if fit.panel else {}
    own = fit.panel["tastes"] if tastes and fit.panel and fit.panel["differ"] else {}
    order = sorted(
        fit.raters, key=lambda n: (careless.get(n, 0) < GUESSING, -fit.raters[n]["answers"])
    )
    rows = []
    for name in order:
        answers, agreement = fit.raters[name].values()
        guessing = np.clip(careless[name], 1e-3, 1 - 1e-3) if name in careless else None
        shares = ("" if share is None else percent(share) for share in (agreement, guessing))
        weights = [figure(w, 2) for w in _trade_offs(fit, own[name])] if name in own else []
        rows.append([name, f"{answers:,}", *shares, *weights])
    header = ["rater", "answers", "agrees with the rest", "chance of guessing"]
    return Table(header + list(fit.weights if own else ()), rows)
