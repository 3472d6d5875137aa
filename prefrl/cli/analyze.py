"""prefrl analyze"""

from collections.abc import Iterator
from typing import Any

import click

import prefrl
from prefrl.cli import options
from prefrl.views.blocks import Block, Facts, Table, number


@click.command()
@options.problem_options
@click.option(
    "--oracle", metavar="SPEC", help="A simulated rater [zero-one, beside bt and probit]."
)
@options.json_option
@options.plugin_options
def analyze(as_json: bool, **problem: Any) -> None:
    """Say how hard a problem is, and which batch size to use."""
    found = prefrl.analyze(**problem)
    if as_json:
        options.print_json(found.to_dict())
    else:
        options.show(*_view(found))


def _view(found: "prefrl.Analysis") -> Iterator[Block]:
    from prefrl.base.numerals import counted, figure

    size = f"{counted(found.states, 'states')}, {counted(found.actions, 'actions')}, "
    size += f"discount {found.discount:g}" if found.discount else f"horizon {found.horizon:,}"
    lines = [
        ("Problem", f"{found.env}; reward {found.reward or 'none'}"),
        ("Size", size),
        ("Optimal value", number(found.optimal_value)),
        ("Random play", number(found.uniform_value)),
    ]
    if found.decisions is not None:
        tied = "" if found.tied is None else f", of which {found.tied:,} are tied"
        counts = f"{found.decisions:,} can occur{tied}; {found.unreachable:,} cannot be reached"
        lines += [("Decisions", counts), ("Least reach", f"{number(found.min_reach)}")]
    if found.min_gap is not None:
        lines.append(("Value gaps", f"{number(found.min_gap)} to {number(found.max_gap)}"))
    verdicts = {True: "holds", False: "fails", None: "not checked"}
    lines.append(
        ("Assumption 1", f"{verdicts[found.assumption_1]} (one policy is best from every step)")
    )
    if found.batches:
        bound = f" (Lemma 1 asks for {figure(found.lemma_1_batch)})" if found.lemma_1_batch else ""
        smallest = f"{found.smallest_batch or 'none'}{'' if found.exact else ', approximately'}"
        lines.append(("Smallest batch", smallest + bound))
    yield Facts(lines)

    if found.batches:
        oracles = list(dict.fromkeys(row.oracle for row in found.batches))
        chance = {(row.oracle, row.batch_size): row.win_probability for row in found.batches}
        other_winner = {True: "another", False: "none"}
        rows = [
            (
                str(row.batch_size),
                *(f"{chance[oracle, row.batch_size]:.6f}" for oracle in oracles),
                "the best action" if row.best_wins else other_winner[row.condorcet_winner],
                figure(row.queries),
            )
            for row in found.batches
            if row.oracle == found.oracle
        ]
        names = [oracle.partition(":")[0] for oracle in oracles]
        rough = "" if found.exact else ", approximately"
        yield f"The chance that the best action wins its closest duel{rough}:"
        last = f"Condorcet winner ({names[0]})", f"bsad's queries ({names[0]})"
        yield Table(("batch size", *names, *last), rows)
    yield found.advice
