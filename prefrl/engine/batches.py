"""Compiled: scoring trajectories, filing them into batches, and comparing batches.

A batch is a header and two sums: of its true scores, and of the scores as the rater sees them.
Its trajectories are kept only if the learner or a Python oracle will read them. They are rows
of one pool, chained by `links`, as are the free rows. A row holds

    score, start, end, terminated, H + 1 states, H actions, H rewards, H × K outcomes

with states, actions and rewards indexed by step and padded outside `start:end`.
"""

import math

from numba.core import types

from prefrl.base.arrays import Floats, Ints
from prefrl.base.errors import ContractError, Stopped
from prefrl.data import rater
from prefrl.data.trajectories import Answer
from prefrl.engine.core import CORE, Call, Core, Scoring, f8, i8
from prefrl.engine.episodes import POLICY, play, running, show_rewards, tick
from prefrl.engine.jit import native
from prefrl.engine.sampling import STRIDE, uniform

SIZE, KEEP, HEAD, TAIL, HEADER = range(5)
SCORE, START, END, TERMINATED, STATES = range(5)

chances = native(types.UniTuple(f8, 3)(CORE, f8, f8))(rater.chances)
draw_answer = native(i8(types.UniTuple(f8, 3), f8))(rater.draw_answer)


@native(i8(CORE, i8))
def size(w: Core, batch: int) -> int:
    if not 0 <= batch < w.batches:
        raise ContractError("it used a batch that did not come from world.new_batch()")
    return w.headers[batch * HEADER + SIZE]


@native(types.void(CORE, i8))
def clear(w: Core, batch: int) -> None:
    header = batch * HEADER
    if size(w, batch) > 0 and w.headers[header + KEEP]:
        w.links[w.headers[header + TAIL]] = w.free_row
        w.free_row = w.headers[header + HEAD]
    w.headers[header + SIZE] = 0
    w.sums[2 * batch] = w.sums[2 * batch + 1] = 0.0


@native(f8(CORE, i8, types.boolean))
def _score(w: Core, start: int, myopic: bool) -> float:
    if w.scoring == Scoring.NONE.value:
        return math.nan
    if w.scoring == Scoring.PYTHON.value:
        if not w.host(Call.SCORE.value, start, myopic):
            raise Stopped
        return w.score
    summary = w.fold_start
    for h in range(start, w.clock):
        reward = w.paid[h] * w.attention[h] if myopic else w.paid[h]
        if w.scoring == Scoring.SUM.value:
            summary += w.weights[h - start] * reward
        else:
            summary = w.fold_update(summary, reward, w.fold_parameter)
            if math.isnan(summary):
                break
    if w.scoring == Scoring.FOLD.value and not math.isnan(summary):
        summary = w.fold_finish(summary, w.fold_parameter)
    if not math.isfinite(summary):
        w.score = summary
        w.host(Call.SCORE.value, -1, 0)
        raise Stopped
    return summary


@native(types.void(CORE, i8, i8, f8))
def _keep(w: Core, batch: int, start: int, score: float) -> None:
    """Copy the episode into a free row, at the end of the batch's chain."""
    shown = w.numbers and not w.relabelling
    if shown:
        show_rewards(w)
    if w.free_row < 0 and not w.host(Call.GROW.value, 0, 0):
        raise Stopped
    header, row = batch * HEADER, w.free_row
    w.free_row = w.links[row]
    if w.headers[header + SIZE] == 0:
        w.headers[header + HEAD] = row
    else:
        w.links[w.headers[header + TAIL]] = row
    w.headers[header + TAIL] = row

    pool, at, horizon, end = w.pool, row * w.row_width, w.horizon, w.clock
    visited, taken, paid = w.visited, w.taken, w.shown if shown else w.paid
    pool[at + SCORE] = score
    pool[at + START] = start
    pool[at + END] = end
    pool[at + TERMINATED] = w.terminated
    at += STATES
    actions, rewards = at + horizon + 1, at + 2 * horizon + 1
    if end - start < horizon:
        for h in range(horizon + 1):
            pool[at + h] = -1
        for h in range(horizon):
            pool[actions + h], pool[rewards + h] = -1, 0
    for h in range(start, end):
        pool[at + h], pool[actions + h], pool[rewards + h] = visited[h], taken[h], paid[h]
    pool[at + end] = visited[end]
    for k in range(w.outcomes):
        for h in range(start, end):
            pool[rewards + horizon + h * w.outcomes + k] = w.facts[w.entries[h] * w.outcomes + k]


