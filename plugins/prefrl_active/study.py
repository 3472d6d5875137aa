"""One run of the learner. Nothing that shapes a question reads the cap on queries."""

import numpy as np

from prefrl import Answer, Assessment, Comparison, Ints, Status, World
from prefrl.toolkit import frame_length, random_policy
from prefrl_active.events import Events
from prefrl_active.exploration import Experience
from prefrl_active.model import Model
from prefrl_active.pool import History, Pool, fingerprint
from prefrl_active.posterior import Draws, Posterior
from prefrl_active.prior import Singles, new_prior
from prefrl_active.questions import Choice, choose_pair, stakes_of

MOST_QUESTIONS = 1000  # each takes longer than the last, and teaches less
PATIENCE = 100  # ties and skips in a row
RIVALS = 24  # policies drawn for each question
PLAYS = 48  # episodes played for each question
KEPT = 100  # trajectories kept for the next
SLIPS = 1.5  # random steps in an episode that is meant to stray from its policy
SURVEY = 4  # every so many questions, one side is the likeliest to hold an overlooked prize
PROMISING = 0.02  # if the chance of that is at least this
TOLERANCE = 0.05  # a loss that does not count, as a share of the spread of returns
SURE = 0.9  # the confidence at which nothing but ties makes a decision equivalent
WORK = 2e8  # operations to spend on planning for one question or assessment
FARTHEST = 1000  # steps planned past the frame of a continuing problem


