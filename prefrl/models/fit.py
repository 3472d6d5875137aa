"""What `prefrl fit` finds."""

from collections.abc import Mapping
from typing import Any

import attrs

from prefrl.base.arrays import Floats
from prefrl.base.numerals import percent

CLOSE = 0.002  # nats of held-out loss, within which no link is called better than another


@attrs.frozen(kw_only=True)
class Fit:
    """Weights on the link's scale with 90% intervals, and how well they predict unseen answers.

    `side_bias` is the lead that a side has from being shown first, if the file tells which was.
    `p_value` is the chance that coin flips would show so much of a pattern. `best` has the leading
    items' chances of being the best, and `panel` how raters differ. `draws` (N, K) are posterior
    weights of outcomes, and None for items.
    """

    answers: int
    ties: int
    link: str
    weights: Mapping[str, Mapping[str, float]]
    held_out_loss: float | None
    held_out_accuracy: float | None
    chance_loss: float
    links: Mapping[str, float | None]
    side_bias: Mapping[str, float] | None
    side_bias_fitted: bool
    p_value: float
    best: Mapping[str, float] | None
    raters: Mapping[str, Mapping[str, Any]]
    panel: Mapping[str, Any] | None
    notes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    draws: Floats | None = attrs.field(default=None, eq=False, repr=False)

    def to_dict(self) -> dict[str, Any]:
        """The line that `--json` prints."""
        return attrs.asdict(self, filter=attrs.filters.exclude("draws"))

    def _repr_html_(self) -> str:
        from prefrl.views.blocks import to_html
        from prefrl.views.fit import fit_view

        return to_html([*fit_view(self), *(f"Warning: {text}" for text in self.warnings)])

    def checks(self) -> list[tuple[str, str]]:
        """How good the fit is, as headed sentences."""
        ties = "1 is a tie" if self.ties == 1 else f"{self.ties:,} are ties"
        lines = [("Answers", f"{self.answers:,}, of which {ties}")]
        if self.held_out_loss is not None:
            right = self.held_out_accuracy
            share = "" if right is None else f", and {percent(right)} of decisive answers right"
            loss = f"a log loss of {self.held_out_loss:.3f} (chance has {self.chance_loss:.3f})"
            lines.append(("Held out", f"{loss}{share}"))
            ranked = sorted((loss, name) for name, loss in self.links.items() if loss is not None)
            listed = ", ".join(f"{name} {loss:.3f}" for loss, name in ranked)
            best = f"{ranked[0][1]} fits best"
            if ranked[0][0] >= self.chance_loss - 1e-9:
                best = "none predicts better than a coin"
            elif self.held_out_loss - ranked[0][0] < max(CLOSE, 2 / self.answers):
                best = f"none is clearly better than {self.link}"
            if len(ranked) > 1:
                lines.append(("Links", f"{best}: {listed}"))
        if self.side_bias is not None:
            estimate, low, high = self.side_bias.values()
            sway = "no side is clearly favoured"
            if low * high > 0:
                sway = f"raters favour the side shown {'first' if estimate > 0 else 'second'}, "
                sway += "which the weights allow for" if self.side_bias_fitted else "it seems"
            adds = f"being first adds {estimate:z.2f} ({low:z.2f} to {high:z.2f})"
            lines.append(("Order", f"{sway}: {adds}"))
        return lines
