within Powertrain.Mechanics;
model Flywheel "The inertia of all that turns with one shaft, initially at rest"
  parameter Units.Inertia inertia "Moment of inertia";

  Interfaces.Shaft shaft;
  Units.AngularVelocity w(start = 0, fixed = true, nominal = 100, stateSelect = StateSelect.always) "Speed";
equation
  shaft.w = w;
  inertia*der(w) = shaft.tau;
end Flywheel;
