within Powertrain.Controls;
block GensetGovernor "Cranks an engine, holds its speed and stops it, all with the generator's torque"
  parameter Units.Inertia inertia "Inertia of the shaft";
  parameter Units.AngularVelocity minSpeed "Lowest speed command that runs the engine";
  parameter Units.AngularVelocity maxSpeed "Highest speed";
  parameter Units.Time responseTime = 0.5 "Time constant of the speed loop";

  input Boolean on "Command to run";
  input Units.AngularVelocity speedCommand "Speed wanted";
  input Units.Torque torqueCommand "Engine torque wanted";
  input Units.AngularVelocity w "Speed of the shaft";
  input Units.Torque engineTorque "Torque that the engine gives";
  input Units.Torque brakingLimit "Largest torque that the generator can take";
  output Boolean running "Whether the engine gets fuel";
  output Units.Torque engineRequest "Request to the engine";
  output Units.Torque generatorRequest "Request to the generator, positive when it motors";
protected
  Units.Torque accelerating "Net torque that brings the shaft to its speed";
equation
  running = on and speedCommand >= minSpeed;
  accelerating = inertia*(if running then min(speedCommand, maxSpeed) - w else -Functions.settle(w))/responseTime;
  // The engine gives way where the generator could not hold it.
  engineRequest = min(max(torqueCommand, 0), brakingLimit + accelerating);
  generatorRequest = accelerating - engineTorque;
end GensetGovernor;
