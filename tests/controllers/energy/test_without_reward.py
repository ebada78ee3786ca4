import pytest

import fmu_env


def test_only_a_learner_needs_a_reward_on_a_vehicle(tmp_path):
    task = tmp_path / "task.toml"
    task.write_text('extends = "fuel-cell"\nreward = {}\nplant.duration = 60')
    assert fmu_env.train(task, "dp", out=tmp_path / "dp", progress=False).record.finished
    (result,) = fmu_env.evaluate(fmu_env.train(task, "rule", steps=1, out=tmp_path / "rule", progress=False))
    assert result["return"] == 0 and result["distance_m"] > 0
    with pytest.raises(fmu_env.TaskError, match="reward: training needs"):
        fmu_env.train(task, "ppo", out=tmp_path / "ppo")
