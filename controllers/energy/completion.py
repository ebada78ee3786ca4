"""Whether a vehicle's task leaves anything to derive. Only then is torch loaded."""

import logging

from fmu_env.envs.problem import Problem
from fmu_env.errors import FmuEnvError


def completed(problem: Problem) -> Problem:
    """With the reward and the observations that a learner needs."""
    file = problem.file
    if not (file.vehicle and file.actions) or (file.reward and file.observations):
        return problem
    from fmu_env.controllers.energy.derived_tables import with_tables

    return with_tables(problem)


def correctable(problem: Problem) -> Problem:
    """With the factor for the corrected cost, if the vehicle can be identified."""
    vehicle = problem.file.vehicle
    if not vehicle or vehicle.cost_per_soc:
        return problem
    from fmu_env.controllers.energy.derived_tables import with_factor

    try:
        return with_factor(problem)
    except FmuEnvError as error:
        logging.getLogger("fmu_env").warning("The cost is not corrected for the final SOC. %s", error)
        return problem
