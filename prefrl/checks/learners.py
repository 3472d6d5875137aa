"""What every learner must do."""

from typing import Any

from prefrl.base.errors import PluginError
from prefrl.checks.fixtures import Scripted, Slide, require, small_mdp
from prefrl.data.declarations import Need, Offer
from prefrl.data.trajectories import Answer
from prefrl.models.result import Result
from prefrl.protocols.parts import Learner
from prefrl.registry.abilities import needs, offers
from prefrl.runs.composition import assemble
from prefrl.runs.run import Run

NO_COMPARISONS = "does not apply to a learner that takes numbers"


def _takes_numbers(learner: Learner) -> bool:
    return Need.NUMBERS in needs(learner)


def _problem(learner: Learner, barred: bool = False, rewards_reversed: bool = False) -> object:
    if Offer.TABULAR in offers(learner):
        return small_mdp(barred=barred, rewards_reversed=rewards_reversed)
    return Slide(rewards_reversed)


def _run(
    learner: Learner,
    oracle: Scripted | None = None,
    env: object = None,
    episodes: int = 3000,
    queries: int = 20,
    **watching: Any,
) -> tuple[Run, Result]:
    judge = None if _takes_numbers(learner) else oracle or Scripted()
    if Offer.TABULAR not in offers(learner):  # continuous episodes run in plain Python
        episodes = min(episodes, 100)
    mix = assemble(learner, judge, env or _problem(learner), episodes=episodes, queries=queries)
    run = Run(mix, seed=3, **watching)
    return run, run.execute()


def same_seed_same_result(learner: Learner) -> None:
    first, second = Scripted(), Scripted()
    require(
        _run(learner, first)[1] == _run(learner, second)[1] and first.questions == second.questions,
        "two runs with one seed differ. Draw only from world.rng, and keep no state between runs.",
    )


def keeps_budgets(learner: Learner) -> None:
    for episodes, queries in (0, 20), (1, 20), (7, 20), (3000, 0), (3000, 1), (3000, 3):
        require(
            not _run(learner, episodes=episodes, queries=queries)[0].unwound,
            f"with caps of {episodes} episodes and {queries} queries it went on until the world "
            "stopped it. Ask world.running() before each episode and comparison.",
        )


def takes_only_allowed_actions(learner: Learner) -> None:
    _run(learner, env=_problem(learner, barred=True), curve=True)


def handles_ties(learner: Learner) -> str | None:
    if _takes_numbers(learner):
        return NO_COMPARISONS
    _run(learner, Scripted(Answer.TIE), curve=True)
    return None


def handles_skips(learner: Learner) -> str | None:
    if _takes_numbers(learner):
        return NO_COMPARISONS
    _run(learner, Scripted(Answer.SKIP), curve=True)
    return None


def recommends_at_any_moment(learner: Learner) -> None:
    missing = []
    watched, result = _run(
        learner, curve=True, on_progress=lambda run: missing.append(run.outputs.policy is None)
    )
    require(
        watched.outputs.policy is not None and not any(missing),
        "it had no recommendation at some point. Call world.recommend() before the first episode.",
    )
    unwatched = _run(learner)[1]
    require(
        result == unwatched or unwatched != _run(learner)[1],  # or its runs never repeat
        "reading its recommendation changed the run. That function must not draw or update.",
    )


def sees_rewards_only_through_answers(learner: Learner) -> str | None:
    if _takes_numbers(learner):
        return NO_COMPARISONS

    def behaviour(rewards_reversed: bool) -> object:
        oracle = Scripted()
        result = _run(learner, oracle, _problem(learner, rewards_reversed=rewards_reversed))[1]
        return oracle.questions, result.steps, result.policy

    if (usual := behaviour(False)) != behaviour(True):
        require(usual == behaviour(False), "this cannot be told, since its runs do not repeat.")
        raise PluginError("other rewards with the same answers changed its run.")
    return None


CHECKS = (
    same_seed_same_result,
    keeps_budgets,
    takes_only_allowed_actions,
    handles_ties,
    handles_skips,
    recommends_at_any_moment,
    sees_rewards_only_through_answers,
)
