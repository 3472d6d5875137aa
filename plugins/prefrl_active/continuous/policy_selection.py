"""The planner that the loop sees. It runs the others, and chooses among their policies by trials.

Trials are scored by the learned reward, so they cost no answer.
"""

from collections import deque

import numpy as np

from prefrl import Actor, Assessment, Floats, Learner, Network, Singles
from prefrl.planners import PrototypePlanner, ReplayBuffer, Trainer
from prefrl.toolkit import ContinuousFeatures
from prefrl_active.belief import Belief

OUTING = 250  # steps for which the policy and a rival are played before a question
RIVALS = 24  # recent pairs of episodes that say what is at stake
ROUND = 5  # answers between stretches of training
STRETCH = 50_000  # steps of training in a round, and twice as many at a time after the last
CHALLENGE = 16_000  # steps at a time in which a learner may show that it would beat a table
LAST_TRAINING = 2_500_000  # the most steps after the last answer, unless the run has a cap
PATIENCE = 4  # stretches without a gain that end the training
FRESH_STARTS = 2  # searches from nothing that challenge the practised one
ROOMY = 1_000_000  # steps that must be left for a sprinter, which replaces the fresh starts
TRIALS = 8  # episodes on which policies are compared, the same for each
CLOSE = 0.02  # a smaller difference does not count, as a share of the lead over doing nothing
CATCHING_UP = 0.2  # the share of its lag that a challenger must make up in a stretch
SURE = 0.8  # the share of the posterior that must prefer a policy to the table's first


