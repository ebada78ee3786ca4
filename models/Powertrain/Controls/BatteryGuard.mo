within Powertrain.Controls;
block BatteryGuard "Power limits that keep a battery from running over or empty"
  parameter Units.Power maxPower "Largest power, in either direction";
  parameter Units.Ratio empty = 0 "State of charge at which all discharging has stopped";
  parameter Units.Ratio full = 0.99 "State of charge at which charging has stopped";

  input Units.Ratio soc "State of charge";
  output Units.Power chargeLimit "For all sources together";
  output Units.Power tractionLimit "For the motor, which is shed first";
  output Units.Power accessoryLimit "For the accessories";
  output Units.Power crankingLimit "For starting the engine, which has the last of the charge";
equation
  chargeLimit = maxPower*Functions.ramp(soc, full, full - 0.05);
  tractionLimit = maxPower*Functions.ramp(soc, empty + 0.02, empty + 0.07);
  accessoryLimit = maxPower*Functions.ramp(soc, empty + 0.01, empty + 0.07);
  crankingLimit = maxPower*Functions.ramp(soc, empty, empty + 0.02);
end BatteryGuard;
