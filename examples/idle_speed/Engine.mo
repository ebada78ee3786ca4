model Engine "An idling engine: a manifold lag, inertia, friction and an accessory load"
  parameter Real J(unit = "kg.m2") = 0.2 "Inertia";
  parameter Real speed0(unit = "rad/s") = 70 "Initial speed";
  input Real throttle(min = 0, max = 1, start = 0.25) "Opening of the idle valve";
  input Real load(unit = "N.m", start = 0) "Torque of the accessories";
  output Real speed(unit = "rad/s", start = speed0, fixed = true) "Speed of the crankshaft";
  output Real torque(unit = "N.m", start = 10, fixed = true) "Indicated torque";
equation
  0.15 * der(torque) = 40 * throttle - torque;
  J * der(speed) = torque - 0.15 * speed - load;
end Engine;
