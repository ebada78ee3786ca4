within Powertrain.Combustion;
model Engine "Warm engine with a full-load curve, friction and a speed-torque fuel map. Its inertia is a separate part."
  parameter Units.Torque maxTorque "Largest torque";
  parameter Units.Power maxPower "Largest power";
  parameter Units.AngularVelocity firingSpeed "Speed at which the full-load curve rises from zero";
  parameter Units.AngularVelocity fullTorqueSpeed "Lowest speed with the largest torque";
  parameter Units.Torque dryFriction "Friction that does not depend on speed";
  parameter Real pumping(unit = "N.m.s2") "Friction and pumping torque per unit of speed squared";
  parameter Units.Ratio peakEfficiency "Best indicated efficiency";
  parameter Units.AngularVelocity peakSpeed "Speed of the best indicated efficiency";
  parameter Units.Torque peakTorque "Indicated torque of the best indicated efficiency";
  parameter Units.Ratio speedFalloff "Share of the indicated efficiency lost at twice the peak's speed";
  parameter Units.Ratio torqueFalloff "Share of the indicated efficiency lost at no load";
  parameter Units.SpecificEnergy heatingValue "Lower heating value of the fuel";
  parameter Units.Mass startFuel "Fuel burnt to no use at each start";
  constant Units.AngularVelocity creepSpeed = 10 "Speed below which dry friction tapers off";

  Interfaces.Shaft shaft;
  input Boolean running "Whether fuel is injected";
  input Units.Torque request "Torque wanted at the shaft";
  output Units.Torque torque "Torque given to the shaft";
  output Units.Torque fullLoad "Largest torque at this speed";
  output Units.Mass fuel "Fuel used, that of starts included";
  output Integer starts(start = 0, fixed = true) "Number of starts";
  Units.MassFlowRate fuelRate "Fuel flow, starts aside";
  Units.Torque friction "Friction and pumping torque";
  Units.Torque indicated "Torque of combustion";
  Units.Ratio efficiency "Indicated efficiency";
protected
  Units.Mass burnt(start = 0, fixed = true);
  Boolean firing(start = false, fixed = true);
equation
  friction = dryFriction*shaft.w/(abs(shaft.w) + creepSpeed) + pumping*shaft.w*shaft.w;
  fullLoad = min(maxTorque*(shaft.w - firingSpeed)/(fullTorqueSpeed - firingSpeed),
                 maxPower/max(shaft.w, maxPower/maxTorque));
  indicated = if running then max(0, min(request, fullLoad) + friction) else 0;
  torque = indicated - friction;
  shaft.tau = -torque;

  efficiency = peakEfficiency*(1 - speedFalloff*(shaft.w/peakSpeed - 1)^2 - torqueFalloff*(indicated/peakTorque - 1)^2);
  fuelRate = indicated*shaft.w/(efficiency*heatingValue);
  der(burnt) = fuelRate;
  fuel = burnt + starts*startFuel;
  // A when-clause would miss its edge in a co-simulation whose master reads outputs after setting inputs.
  firing = running;
  starts = pre(starts) + (if edge(firing) then 1 else 0);
end Engine;
