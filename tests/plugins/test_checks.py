import importlib.util
import itertools

import numpy as np
import pytest

from prefrl import MDP, Answer, Fold, testing, toolkit
from prefrl.registry.loading import default_registry

BUILT_IN = [entry.name for entry in default_registry().entries if entry.package == "prefrl"]
BUILT_IN.remove("llm")  # which needs a server, as in tests/oracles
if importlib.util.find_spec("stable_baselines3") is None:
    BUILT_IN.remove("sb3")


@testing.parametrize_with_checks(*BUILT_IN)
@pytest.mark.slow
def test_every_built_in_conforms(check):
    assert check() != ""


class Duellist:
    """A correct learner, whose parts the broken ones replace."""

    def learn(self, world):
        self.best = toolkit.random_policy(world)
        self.announce(world)
        batches = world.new_batches(2)
        while self.running(world):
            rival = self.rival(world)
            for batch, policy in zip(batches, (self.best, rival), strict=True):
                world.clear(batch)
                world.collect(batch, policy, 1)
            if world.running() and self.loses(world, world.compare(*batches)):
                self.best = rival

    def announce(self, world):
        world.recommend(lambda: self.best)

    def running(self, world):
        return world.running()

    def rival(self, world):
        return toolkit.random_policy(world)

    def loses(self, world, answer):
        return answer == Answer.SECOND


class Unseeded(Duellist):
    def rival(self, world):
        return np.random.default_rng().integers(3, size=self.best.shape)


class Spendthrift(Duellist):
    def running(self, world):
        world.play(self.best)
        return True


class Trespasser(Duellist):
    def rival(self, world):
        return world.rng.integers(world.actions, size=self.best.shape)


class NoTies(Duellist):
    def loses(self, world, answer):
        return {Answer.FIRST: False, Answer.SECOND: True, Answer.SKIP: False}[answer]


class NoSkips(Duellist):
    def loses(self, world, answer):
        return [False, True, False][answer]


class Silent(Duellist):
    def announce(self, world):
        pass


class Meddler(Duellist):
    def announce(self, world):
        world.recommend(lambda: toolkit.random_policy(world))


class Peeker(Duellist):
    def loses(self, world, answer):
        return world._host.paid.sum() > 2


class Coin:
    states, actions, horizon = 3, 1, 1

    def reset(self, rng):
        return 0

    def step(self, state, action, rng):
        return 1 + int(rng.random() < 0.5), 1.0, True

    def table(self):
        return MDP.from_rows([(0, 0, 1, 0.5, 1), (0, 0, 2, 0.5, 1)])


class BentCoin(Coin):
    def table(self):
        return MDP.from_rows([(0, 0, 1, 0.45, 1), (0, 0, 2, 0.55, 1)])


class WildCoin(Coin):
    def step(self, state, action, rng):
        return super().step(state, action, np.random.default_rng())


class GenerousCoin(Coin):
    reward_range = (0, 0.5)


class TwoFaced:
    def score(self, trajectory):
        return trajectory.rewards.sum()

    def fold(self):
        return Fold(0.0, lambda best, reward, _: max(best, reward), lambda best, _: best)


counter = itertools.count()
BROKEN = [
    ("learner", Unseeded(), "same_seed_same_result", "differ"),
    ("learner", Spendthrift(), "keeps_budgets", "world.running"),
    ("learner", Trespasser(), "takes_only_allowed_actions", "not allowed"),
    ("learner", NoTies(), "handles_ties", "KeyError"),
    ("learner", NoSkips(), "handles_skips", "IndexError"),
    ("learner", Silent(), "recommends_at_any_moment", "no recommendation"),
    ("learner", Meddler(), "recommends_at_any_moment", "changed the run"),
    ("learner", Peeker(), "sees_rewards_only_through_answers", "other rewards"),
    ("oracle", lambda a, b: a.mean > b.mean, "gives_answers", "not a prefrl.Answer"),
    ("oracle", lambda a, b: Answer(next(counter) % 3), "same_seed_same_answers", "other answers"),
    ("oracle", lambda a, b: Answer.FIRST, "side_bias", "same side"),
    ("reward", lambda t: float("inf"), "scores_are_finite", "scored inf"),
    ("reward", lambda t: next(counter), "same_trajectory_same_score", "changed"),
    ("reward", TwoFaced(), "shortcuts_agree_with_score", "disagree"),
    (
        "environment",
        lambda: MDP.from_rows([(0, 0, 1, 1, next(counter))]),
        "builds_the_same_problem_twice",
        "different problems",
    ),
    ("environment", WildCoin(), "same_seed_same_steps", "other steps"),
    ("environment", GenerousCoin(), "rewards_stay_in_range", "outside"),
    ("environment", BentCoin(), "table_agrees_with_steps", "the table gives"),
]


@testing.parametrize_with_checks(Duellist(), Coin())
@pytest.mark.slow
def test_the_correct_examples_conform(check):
    assert check() != ""


@pytest.mark.parametrize(("kind", "component", "name", "message"), BROKEN)
def test_a_broken_example_is_caught(kind, component, name, message):
    (check,) = (check for check in testing.checks(component, kind) if check.name == name)
    with pytest.raises(AssertionError, match=message):
        check()


def test_every_check_has_a_broken_example():
    names = {c.name for spec in ("bsad", "bt", "additive", "lottery") for c in testing.checks(spec)}
    assert names == {name for _, _, name, _ in BROKEN}


@pytest.mark.slow
def test_the_command_reports_a_side_bias(cli):
    assert "a bias" in cli("check", "cloglog").out and "no clear bias" in cli("check", "bt").out


@pytest.mark.slow
def test_the_command_fails_with_status_1(cli, tmp_path, fresh_registry):
    (path := tmp_path / "lefty.py").write_text(
        "import prefrl\n@prefrl.hookimpl\n"
        "def prefrl_oracles(): return {'lefty': lambda a, b: prefrl.Answer.FIRST}"
    )
    status, out, _ = cli("check", "lefty", "--plugin", path)
    assert status == 1 and "1 of 3 checks failed" in out