class PolicySelection:
    """Plans with a `table` if there is one, and at the end, or else, with a `learner`.

    Without a table, a `sprinter` has a go before that: a learner that is quicker but may go wrong.
    """

    def __init__(
        self,
        buffer: ReplayBuffer,
        features: ContinuousFeatures,
        table: PrototypePlanner | None,
        learner: Learner | None,
        sprinter: Learner | None,
    ) -> None:
        self._buffer, self._world, self._features = buffer, buffer.world, features
        world, self._table = buffer.world, table
        self._trainer = learner and Trainer(buffer, learner, None if table else world.start)
        self._sprinter = sprinter and Trainer(buffer, sprinter, None)
        self._policy: Actor = world.start or buffer.idle
        self._record: Floats | None = None  # its mean features in the trials
        self._stretch = max(STRETCH, 4 * world.horizon)
        self._trials = TRIALS
        self._trained = 0  # the answers behind the latest round
        self._leads: deque[Floats] = deque(maxlen=RIVALS)  # rivals' features, less the policy's
        self._pair_off()

    def rivals(self, belief: Belief, optimistic_reward: Singles | None) -> Floats:
        """Bring the policy up to date, and play it and one rival from the same start."""
        world, buffer, features = self._world, self._buffer, self._features
        buffer.release()
        if self._table:
            self._table.update(features)
            self._recommend(self._table.policy(belief.reward))
            rival = self._table.policy(
                belief.sample(1)[:, 0] if optimistic_reward is None else optimistic_reward
            )
        else:
            self._practise(belief)
            rival = buffer.actions.astray(self._policy, 0.2, 8, world.rng)
        seed = int(world.rng.integers(2**31))
        ours, theirs = (
            buffer.play(p, OUTING, seed) for p in (self._policy, buffer.slipping(rival))
        )
        if ours and theirs:
            self._leads.append(features.mean([theirs]) - features.mean([ours]))
        return np.array([np.zeros(features.size), *self._leads])

    def settle(self, belief: Belief) -> None:
        """Plan in earnest: make tables until two agree, and then let the learner try."""
        world = self._world
        self._buffer.release(1.0)
        self._end = world.budget.steps or world.steps + LAST_TRAINING
        if not belief.heard or not self._buffer.allowance(1):
            if self._table and belief.heard:
                self._table.update(self._features)
                self._recommend(self._table.policy(belief.reward))
            return
        room = self._buffer.allowance(LAST_TRAINING) // (10 * world.horizon)
        self._trials = min(max(room, 1), TRIALS)  # so that they leave most of a cap for training
        if not self._table or self._finished():
            self._contest(self._policy, belief)
        floor = self._score(self._trial(self._buffer.idle), belief)
        scores: list[float] = []
        for policy in self._table.finalists(self._features, belief.reward) if self._table else ():
            scores = sorted([*scores, self._contest(policy, belief)], reverse=True)
            if len(scores) > 1 and scores[0] - scores[1] < CLOSE * (scores[0] - floor):
                break
        if not self._trainer or not np.isfinite(floor):
            return
        if not self._table:
            self._search(self._trainer, belief, floor)
            return
        # A table is too coarse to come to rest on a spot, which a linear policy does well.
        begun = floor
        if isinstance(self._policy, Network):
            likeness = self._table.likeness(self._policy, self._buffer.played[-self._trials :])
            if (score := self._contest(likeness, belief)) > floor:
                self._trainer.policy, begun = likeness, score
        lag = self._score(self._record, belief) - begun
        self._train(self._trainer, belief, max(CHALLENGE, 4 * world.horizon), floor, lag)

    def assess(self, belief: Belief) -> Assessment:
        """Nothing is claimed: neither planner knows how far from the best its policy is."""
        return Assessment()

    def _finished(self) -> bool:
        """The run began with a policy and asked nothing, as after the last answer was changed."""
        return self._world.start is not None and not self._world.queries

    def _practise(self, belief: Belief) -> None:
        """Train for a stretch, if a round is over."""
        world, trainer = self._world, self._trainer
        answers = len(world.earlier_comparisons()) + world.queries
        due = answers % ROUND == 0 or (world.start is None and not world.queries)
        if trainer and due and belief.heard and answers > self._trained:
            self._trained, text = answers, "Practising what the answers have taught"
            if policy := trainer.train(self._features, belief.reward, self._stretch, text):
                self._recommend(policy)
                self._pair_off()

    def _search(self, trainer: Trainer, belief: Belief, floor: float) -> None:
        """Go on with the practised search, among others that begin from nothing."""

        def afresh(rival: Trainer) -> None:
            rival.policy, lag = None, self._score(self._record, belief) - floor
            self._train(rival, belief, 2 * self._stretch, floor, lag)

        starts = 0 if self._finished() else FRESH_STARTS
        if starts and self._sprinter and self._buffer.allowance(ROOMY) == ROOMY:
            afresh(self._sprinter)
            starts = 0
        self._train(trainer, belief, 2 * self._stretch, floor, 0.0)
        # Practice on the first, crude rewards can leave a search in a rut: standing still.
        for _ in range(starts):
            afresh(trainer)

    def _train(
        self, trainer: Trainer, belief: Belief, steps: int, floor: float, lag: float
    ) -> None:
        """Train for as long as that beats the best score, or makes up its `lag` fast.

        A table's challenger, and a policy that was finished before, have to earn their patience.
        """
        world, misses = self._world, 0
        patience = 1 if self._table or self._finished() else PATIENCE
        while misses < patience and world.steps < self._end:
            spare = self._trials * world.horizon
            room = self._buffer.allowance(steps + spare) - spare
            policy = trainer.train(self._features, belief.reward, room, "Training the policy")
            if policy is None:
                break
            best = self._score(self._record, belief)
            gain = self._contest(policy, belief) - best
            close = CLOSE * abs(best - floor)
            if gain > close:
                misses, patience = 0, min(patience + 1, PATIENCE)
            elif lag < close or -gain > (1 - CATCHING_UP) * lag:
                misses += 1
            lag = min(lag, -gain)

    def _contest(self, policy: Actor, belief: Belief) -> float:
        """Try a policy, recommend it if it is the best so far, and return its score."""
        record, held = self._trial(policy), self._record
        better = held is None
        if record is not None and held is not None:
            leads = belief.returns((record - held)[None])
            better = leads.mean() > 0 and (not self._table or (leads > 0).mean() >= SURE)
        if better:
            self._record = record
            self._recommend(policy)
        return self._score(record, belief)

    def _trial(self, policy: Actor) -> Floats | None:
        """Its mean features, or None if the caps leave no room to find out."""
        seeds = range(self._trials)
        played = [self._buffer.play(policy, self._world.horizon, seed) for seed in seeds]
        whole = [episode for episode in played if episode]
        return self._features.mean(whole) if len(whole) == len(seeds) else None

    @staticmethod
    def _score(record: Floats | None, belief: Belief) -> float:
        return -np.inf if record is None else float(record @ belief.reward)

    def _pair_off(self) -> None:
        """Take random pairs of the latest episodes as rivals."""
        fresh, rng = self._buffer.fresh or self._buffer.played, self._world.rng
        for pair in rng.integers(len(fresh), size=(RIVALS, 2)):
            first, second = (self._features.mean([fresh[index]]) for index in pair)
            self._leads.append(second - first)

    def _recommend(self, policy: Actor) -> None:
        self._policy = policy
        self._world.recommend(policy)
