within Powertrain.Electrical;
function nmcVoltage "Open-circuit voltage of an NMC cell: a smooth fit to the LG M50's"
  input Units.Ratio soc "State of charge";
  output Units.Voltage u;
algorithm
  u := 3.4834 + soc*(0.611 + soc*0.139) - 0.0326/(max(soc, 0) + 0.0332);
  annotation(Inline = true);
end nmcVoltage;
