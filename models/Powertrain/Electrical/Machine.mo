within Powertrain.Electrical;
model Machine "Motor or generator that turns forwards. A weak bus scales down its whole torque curve."
  extends PartialMachine;
  parameter Units.AngularVelocity fadeSpeed "Speed below which generating torque fades out";

  input Units.Power drawLimit "Power that the bus can give";
  input Units.Power feedLimit "Power that the bus can take";
  output Units.Torque brakingLimit "Largest torque that it can take from the shaft now";
equation
  brakingLimit = drag*shaft.w + envelope*min(1, feedLimit/maxPower)*Functions.ramp(shaft.w, 0, fadeSpeed);
  torque = Functions.clamp(request, -brakingLimit, envelope*min(1, drawLimit/maxPower) - drag*shaft.w);
end Machine;
