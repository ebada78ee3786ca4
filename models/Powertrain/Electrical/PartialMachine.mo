within Powertrain.Electrical;
partial model PartialMachine "Ratings and losses of a torque-controlled machine with its inverter"
  parameter Units.Torque maxTorque "Largest air-gap torque";
  parameter Units.Power maxPower "Largest air-gap power";
  parameter Units.Power copperLoss "Loss that grows with torque squared, at the largest torque";
  parameter Units.Power inverterLoss "Loss that grows with power squared, at the largest power";
  parameter Real drag(unit = "N.m.s") "Iron loss and windage, as torque per unit of speed";

  Interfaces.Shaft shaft;
  Interfaces.Bus bus;
  input Units.Torque request "Torque wanted at the shaft, positive forwards";
  output Units.Torque torque "Torque given to the shaft";
  Units.Power loss "Heat";
protected
  Units.Torque envelope "Rated torque at this speed";
  Units.Torque airGap "Electromagnetic torque";
  Units.Power electricalLoss;
equation
  envelope = maxPower/max(abs(shaft.w), maxPower/maxTorque);
  airGap = torque + drag*shaft.w;
  electricalLoss = copperLoss*(airGap/maxTorque)^2 + inverterLoss*(airGap*shaft.w/maxPower)^2;
  shaft.tau = -torque;
  bus.p = airGap*shaft.w + electricalLoss;
  loss = electricalLoss + drag*shaft.w*shaft.w;
end PartialMachine;
