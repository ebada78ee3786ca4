from fmu_env.envs.problem import Problem


def test_a_named_cycle_goes_before_those_of_training():
    problem = Problem.load("power-split")
    assert [cycle.name for cycle in problem.on("us06").task(training=True).trip.cycles] == ["us06"]
    assert len(problem.on(repeat=2).task(training=True).trip.cycles) > 1
