within Powertrain.Controls;
block TorqueSplit "Gives an engine its commanded load, unless the motor on its shaft could not make up the difference"
  parameter Units.AngularVelocity idleSpeed "Speed below which the clutch slips";
  parameter Units.AngularVelocity maxSpeed "Speed at which the engine has stopped driving";
  parameter Units.AngularVelocity limiterSpan = 70 "Span of speed over which it does so";

  input Units.Ratio share "Engine torque wanted, over its full load";
  input Units.Torque demand "Torque wanted of both together";
  input Units.AngularVelocity w "Speed of the motor";
  input Units.Torque fullLoad "Largest torque of the engine";
  input Units.Torque friction "Friction of the engine";
  input Units.Torque drivingLimit "Largest torque that the motor can give";
  input Units.Torque brakingLimit "Largest torque that the motor can take";
  output Units.Torque engineRequest "Request to the engine";
protected
  Units.Torque wanted;
equation
  wanted = Functions.clamp(Functions.clamp(share, 0, 1)*fullLoad, demand - drivingLimit, demand + brakingLimit);
  // Fuel is cut only with the clutch locked, since the engine would stall otherwise.
  engineRequest = Functions.clamp(
    wanted, -friction*Functions.ramp(w, idleSpeed, 1.2*idleSpeed), fullLoad*Functions.ramp(w, maxSpeed, maxSpeed - limiterSpan));
end TorqueSplit;
