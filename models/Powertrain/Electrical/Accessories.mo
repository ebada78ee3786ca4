within Powertrain.Electrical;
model Accessories "Constant load, shed when the bus cannot supply it"
  parameter Units.Power power "Normal consumption";

  Interfaces.Bus bus;
  input Units.Power drawLimit "Power that the bus can give";
equation
  bus.p = min(power, drawLimit);
end Accessories;
