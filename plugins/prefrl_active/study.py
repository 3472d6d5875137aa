"""One run of the learner."""

import numpy as np

from prefrl import Assessment, Ints, Status, World
from prefrl.toolkit import random_policy
from prefrl_active import questions
from prefrl_active.events import Events
from prefrl_active.exploration import Experience
from prefrl_active.model import Model
from prefrl_active.posterior import Posterior
from prefrl_active.prior import new_prior
from prefrl_active.questions import History, Pool, choose_pair, fingerprint
from prefrl_active.tune import T

MOST_QUESTIONS = 500


class Study:
    """Explore, and then ask one question after another."""

    def __init__(self, world: World, known_dynamics: bool) -> None:
        self.world, self.events = world, Events.of(world)
        self.prior = new_prior(self.events, world.continuing)
        self.posterior = Posterior(self.prior, world.rng)
        self.pool, self.history = Pool(world, self.events), History()
        self.experience = None if known_dynamics else Experience(self.events, world.allowed)
        self.model = (
            self.experience.model()
            if self.experience
            else Model.from_table(self.events, world.dynamics())
        )
        for earlier in world.earlier_comparisons():
            first, second = self.events.mean(earlier.first), self.events.mean(earlier.second)
            self.posterior.observe(first - second, earlier.answer)
            marks = (fingerprint(np.flatnonzero(side), side[side != 0]) for side in (first, second))
            self.history.record(*marks, earlier.answer)
        for _ in range(5 if world.earlier_comparisons() else 0):
            self.infer()
        self.infer()

    def run(self) -> None:
        world = self.world
        world.recommend(self.policy)
        world.assess(self.assessment)
        world.expect_queries(min(world.budget.queries or MOST_QUESTIONS, MOST_QUESTIONS))
        self.explore()
        self.pool.play(np.array([random_policy(world) for _ in range(16)]))
        while world.running() and world.queries < MOST_QUESTIONS and self.ask():
            self.infer()

    def explore(self) -> None:
        if self.experience is None:
            return
        world = self.world
        steps = min(T("visits", 2000) * self.events.cells, 30_000 if world.black_box else 1_000_000)
        total = int(steps // world.horizon) + 1
        if world.budget.episodes is not None:
            total = min(total, world.budget.episodes // 2)
        while world.episodes < total and world.running():
            size = min(1 + world.episodes // 4, total - world.episodes)
            self.experience.explore(world, self.model, size)
            self.model = self.experience.model()

    def infer(self) -> None:
        draws = self.posterior.draw(int(min(T("draws", 512), 4e6 / len(self.prior.family))))
        if len(self.pool.batches) > 1 and T("norm", 1):
            returns = self.pool.counts @ self.prior.basis @ draws.effects
            spread = (returns.var(axis=0) + draws.noise**2).reshape(-1, self.posterior.each)
            size = np.repeat(np.sqrt(spread.mean(axis=1)), self.posterior.each)
            draws = draws._replace(effects=draws.effects / size, noise=draws.noise / size)
        self.draws = draws
        self.reward = self.prior.basis @ draws.effects.mean(axis=1, keepdims=True)

    def ask(self) -> bool:
        world, pool, draws, basis, rng = (
            self.world,
            self.pool,
            self.draws,
            self.prior.basis,
            self.world.rng,
        )
        count = int(np.clip(3e8 // self.model.work, 2, T("policies", 24)))
        chosen = rng.choice(len(draws.noise), count, replace=False)
        rewards = np.hstack([self.reward, basis @ draws.effects[:, chosen]])
        rewards += 1e-9 * rng.standard_normal(rewards.shape)
        policies = self.model.best_policies(rewards)
        values = draws.effects.T @ (basis.T @ self.model.expected_events(policies))
        stakes = values - values[:, :1]
        questions.MEANS[0] = stakes.mean(axis=0)
        stakes -= stakes.mean(axis=0)
        if T("pow", 0):
            stakes /= (stakes.std(axis=0) + 1e-9) ** T("pow", 0)

        plays = policies[np.arange(int(T("plays", 48))) % len(policies)]
        wild = random_policy(world)
        for policy in plays[len(plays) // 2 :]:
            steps = rng.random(world.horizon) < T("wild", 1.5) / world.horizon
            policy[steps] = wild[rng.permutation(world.horizon)[: steps.sum()]]
        pool.play(plays)
        if not world.running():
            return False
        returns = pool.counts @ basis @ draws.effects
        choice = choose_pair(returns, draws, stakes, self.history.welcome(pool.prints), rng)
        if choice is None:
            return False
        first, second, merit = choice
        answer = world.compare(pool.batches[first], pool.batches[second])
        self.history.record(pool.prints[first], pool.prints[second], answer)
        sides = pool.counts[[first, second]].toarray()
        self.posterior.observe(sides[0] - sides[1], answer)
        pool.keep(np.argsort(-merit, kind="stable")[: int(T("pool", 100))])
        return True

    def policy(self) -> Ints:
        return np.asarray(self.model.best_policies(self.reward)[0])

    def assessment(self) -> Assessment:
        world, draws, policy = self.world, self.draws, self.policy()
        count = int(np.clip(6e8 // self.model.work, 8, 128))
        chosen = np.linspace(0, len(draws.noise) - 1, count).astype(int)
        confidence = np.ones(policy.shape)
        for step, q in self.model.backups(self.prior.basis @ draws.effects[:, chosen]):
            held = q[np.arange(world.states), policy[step]]
            confidence[step] = (held >= q.max(axis=1) - 0.02).mean(axis=1)
        choices = world.reachable & (world.allowed.sum(axis=1) > 1)
        return Assessment(np.where(choices, Status.OPEN, Status.NO_CHOICE), confidence)
