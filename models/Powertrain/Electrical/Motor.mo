within Powertrain.Electrical;
model Motor "Traction motor that turns forwards. A weak bus caps its power, and leaves its torque at low speed."
  extends PartialMachine;
  parameter Units.AngularVelocity fadeSpeed "Speed below which generating torque fades out";

  input Units.Power drawLimit "Air-gap power that the bus can give";
  input Units.Power feedLimit "Air-gap power that the bus can take";
  output Units.Torque drivingLimit "Largest torque that it can give to the shaft now";
  output Units.Torque brakingLimit "Largest torque that it can take from the shaft now";
protected
  Real perPower(unit = "s") "Torque per unit of power";
equation
  perPower = 1/max(shaft.w, fadeSpeed);
  drivingLimit = min(envelope, max(drawLimit, 0)*perPower) - drag*shaft.w;
  brakingLimit = min(envelope, max(feedLimit, 0)*perPower)*Functions.ramp(shaft.w, 0, fadeSpeed) + drag*shaft.w;
  torque = Functions.clamp(request, -brakingLimit, drivingLimit);
end Motor;