class Study:
    """Explore, play the policies that might be best, ask, and infer, over and over."""

    def __init__(self, world: World, known_dynamics: bool) -> None:
        self._world, self._events = world, Events.of(world)
        self._prior = new_prior(self._events, world.continuing)
        self._posterior = Posterior(self._prior, world.rng)
        self._pool, self._history = Pool(world, self._events), History()
        self._experience = None if known_dynamics else Experience(world, self._events)
        self._model = (
            self._experience.model
            if self._experience
            else Model.from_table(self._events, world.dynamics())
        )
        self._beyond = min(frame_length(world.discount), FARTHEST) if world.continuing else 0
        cap = world.budget.episodes
        self._plays = PLAYS if cap is None else int(np.clip(cap // 100, 2, PLAYS))
        # Breaks ties between actions, so that results do not depend on how they are numbered.
        self._whim = 1e-6 * world.rng.standard_normal((self._events.size, 1), np.float32)
        self._heard: set[Answer] = set()
        for comparison in world.earlier_comparisons():
            self._recall(comparison)
        self._draws, self._reward = self._infer()

    def run(self) -> None:
        world = self._world
        world.recommend(self._policy)
        world.assess(self._assessment)
        caps = world.budget.queries, world.budget.episodes and world.budget.episodes // self._plays
        world.expect_queries(min(cap for cap in (*caps, MOST_QUESTIONS) if cap is not None))

        if not (world.reachable & (world.allowed.sum(axis=1) > 1)).any():
            world.note("No state has a choice of action, so there is nothing to ask.")
            return
        self._pool.play(np.array([random_policy(world) for _ in range(1 + self._plays // 3)]))
        undecided = 0
        while world.running() and world.queries < MOST_QUESTIONS and undecided < PATIENCE:
            # Further episodes may turn up a trajectory that the first ones missed.
            choice = self._choose() or self._choose() or self._choose()
            if choice is None or not world.running():
                break
            undecided = 0 if self._ask(choice) < Answer.TIE else undecided + 1

        if not world.running():
            return
        if world.queries >= MOST_QUESTIONS:
            world.note(f"active asks at most {MOST_QUESTIONS:,} questions.")
        elif undecided >= PATIENCE:
            world.note(f"active stopped after {PATIENCE} ties or skips in a row.")
        else:
            world.note("active found nothing more to ask.")

    def _recall(self, comparison: Comparison) -> None:
        first, second = self._events.mean(comparison.first), self._events.mean(comparison.second)
        marks = [fingerprint(np.flatnonzero(side), side[side != 0]) for side in (first, second)]
        self._history.record(marks[0], marks[1], comparison.answer)
        self._heard.add(comparison.answer)
        self._posterior.observe(first - second, comparison.answer)

    def _choose(self) -> Choice | None:
        world, pool, basis = self._world, self._pool, self._prior.basis
        effects, raters = self._draws
        if not world.running():
            return None
        if self._experience:
            self._experience.explore()
            self._model = self._experience.model

        count = int(np.clip(WORK // self._model.work, 2, RIVALS))
        drawn = basis @ effects[:, world.rng.choice(effects.shape[1], count, replace=False)]
        surprises = self._overlooked()
        survey = (world.queries + 1) % SURVEY == 0 and surprises.sum() > PROMISING
        if survey:
            drawn[:, -1:] = basis @ surprises
        rewards = np.hstack([self._reward, drawn])
        rewards += 1e-5 * world.rng.standard_normal(rewards.shape, np.float32)
        policies = self._model.best_policies(rewards, self._beyond)
        stakes = stakes_of((self._model.expected_events(policies) @ basis @ effects).T)

        pool.play(self._vary(policies))
        welcome = self._history.welcome(pool.prints)
        if survey and pool.batches:
            touched = (pool.counts @ basis).astype(bool)
            promise = np.asarray(touched @ surprises)[:, 0] * welcome.any(axis=1)
            if promise.max() > PROMISING:
                others = np.arange(len(promise)) != promise.argmax()
                welcome[np.ix_(others, others)] = 0
        return choose_pair(self._returns(effects), raters, stakes, welcome, world.rng)

    def _overlooked(self) -> Singles:
        """(D, 1): the chance that each effect is a prize that the recommendation misses."""
        pool, chances = self._pool, self._posterior.jackpots()
        if pool.batches:
            favourite = pool.counts[[int((pool.counts @ self._reward).argmax())]]
            held = (favourite @ self._prior.basis).indices
            chances[np.intersect1d(held, self._posterior.judged)] = 0
        return chances

    def _vary(self, policies: Ints) -> Ints:
        """The policies to play, half of them with a few random steps."""
        world = self._world
        plays, wild = policies[np.arange(self._plays) % len(policies)], random_policy(world)
        for policy in plays[len(plays) // 2 :]:
            steps = world.rng.random(world.horizon) < SLIPS / world.horizon
            policy[steps] = wild[world.rng.permutation(world.horizon)[: steps.sum()]]
        return plays

    def _ask(self, choice: Choice) -> Answer:
        pool, (first, second, merits) = self._pool, choice
        answer = self._world.compare(pool.batches[first], pool.batches[second])
        self._history.record(pool.prints[first], pool.prints[second], answer)
        self._heard.add(answer)
        if answer != Answer.SKIP:
            sides = pool.counts[[first, second]].toarray()
            self._posterior.observe(sides[0] - sides[1], answer)
            self._draws, self._reward = self._infer()
        pool.keep(np.argsort(-merits, kind="stable")[:KEPT])
        return answer

    def _infer(self) -> tuple[Draws, Singles]:
        """Draws from the posterior, and their mean reward (events, 1).

        Answers do not tell a reward's unit, so each draw is scaled to give returns a spread of 1.
        """
        effects, raters = self._posterior.draw()
        variance = self._returns(effects).var(axis=0) if self._pool.batches else 1.0
        spread = np.sqrt(variance + 3 * raters.noise**2)
        effects /= spread
        judged = self._posterior.judged  # the others have a mean of exactly 0
        reward = self._prior.basis[:, judged] @ effects[judged].mean(axis=1, keepdims=True)
        return Draws(effects, raters._replace(noise=raters.noise / spread)), reward

    def _returns(self, effects: Singles) -> Singles:
        """(N, M): the return of each trajectory in the pool under each draw."""
        return np.asarray(self._pool.counts.astype(np.float32) @ self._prior.basis @ effects)

    def _policy(self) -> Ints:
        return np.asarray(self._model.best_policies(self._reward + self._whim, self._beyond)[0])

    def _assessment(self) -> Assessment:
        """The share of draws in which no other action is noticeably better."""
        world, policy, (effects, raters) = self._world, self._policy(), self._draws
        count = int(np.clip(2 * WORK // self._model.work, 16, effects.shape[1]))
        chosen = np.linspace(0, effects.shape[1] - 1, count).astype(int)
        tolerance = np.maximum(TOLERANCE, raters.margin * raters.noise)[chosen]
        confidence = np.empty(policy.shape)
        for step, q in self._model.backups(self._prior.basis @ effects[:, chosen], self._beyond):
            held = q[np.arange(world.states), policy[step]]
            confidence[step] = (held >= q.max(axis=1) - tolerance).mean(axis=1)

        # Before any answer, and where an action is untried, the choice is a guess.
        options, heard = world.allowed.sum(axis=1), self._heard - {Answer.SKIP}
        blind = np.full(policy.shape, not heard)
        if self._experience:
            blind |= ((self._experience.visits == 0) & world.allowed).any(axis=2)
        confidence = np.where(blind, 1 / np.maximum(options, 1), confidence)
        if heard != {Answer.TIE}:
            return Assessment(confidence=confidence)
        status = np.where(confidence >= SURE, Status.EQUIVALENT, Status.OPEN)
        choices = world.reachable & (options > 1)
        return Assessment(np.where(choices, status, Status.NO_CHOICE), confidence)