@native(types.void(CORE, i8, i8))
def file(w: Core, batch: int, start: int) -> None:
    size(w, batch)
    if w.live or w.episodes == 0:
        raise ContractError("it filed an episode that was not over")
    if not 0 <= start < w.clock:
        raise ContractError("it filed an episode from a step that the episode did not take")
    true = _score(w, start, False) if w.can_compare else 0.0
    seen = _score(w, start, True) if w.myopic else true
    if w.headers[batch * HEADER + KEEP]:
        _keep(w, batch, start, seen)
    w.headers[batch * HEADER + SIZE] += 1
    w.sums[2 * batch] += true
    w.sums[2 * batch + 1] += seen


@native(types.void(CORE, i8, POLICY, i8))
def collect(w: Core, batch: int, policy: Ints, count: int) -> None:
    for _ in range(count):
        if not running(w):
            return
        play(w, policy)
        file(w, batch, 0)


@native(i8(CORE, i8, i8), inline=False)
def gather(w: Core, batch: int, at: int) -> int:
    """Copy a batch's rows into the outbox from row `at` on, and return how many there are."""
    count, width = size(w, batch), w.row_width
    if not w.headers[batch * HEADER + KEEP]:
        raise ContractError("it read a batch that was not made with readable=True")
    if at + count > w.outbox_rows and not w.host(Call.GROW.value, at + count, 0):
        raise Stopped
    row, pool, outbox = w.headers[batch * HEADER + HEAD], w.pool, w.outbox
    for index in range(at, at + count):
        for column in range(width):
            outbox[index * width + column] = pool[row * width + column]
        row = w.links[row]
    return count


@native(i8(CORE, i8, i8))
def _ask(w: Core, first: int, second: int) -> int:
    """The oracle's answer, or -1 if it gave none."""
    w.first_mean = w.sums[2 * first + 1] / size(w, first)
    w.second_mean = w.sums[2 * second + 1] / size(w, second)
    if w.simulated:
        odds = chances(w, w.first_mean, w.second_mean)
        if not 0 <= odds[0] <= 1:
            w.host(Call.COMPARE.value, 0, 0)
            return -1
        w.oracle_stream += STRIDE
        return draw_answer(odds, uniform(w.oracle_stream))
    count = gather(w, first, 0)
    return w.answer if w.host(Call.COMPARE.value, count, gather(w, second, count)) else -1


@native(i8(CORE, i8, i8), inline=False)
def compare(w: Core, first: int, second: int) -> int:
    if size(w, first) == 0 or size(w, second) == 0:
        raise ContractError("it compared an empty batch")
    if not w.can_compare:
        raise ContractError("it asked for a comparison, but declares that it takes numbers")
    if w.queries >= w.max_queries:
        raise Stopped
    tick(w)
    if w.halted:
        return Answer.SKIP.value

    # A link need not be symmetric, and people favour a side, so the sides are shuffled.
    w.oracle_stream += STRIDE
    swap = uniform(w.oracle_stream) < 0.5
    answer = _ask(w, second if swap else first, first if swap else second)
    if answer < 0:
        return Answer.SKIP.value
    w.queries += 1
    w.ties += answer == Answer.TIE.value
    w.skips += answer == Answer.SKIP.value
    if answer < Answer.TIE.value:
        answer = 1 - answer if swap else answer
        ours, theirs = w.sums[2 * first] / size(w, first), w.sums[2 * second] / size(w, second)
        if abs(ours - theirs) > 1e-12 * max(abs(ours), abs(theirs)):
            w.decisive += 1
            w.wrong += (ours > theirs) != (answer == Answer.FIRST.value)
    return answer


@native(types.void(CORE, POLICY, f8[::1]))
def sample_scores(w: Core, policy: Ints, scores: Floats) -> None:
    """Fill `scores` with those of whole episodes, to evaluate a policy."""
    for index in range(len(scores)):
        play(w, policy)
        scores[index] = _score(w, 0, False)
