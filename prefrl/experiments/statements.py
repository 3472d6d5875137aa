"""Reads what a learner has told the world, and holds it to the protocol."""

import numpy as np

from prefrl.arrays import Ints
from prefrl.declarations import Assessment, Status
from prefrl.engine.world import Statements
from prefrl.errors import ContractError
from prefrl.mdp.problem import Problem


def recommended(said: Statements, problem: Problem) -> Ints:
    """The learner's policy, with an allowed action wherever its own cannot matter."""
    allowed, shape, rows = problem.model.allowed, problem.reachable.shape, problem.policy_rows
    if said.policy is None:
        return np.tile(allowed.argmax(axis=1), (rows, 1))
    table = np.asarray(said.policy() if callable(said.policy) else said.policy)
    if table.shape != shape or table.dtype.kind not in "iu":
        raise ContractError(
            f"it recommended {table.dtype} of shape {table.shape}, not integers of shape "
            f"(horizon, states) = {shape}"
        )
    table = table[:rows].astype(np.int64)
    exists = (table >= 0) & (table < allowed.shape[1])
    valid = exists & allowed[np.arange(len(allowed)), table * exists]
    if valid.all():
        return table
    for step, state in np.argwhere(~valid & problem.reachable[:rows])[:1]:
        raise ContractError(
            f"it recommended action {table[step, state]} in state {state} at step {step}, "
            "where that is not allowed"
        )
    return np.where(valid, table, allowed.argmax(axis=1))


def assessed(said: Statements, problem: Problem) -> Assessment:
    """A copy of the learner's assessment, with as many rows as the policy."""
    if said.assessment is None:
        return Assessment()
    told, shape, rows = said.assessment(), problem.reachable.shape, problem.policy_rows
    for table in told.status, told.confidence:
        if table is not None and (table.shape != shape or not np.isfinite(table).all()):
            raise ContractError(f"an assessment must hold finite arrays of shape {shape}")
    if told.status is not None and not np.isin(told.status, list(Status)).all():
        raise ContractError("an assessment's status must hold values of Status")
    return Assessment(
        None if told.status is None else told.status[:rows].astype(np.int64),
        None if told.confidence is None else told.confidence[:rows].astype(float),
        told.guarantee,
    )
