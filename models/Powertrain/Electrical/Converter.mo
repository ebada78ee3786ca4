within Powertrain.Electrical;
model Converter "Bidirectional DC/DC converter that sets the power on its bus side"
  parameter Units.Power maxPower "Rated power";
  parameter Units.Ratio switchingLoss "Share of the power lost at any load";
  parameter Units.Power conductionLoss "Loss that grows with power squared, at the rated power";

  Interfaces.Bus bus;
  Interfaces.Bus source;
  input Units.Power power "Power given to the bus";
  Units.Power loss "Heat";
equation
  loss = switchingLoss*abs(power) + conductionLoss*(power/maxPower)^2;
  bus.p = -power;
  source.p = power + loss;
end Converter;
