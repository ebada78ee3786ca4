within Powertrain.Electrical;
model Machine "Torque-controlled motor or generator with its inverter, turning forwards"
  parameter Units.Torque maxTorque "Largest air-gap torque";
  parameter Units.Power maxPower "Largest air-gap power";
  parameter Units.AngularVelocity fadeSpeed "Speed below which generating torque fades out";
  parameter Units.Power copperLoss "Loss that grows with torque squared, at the largest torque";
  parameter Units.Power inverterLoss "Loss that grows with power squared, at the largest power";
  parameter Real drag(unit = "N.m.s") "Iron loss and windage, as torque per unit of speed";

  Interfaces.Shaft shaft;
  Interfaces.Bus bus;
  input Units.Torque request "Torque wanted at the shaft, positive when motoring";
  input Units.Power drawLimit "Power that the bus can give";
  input Units.Power feedLimit "Power that the bus can take";
  output Units.Torque torque "Torque given to the shaft";
  output Units.Torque brakingLimit "Largest torque that it can take from the shaft now";
  Units.Power loss "Heat";
protected
  Units.Torque envelope "Rated torque at this speed";
  Units.Torque airGap "Electromagnetic torque";
  Units.Power electricalLoss;
equation
  envelope = maxPower/max(shaft.w, maxPower/maxTorque);
  brakingLimit = drag*shaft.w + envelope*min(1, feedLimit/maxPower)*Functions.ramp(shaft.w, 0, fadeSpeed);
  torque = Functions.clamp(request, -brakingLimit, envelope*min(1, drawLimit/maxPower) - drag*shaft.w);
  airGap = torque + drag*shaft.w;
  electricalLoss = copperLoss*(airGap/maxTorque)^2 + inverterLoss*(airGap*shaft.w/maxPower)^2;
  shaft.tau = -torque;
  bus.p = airGap*shaft.w + electricalLoss;
  loss = electricalLoss + drag*shaft.w*shaft.w;
end Machine;
