"""Fixed rules for the four cars, so that checks of the models do not depend on how the tasks are tuned."""

import numpy as np

from support.vehicles import Vehicle


def rule_for(car: Vehicle):
    """A function for `Vehicle.simulate`. Each rule keeps the charge near its start."""
    mass, drag_area, rolling = map(car.default, ("mass", "drag_area", "rolling_coefficient"))

    def rule(now):
        speed = now.v_ref + now.a_ref / 2
        demand = (1.02 * mass * now.a_ref + mass * 9.81 * rolling + 0.6 * drag_area * speed**2) * speed
        surplus = now.soc - 0.6 + 1e-4 * speed**2
        if car.name == "BatteryUltracap":
            # The battery gives the power of cruising, and the capacitor most of the rest.
            peak = max(1.12 * demand, 0.88 * demand) - 170 * speed - 0.64 * speed**3
            power = 0.75 * peak + 9e3 * (now.capacitor_soc - 0.7 + 5e-4 * speed**2)
            return {"converter_power": np.clip(power, -4e4, 4e4)}
        if car.name == "FuelCell":
            return {"stack_power": np.clip(0.7 * demand + 2e3 - 3.5e4 * surplus, 0, 6e4)}
        threshold = 7e3 * (1 + 3.5 * surplus) * (0.5 if now.fuel_rate > 0 else 1)
        on = {"engine_on": bool(demand > threshold)}
        if car.name == "PowerSplit":
            return on | {"engine_power": np.clip(0.9 * demand + 4e3 - 3e4 * surplus, 8.5e3, 5e4)}
        load = np.clip(0.65 - 1.5 * surplus, 0, 1)
        return on | {"gear": int(fair_gear(now.v_ref)), "torque_split": load}

    return rule


def fair_gear(speed):
    return 1 + np.searchsorted([5, 9, 14, 19, 24], speed)
