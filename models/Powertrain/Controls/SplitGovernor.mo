within Powertrain.Controls;
block SplitGovernor "Runs the engine of a power split along its best line, and cranks and stops it, with the generator"
  parameter Units.Inertia inertia "Inertia of the engine's shaft";
  parameter Units.Ratio ratio "Teeth of the ring over teeth of the sun";
  parameter Units.Power maxPower "Largest power of the engine";
  parameter Units.Torque lowTorque "Torque of the best line at no power";
  parameter Units.Torque highTorque "Torque of the best line at the largest power";
  parameter Units.AngularVelocity idleSpeed "Lowest speed of the running engine";
  parameter Units.AngularVelocity maxSunSpeed "Speed of the generator that caps the engine's in a slow car";
  parameter Units.Time responseTime = 0.3 "Time constant of the speed loop";

  input Boolean on "Command to run";
  input Units.Power command "Engine power wanted";
  input Units.Power least "Engine power without which the battery could not meet the demand";
  input Units.Power most "Engine power beyond which the battery could not take the surplus";
  input Units.AngularVelocity w "Speed of the engine";
  input Units.AngularVelocity ringSpeed "Speed of the ring";
  input Units.Torque engineTorque "Torque that the engine gives";
  input Units.Torque generatorLimit "Largest torque of the generator";
  input Units.Ratio cranking "Share of that torque that the battery allows for cranking";
  output Units.Torque engineRequest "Request to the engine";
  output Units.Torque generatorRequest "Request to the generator";
protected
  Units.Power power;
  Units.AngularVelocity target;
  Units.Torque accelerating "Net torque that brings the engine to its speed";
equation
  power = Functions.clamp(Functions.clamp(command, least, most), 0, maxPower);
  target = Functions.clamp(
    power/(lowTorque + (highTorque - lowTorque)*power/maxPower), idleSpeed, (maxSunSpeed + ratio*ringSpeed)/(1 + ratio));
  accelerating = inertia*(if on then target - w else -Functions.settle(w))/responseTime;
  // The engine gives way where the generator could not hold it.
  engineRequest = min(power/target, (1 + ratio)*generatorLimit + accelerating);
  generatorRequest = min((accelerating - engineTorque)/(1 + ratio), cranking*generatorLimit);
end SplitGovernor;
