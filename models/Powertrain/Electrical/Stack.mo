within Powertrain.Electrical;
model Stack "Warm fuel-cell stack with its compressor and boost converter, a ramp limit and wear"
  parameter Real cells "Cells in series";
  parameter Units.Power maxPower "Largest net power";
  parameter Units.Current maxCurrent "Current at about that power";
  parameter Units.Voltage idleVoltage "Voltage of a cell that gives no current";
  parameter Units.Voltage tafelSlope "Activation loss of a cell for each factor e of current";
  parameter Units.Current crossover "Current equivalent to the hydrogen that leaks and is purged";
  parameter Units.Resistance cellResistance "Ohmic resistance of a cell";
  parameter Units.Voltage transportLoss "Loss of a cell that grows with current cubed, at the largest current";
  parameter Units.Power compressorPower "Grows with current squared, and is this at the largest current";
  parameter Units.Ratio boostEfficiency "Of the converter to the bus";
  parameter Units.PowerRate rampUp "Fastest rise of net power";
  parameter Units.PowerRate rampDown "Fastest fall of net power";
  parameter Units.Time responseTime = 0.3 "Time constant of small changes";
  parameter Units.Time life = 8000*3600 "Life at a steady, moderate load";
  parameter Real idleWear = 3 "Extra wear at no load, where the cell voltage is high, over that at a moderate load";
  parameter Real fullLoadWear = 4 "Extra wear at the largest current, over that at a moderate load";
  parameter Units.Ratio swingWear = 2e-7 "Wear of one change between no load and full load";
  parameter Units.Power power0 "Initial net power, met to a few percent";
  parameter Units.SpecificEnergy heatingValue = 120e6 "Lower heating value of hydrogen";
  constant Real perCharge(unit = "kg/C") = 2.016e-3/(2*96485) "Hydrogen that a cell uses, by Faraday's law";

  Interfaces.Bus bus;
  input Units.Power request "Net power wanted";
  output Units.Power power "Net power given to the bus";
  output Units.Mass fuel(start = 0, fixed = true) "Hydrogen used";
  output Units.Ratio wear(start = 0, fixed = true, nominal = 1e3) "Share of the life used. It does not act on the stack.";
  Units.Current current(nominal = 500, stateSelect = StateSelect.always) "Current";
  Units.Voltage cellVoltage "Voltage of a cell";
  Units.MassFlowRate fuelRate "Hydrogen flow";
  Units.Power loss "Heat, work of the compressor and unused hydrogen";
protected
  Units.Ratio load, load0;
  Units.Voltage slope "Net power per unit of current, for a small change";
  Units.PowerRate rise;
initial equation
  current = maxCurrent*load0*(0.82 + 0.18*load0);
equation
  load0 = Functions.clamp(power0/maxPower, 0, 1);
  load = max(current, 0)/maxCurrent;
  cellVoltage = idleVoltage - tafelSlope*log(1 + load*maxCurrent/crossover) - cellResistance*current
                - transportLoss*load*load*load;
  power = boostEfficiency*cells*cellVoltage*current - compressorPower*load*load;
  bus.p = -power;

  slope = boostEfficiency*cells*(cellVoltage - tafelSlope*load/(load + crossover/maxCurrent) - cellResistance*current
          - 3*transportLoss*load*load*load) - 2*compressorPower*load/maxCurrent;
  rise = Functions.clamp(Functions.settle(Functions.clamp(request, 0, maxPower) - power)/responseTime, -rampDown, rampUp);
  der(current) = rise/max(slope, 0.1*cells);

  fuelRate = cells*perCharge*(current + crossover);
  der(fuel) = fuelRate;
  loss = fuelRate*heatingValue - power;
  der(wear) = (1 + idleWear/(1 + (load/0.03)^2) + fullLoadWear*(load*load)^2)/life + swingWear*abs(rise)/maxPower;
end Stack;
