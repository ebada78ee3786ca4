within Powertrain.Mechanics;
model Body "Vehicle mass with drag, rolling resistance and grade. It never rolls backwards."
  parameter Units.Mass mass "Mass with load";
  parameter Units.Mass rotatingMass "Mass equivalent to the inertia of wheels and driveline";
  parameter Units.Area dragArea "Drag coefficient times frontal area";
  parameter Units.Ratio rollingCoefficient "Rolling resistance over normal force";
  parameter Units.Density airDensity = 1.2 "Density of air";
  parameter Units.Velocity v0 "Initial speed";
  parameter Units.Length distance0 "Initial odometer reading";
  constant Units.Acceleration g = 9.81 "Gravity";
  constant Units.Time stopTime = 0.4 "Time constant of the final approach to standstill";

  Interfaces.Contact contact;
  input Units.Ratio grade "Rise over run";
  output Units.Force roadLoad "Drag, rolling resistance and climbing force";
  Units.Velocity v(nominal = 10, stateSelect = StateSelect.always) "Speed";
  Units.Length distance(nominal = 1000) "Odometer";
initial equation
  v = v0;
  distance = distance0;
equation
  contact.v = v;
  roadLoad = 0.5*airDensity*dragArea*v*v + mass*g*(rollingCoefficient + grade)/sqrt(1 + grade*grade);
  // The lower bound stands for static friction and a hill holder, with no event and no stiffness.
  der(v) = max((contact.f - roadLoad)/(mass + rotatingMass), -Functions.settle(v)/stopTime);
  der(distance) = v;
end Body;
