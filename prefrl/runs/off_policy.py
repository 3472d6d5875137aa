"""What a policy would earn, and how that compares with the behaviour in the problem's log.

The totals are those of the estimated table. Their error comes from the jackknife: groups of whole
units are left out in turn. A policy that was fitted to the log owes some choices to the luck of one
group, so for each group those choices are made again without it, and the group then judges them.
This is cross-fitting, as in double reinforcement learning (Kallus and Uehara 2020).
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from prefrl.base.arrays import Floats, Ints
from prefrl.data.dataset import Dataset
from prefrl.models.reward_model import RewardModel
from prefrl.planners.estimation import Frequencies, amounts_of, corrections, habit_of
from prefrl.planners.pessimism import ERRORS, best_q, plan_pessimistically
from prefrl.problems.base import Problem
from prefrl.runs.comparison import summarised
from prefrl.runs.learned_reward import TabularReward
from prefrl.tabular import planning
from prefrl.tabular.table import MDP

GROUPS = 20
FEWEST_UNITS = 4  # with fewer, stretches of time are left out in their place
LEFT_OUT = 1e-9  # a step's weight, so that what only its group did is still in the table
# Two discounts, whose totals differ by the long run alone. A longer one would trust a thin cell
# that happens never to be left.
LONG_RUN, SETTLING = 0.99, 0.95
DRAWS = 4000
HIDDEN = 0.3  # the error that bins leave in a change, as a share of it, in simulated operations
THIN = 5  # records of an action in a state, below which its spread is not known either
WORRYING = 0.05  # a share of the policy's steps, or of its episodes
MOST_PLACES = 10


def per_step(problem: Problem) -> bool:
    """Whether results on this problem are long-run means of a step, and no totals."""
    return bool(problem.mdp and problem.mdp.ongoing and problem.discount)


def margin(draws: Floats) -> Floats:
    """Half the width of the 90% interval of equally likely values (DRAWS, ...)."""
    return np.asarray(np.ptp(np.quantile(draws, [0.05, 0.95], axis=0), axis=0) / 2)


def _normals(seed: int, width: int) -> Floats:
    """(DRAWS, width), always the same, and in opposite pairs so that their mean is 0."""
    half = np.random.default_rng(seed).standard_normal((DRAWS // 2, width))
    return np.vstack([half, -half])


class Fitted(NamedTuple):
    """What a policy was planned for: mean step `rewards` (S, A), in which the log's outcomes and
    its reward have these `weights` (C,)."""

    rewards: Floats
    weights: Floats


class Jackknife:
    """Gives totals as equally likely values (DRAWS, C), whose mean is the estimate.

    Those of two policies are paired. The columns are the outcomes, then any reward of the log.
    """

    def __init__(self, problem: Problem) -> None:
        mdp = problem.mdp
        assert mdp is not None and mdp.log is not None
        self._problem, self._mdp, self._log = problem, mdp, mdp.log
        self._frequencies = Frequencies(mdp.log, mdp.states, mdp.actions, mdp.labels)
        self._amounts, self._groups = amounts_of(mdp.log), _groups(mdp.log)
        self._count = max(int(self._groups.max()) + 1, 2)
        self._logged = self._behaviour(np.ones(len(self._amounts)))

    def of(self, policy: Ints | Floats, fitted: Fitted | None = None) -> Floats:
        """A policy that was `fitted` to this log is judged by units that had no say in it."""
        first = planning.weights_at(self._mdp, policy, 0)
        amounts = self._amounts + corrections(self._log, self._mdp.labels, first)
        whole = self._frequencies.table(amounts)
        total, own, honest = self._total(whole, policy), [], []
        refit = fitted and self._refitting(policy, fitted, whole)
        for weights in self._weights():
            rest = self._frequencies.table(amounts, weights)
            own.append(self._pseudo_value(total, self._total(rest, policy)))
            if refit and not np.array_equal(other := refit(rest, weights), policy):
                totals = self._total(whole, other), self._total(rest, other)
                honest.append(self._pseudo_value(*totals))
            else:
                honest.append(own[-1])
        optimism = np.mean(own, axis=0) - np.mean(honest, axis=0)
        # The groups share most of their data, so their spread understates the optimism's own error.
        draws = total - optimism + self._errors(honest) + _normals(1, 1) * optimism / 2
        if self._mdp.labels.bins:  # their error is no matter of sampling, and more rows leave it
            plain = self._total(self._frequencies.table(self._amounts), policy)
            draws += _normals(2, 1) * (plain - total)
            draws += _normals(3, len(total)) * HIDDEN * (total - optimism - self._logged)
        return np.asarray(draws)

    def _refitting(self, policy: Any, fitted: Fitted, whole: MDP) -> Callable[[MDP, Floats], Ints]:
        """The learner cannot be run again. Where it agrees with pessimistic planning, that stands
        in for it, and elsewhere its choice stays."""
        mdp, log, terms = self._mdp, self._log, (self._problem.horizon, self._problem.discount)
        plan = plan_pessimistically(mdp, fitted.rewards, self._amounts @ fitted.weights, *terms)
        agrees = plan.q.argmax(axis=2) == policy
        cells, counts = log.states * mdp.actions + log.actions, log.counts(mdp.states, mdp.actions)
        values = planning.best_values(plan.q[0]) * (terms[1] or 1)

        def refit(rest: MDP, weights: Floats) -> Ints:
            left = np.bincount(cells, weights, counts.size).reshape(counts.shape)
            errors = plan.errors * np.sqrt(counts / np.maximum(left, 0.1))
            paid = (rest.mean_outcomes - whole.mean_outcomes)[0] @ fitted.weights
            shift = paid + ((rest.onward[0] - whole.onward[0]) @ values).reshape(paid.shape)
            offsets = plan.offsets + shift - plan.pool(shift)
            q = best_q(rest, fitted.rewards + paid - ERRORS * errors - offsets, *terms)
            return np.asarray(np.where(agrees, q.argmax(axis=2), policy))

        return refit

    def logged(self) -> Floats:
        """Those of the logged behaviour, over the same steps as a policy's."""
        values = [self._pseudo_value(self._logged, self._behaviour(w)) for w in self._weights()]
        return self._logged + self._errors(values)

    def _errors(self, pseudo_values: Sequence[Floats]) -> Floats:
        """(DRAWS, C), by Student's t."""
        count, spreads = self._count, pseudo_values - np.mean(pseudo_values, axis=0)
        scales = np.tile(np.random.default_rng(4).chisquare(count - 1, (DRAWS // 2, 1)), (2, 1))
        return np.asarray(_normals(0, count) @ spreads / np.sqrt(count * scales))

    def _weights(self) -> Iterator[Floats]:
        return (np.where(self._groups == group, LEFT_OUT, 1.0) for group in range(self._count))

    def _pseudo_value(self, whole: Floats, rest: Floats) -> Floats:
        return whole + (self._count - 1) * (whole - rest)

    def _total(self, table: MDP, policy: Ints | Floats) -> Floats:
        def discounted(discount: float | None) -> Floats:
            values = planning.outcome_values(table, policy, self._problem.horizon, discount)[0]
            return np.asarray(table.start[table.start > 0] @ values[table.start > 0])

        if not per_step(self._problem):
            return discounted(self._problem.discount)
        longer = max(LONG_RUN, min(self._problem.discount or 0, 0.9999))
        steps = 1 / (1 - longer) - 1 / (1 - SETTLING)
        return (discounted(longer) - discounted(SETTLING)) / steps

    def _behaviour(self, weights: Floats) -> Floats:
        """An episode that was cut off goes on in the table, acting as the log does there."""
        mdp, log, horizon, discount = (
            self._mdp,
            self._log,
            self._problem.horizon,
            self._problem.discount,
        )
        if mdp.ongoing:
            return np.asarray(
                weights @ self._amounts / weights.sum() * (1 if discount else horizon)
            )
        lengths, last = np.diff(log.offsets), log.offsets[1:] - 1
        cut = ~log.terminated & (discount is not None or lengths < horizon)
        # A log without next states does not say where its last step led, so that is played again.
        again = cut & ~mdp.allowed[log.next_states[last]].any(axis=1)
        shares = discount**log.clock if discount else (log.clock < horizon) * 1.0
        shares[last[again]] = 0
        totals = np.add.reduceat(shares[:, None] * self._amounts, log.offsets[:-1])
        if cut.any():
            table = self._frequencies.table(self._amounts, weights)
            habit = habit_of(log, mdp.states, mdp.actions, weights)
            values = planning.outcome_values(table, habit, horizon, discount)
            states = np.where(again, log.states[last], log.next_states[last])[cut]
            steps = (lengths - again)[cut]
            rest = values[np.minimum(steps, len(values) - 1), states]
            totals[cut] += ((discount or 1.0) ** steps)[:, None] * rest
        return np.asarray(np.average(totals, axis=0, weights=weights[log.offsets[:-1]]))


def _groups(log: Dataset) -> Ints:
    """(N,): each step's group. Whole units are dealt out, the longest first."""
    units = np.arange(len(log)) if log.units is None else np.unique_inverse(log.units)[1]
    sizes = np.bincount(units, np.diff(log.offsets))
    if len(sizes) < FEWEST_UNITS:
        return np.arange(len(log.states)) * min(GROUPS // 2, len(log.states)) // len(log.states)
    ranks = np.argsort(np.argsort(-sizes, kind="stable"))
    return np.repeat((ranks % GROUPS)[units], np.diff(log.offsets))


class OffPolicy(NamedTuple):
    """`fields` take the place of a result's own. `gains` are as those of a `Contrast`."""

    fields: dict[str, Any]
    findings: dict[str, Any]
    warnings: list[str]
    gains: Floats | None = None


def off_policy_evaluation(
    problem: Problem,
    policy: Any,
    model: RewardModel | None = None,
    learned: bool = False,
    baseline: Any = None,
    name: str = "",
) -> OffPolicy:
    """Against a `baseline` of this `name`, or else the logged behaviour. Nothing without a log.

    A `learned` policy comes from this log, with or without a reward `model`.
    """
    if (mdp := problem.mdp) is None or (log := mdp.log) is None:
        return OffPolicy({}, {}, [])
    policy, names = policy[: problem.policy_rows], mdp.labels.outcomes
    findings, warnings = _thinness(problem, mdp, log, policy)
    if per_step(problem):
        findings["per_step"] = True
    # A table of bins cannot tell what the best policy of the raw readings would earn.
    unknown = ("optimal_value", "loss_bound", "regret") if learned or model else ("optimal_value",)
    fields: dict[str, Any] = dict.fromkeys(unknown if mdp.labels.bins else ())
    if log.outcomes is None and log.rewards is None:
        return OffPolicy(fields, findings, warnings)

    jackknife = Jackknife(problem)
    ours = jackknife.of(policy, fitted_for(problem, mdp, log, model) if learned else None)
    logged = jackknife.logged()
    theirs = logged if baseline is None else jackknife.of(baseline[: problem.policy_rows])
    if not np.isfinite([ours, theirs, logged]).all():
        return OffPolicy(fields, findings, warnings)
    valued = log.rewards is not None and problem.step_discount == (problem.discount or 1)
    gains, unit = gains_from(ours - theirs, names, model, valued)
    fields |= _totals(names, ours, valued)
    fields["baseline"] = {
        "policy": "the log" if baseline is None else name,
        "value": None,
        **_totals(names, theirs, valued),
        "gain": None if gains is None else summarised(gains),
        "unit": unit,
    }
    if names:
        changes = _totals(names, ours - logged, False)["outcome_intervals"]
        findings["logged"] = {
            name: {"logged": was, "policy": fields["outcomes"][name]}
            | dict(zip(("low", "high"), changes[name], strict=True))
            for name, was in _totals(names, logged, False)["outcomes"].items()
        }
    return OffPolicy(fields, findings, warnings, gains)


def fitted_for(
    problem: Problem, mdp: MDP, log: Dataset, model: RewardModel | None
) -> Fitted | None:
    """The learned reward, or without one the log's own."""
    weights = np.zeros(len(mdp.labels.outcomes) + (log.rewards is not None))
    if model is not None:
        known = model.weights[model.features.blocks.get("outcomes", slice(0))]
        weights[: len(known)] = known
        return Fitted(TabularReward.of(problem, mdp, model).steps[0], weights)
    weights[-1] = 1
    return None if log.rewards is None else Fitted(mdp.mean_rewards[0], weights)


def _totals(names: Sequence[str], values: Floats, valued: bool) -> dict[str, Any]:
    """The keys `outcomes`, `outcome_intervals` and, if it is known, `value`."""
    means, margins = values.mean(axis=0), margin(values)
    spans = np.column_stack([means - margins, means + margins]).tolist()
    return {
        "outcomes": dict(zip(names, means.tolist(), strict=False)) or None,
        "outcome_intervals": dict(zip(names, spans, strict=False)) or None,
        **({"value": float(means[-1])} if valued else {}),
    }


def gains_from(
    changes: Floats, names: Sequence[str], model: RewardModel | None, valued: bool
) -> tuple[Floats | None, str | None]:
    """The estimate and then equally likely values, which also allow for doubt about the weights,
    and the outcome that is their unit."""
    if model is not None and model.draws is not None and names and model.draws[:, 0].all():
        worths, changes = model.draws / np.abs(model.draws[:, :1]), changes[:, : len(names)]
        drawn = (changes * np.random.default_rng(0).choice(worths, len(changes))).sum(axis=1)
        return np.append(changes.mean(axis=0) @ np.median(worths, axis=0), drawn), names[0]
    return (np.append(changes[:, -1].mean(), changes[:, -1]) if valued else None), None


def _thinness(
    problem: Problem, mdp: MDP, log: Dataset, policy: Ints
) -> tuple[dict[str, Any], list[str]]:
    """The finding `thin`, and warnings about where the policy leaves what the log knows."""
    counts, use = log.counts(mdp.states, mdp.actions), np.zeros(mdp.allowed.shape)
    flows = planning.occupancy(mdp, policy, problem.horizon, problem.discount or 1.0)
    for step, flow in enumerate(flows[:-1]):
        use += flow[:, None] * planning.weights_at(mdp, policy, step)
    thin = np.where(counts < THIN, use, 0.0)
    order = np.argsort(-thin, axis=None, kind="stable")[: min(MOST_PLACES, np.count_nonzero(thin))]
    places = [
        {
            "state": mdp.labels.state(s),
            "action": mdp.labels.action(a),
            "records": int(counts[s, a]),
            "visits": float(thin[s, a] / (use.sum() if per_step(problem) else 1)),
        }
        for s, a in (divmod(int(cell), mdp.actions) for cell in order)
    ]
    warnings = []
    ended = np.isin(np.arange(mdp.states), log.next_states[log.ends])
    unexplored = ~mdp.allowed.any(axis=1) & ~ended
    if (lost := float((use * mdp.expect(unexplored[mdp.next_states])[0]).sum())) > WORRYING:
        warnings.append(
            f"In {min(lost, 1):.0%} of its episodes the policy gets to a state in which the log "
            "has no action. Its outcomes count nothing from there on."
        )
    if (share := thin.sum() / use.sum()) > WORRYING:
        warnings.append(
            f"The log is too thin to say what the policy does in {share:.0%} of its steps: they "
            f"have fewer than {THIN} records, such as {places[0]['action']!r} in "
            f"{places[0]['state']!r}. Its outcomes may be further off than their intervals say."
        )
    return {"thin": places}, warnings
