"""The [regulation] table of a task file: the states, cost and operating point that ADP agents need."""

from fmu_env.task.tables import Table


class Regulation(Table):
    pass
