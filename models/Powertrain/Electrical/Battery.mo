within Powertrain.Electrical;
model Battery "Pack of NMC cells: open-circuit voltage, series resistance, one RC pair, one temperature and wear"
  parameter Units.Energy capacity "Nominal energy, which sets the number of cells in parallel";
  parameter Real series "Cells in series";
  parameter Units.Ratio soc0 "Initial state of charge";
  parameter Units.Temperature coolantTemperature = 298.15 "Temperature of the coolant, and of the cells at first";
  parameter Units.Charge cellCharge = 4.85*3600 "Capacity of a cell";
  parameter Units.Voltage cellVoltage = 3.63 "Nominal voltage of a cell";
  parameter Units.Resistance cellR0 = 0.025 "Series resistance of a cell at 25 degC";
  parameter Units.Resistance cellR1 = 0.015 "Polarisation resistance of a cell at 25 degC";
  parameter Units.Time relaxationTime = 30 "Time constant of the RC pair at 25 degC";
  parameter Units.Temperature activation = 2500 "Activation energy of the resistances over the gas constant";
  parameter Units.HeatCapacity cellHeatCapacity = 75 "Heat capacity of a cell";
  parameter Units.ThermalConductance cellCooling = 0.05 "Conductance from a cell to the coolant";
  parameter Real cycleLife = 3000 "Full cycles that a cell lasts at 25 degC and a small current";
  parameter Real stressRate = 2 "C-rate at which a cycle wears twice as much";
  final parameter Real parallel = capacity/(series*cellCharge*cellVoltage) "Cells in parallel";
  final parameter Real capacitance(unit = "F") = relaxationTime*parallel/(cellR1*series) "Of the RC pair";

  Interfaces.Bus bus;
  output Units.Ratio soc(stateSelect = StateSelect.always) "State of charge";
  output Units.Temperature temperature(nominal = 300, stateSelect = StateSelect.always) "Cell temperature";
  // Nothing depends on these two totals. Large nominal values keep them from shortening the solver's steps.
  output Units.Ratio wear(start = 0, fixed = true, nominal = 1e3) "Share of the life used. It does not act on the cells.";
  output Units.Energy heat(start = 0, fixed = true, nominal = 1e13) "Heat so far";
  Units.Voltage polarisation(start = 0, fixed = true, nominal = 100) "Voltage over the RC pair";
  Units.Voltage ocv "Open-circuit voltage";
  Units.Current current "Current, positive when discharging";
  Units.Power loss "Heat";
protected
  Real arrhenius "Resistance over that at 25 degC";
  Real rate "C-rate, in either direction";
  Real scale "Resistance of the pack over that of a cell at 25 degC";
  Units.Voltage source "Voltage behind the series resistance";
initial equation
  soc = soc0;
  temperature = coolantTemperature;
equation
  ocv = series*nmcVoltage(soc);
  arrhenius = exp(activation*(1/temperature - 1/298.15));
  scale = series/parallel*arrhenius;
  source = ocv - polarisation;
  // The upper root of u = source - R0*current, where u*current is the power given.
  bus.u = 0.5*(source + sqrt(max(0, source*source + 4*cellR0*scale*bus.p)));
  current = -bus.p/bus.u;
  der(soc) = -current/(parallel*cellCharge);
  der(polarisation) = (current - polarisation/(cellR1*scale))/capacitance;
  loss = cellR0*scale*current*current + polarisation*polarisation/(cellR1*scale);
  der(temperature) = (loss/(series*parallel) - cellCooling*(temperature - coolantTemperature))/cellHeatCapacity;
  der(heat) = loss;
  rate = 3600*abs(current)/(parallel*cellCharge);
  // Ageing has twice the activation energy of the resistances.
  der(wear) = rate*(1 + rate/stressRate)/(7200*cycleLife*arrhenius*arrhenius);
end Battery;
