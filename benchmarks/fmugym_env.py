"""A case on fmugym, whose old Gymnasium needs an environment of its own. `Case.on_fmugym` runs this there."""

import json
import sys
from pathlib import Path
from typing import Any

import numpy as np
from fmugym import FMUGym, FMUGymConfig, VarSpace


class Env(FMUGym):
    """fmugym sets Reals alone, so this adds the Booleans. It leaves out the noise on actions."""

    def __init__(self, case: dict[str, Any]) -> None:
        self._case, step = case, case["step"]
        inputs, outputs = VarSpace("inputs"), VarSpace("outputs")
        for space, names in ((inputs, case["real_inputs"]), (outputs, case["outputs"])):
            for name in names:
                space.add_var_box(name, -1e9, 1e9)
        times = {"stop_time": 1e9, "sim_step_size": step, "action_step_size": step}
        super().__init__(
            FMUGymConfig(case["fmu"], inputs=inputs, outputs=outputs, random_vars=VarSpace("none"), **times)
        )
        self.input_dict = {name: self.input_dict[name] for name in case["real_inputs"]}
        self.output_dict = {name: self.output_dict[name] for name in case["outputs"]}
        self._booleans = [case["references"][name] for name in case["boolean_inputs"]]

    def _noisy_init(self) -> dict[int, float]:
        return {self._case["references"][name]: value for name, value in self._case["parameters"].items()}

    def _process_action(self, action: np.ndarray) -> list[float]:
        values, reals = action.tolist(), len(self.input_dict)
        if self._booleans:
            self.fmu.setBoolean(self._booleans, [*map(int, values[reals:])])
        return values[:reals]

    def compute_reward(self, observation: np.ndarray, info: dict[str, Any]) -> float:
        return -observation[0]


def main(file: Path, seconds: float) -> None:
    """With no seconds, it takes one step. Otherwise it replaces the file by its pace and its outputs."""
    case = json.loads(file.read_text())
    commands, env, outputs = list(np.array(case["commands"])), Env(case), []
    env.reset()
    for command in commands if seconds else commands[:1]:
        env.step(command)
        outputs.append([env.fmu.getReal([each])[0] for each in env.output_dict.values()])
    env.close()
    if seconds:
        from measure import pace

        file.write_text(json.dumps([pace(lambda: Env(case), commands, seconds), outputs]))


if __name__ == "__main__":
    main(Path(sys.argv[1]), float(sys.argv[2]))
