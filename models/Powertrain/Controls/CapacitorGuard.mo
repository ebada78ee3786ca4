within Powertrain.Controls;
block CapacitorGuard "Passes on the power commanded of an ultracapacitor, as far as it and the battery allow"
  parameter Units.Power maxPower "Largest power, in either direction";

  input Units.Power command "Power wanted for the bus";
  input Units.Ratio soc "State of charge of the capacitor";
  input Units.Power least "Power below which the battery would give too much";
  input Units.Power most "Power above which the battery would take too much";
  output Units.Power power "Request to the converter";
equation
  power = Functions.clamp(
    Functions.clamp(command, min(least, 0), max(most, 0)),
    -maxPower*Functions.ramp(soc, 1, 0.9), maxPower*Functions.ramp(soc, 0, 0.1));
end CapacitorGuard;
