within Powertrain.Mechanics;
model Clutch "Automated clutch of an engine without inertia. It slips as far as keeps the engine in its speed range."
  parameter Units.AngularVelocity idleSpeed "Lowest speed of the running engine";
  parameter Units.AngularVelocity maxSpeed "Highest speed of the engine";

  Interfaces.Shaft engineSide;
  Interfaces.Shaft gearSide;
  input Boolean closed "False lets the engine stand";
  Units.Power loss "Heat";
equation
  engineSide.w = if closed then Functions.clamp(gearSide.w, idleSpeed, maxSpeed) else 0;
  gearSide.tau = -engineSide.tau;
  loss = engineSide.tau*(engineSide.w - gearSide.w);
end Clutch;
