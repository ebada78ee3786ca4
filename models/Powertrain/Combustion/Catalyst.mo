within Powertrain.Combustion;
model Catalyst "NOx of a petrol engine, behind a three-way catalyst that the exhaust has to warm up"
  parameter Units.Temperature temperature0 "Initial temperature";
  parameter Units.Temperature ambient = 298.15 "Temperature of the air";
  parameter Units.HeatCapacity heatCapacity = 800 "Of the part that has to light off";
  parameter Units.ThermalConductance cooling = 1.5 "Conductance to the air";
  parameter Units.Temperature idleExhaust = 650 "Temperature of the exhaust at no load";
  parameter Units.Temperature fullExhaust = 1050 "Temperature of the exhaust at full load";
  parameter Units.Temperature lightOff = 540 "Temperature at which it has half of its effect";
  parameter Units.Temperature lightOffWidth = 140 "Span from no effect to full effect";
  parameter Units.Ratio bestConversion = 0.99 "Share of the NOx removed when hot";
  parameter Units.Ratio idleNox = 0.004 "Mass of NOx from the engine per mass of fuel, at no load";
  parameter Units.Ratio fullNox = 0.03 "The same at full load";
  constant Real exhaustHeat(unit = "J/(kg.K)") = 15.7*1100 "Heat capacity of the exhaust from a unit of fuel";

  input Units.MassFlowRate fuelRate "Fuel flow of the engine";
  input Units.Ratio load "Torque of combustion over its largest value";
  output Units.Temperature temperature(nominal = 1000, stateSelect = StateSelect.always) "Temperature";
  output Units.Mass nox(start = 0, fixed = true, nominal = 1e3) "NOx from the tailpipe so far";
protected
  Units.Ratio warmth;
initial equation
  temperature = temperature0;
equation
  der(temperature) = (exhaustHeat*fuelRate*(idleExhaust + (fullExhaust - idleExhaust)*load - temperature)
                      - cooling*(temperature - ambient))/heatCapacity;
  warmth = Functions.ramp(temperature, lightOff - lightOffWidth/2, lightOff + lightOffWidth/2);
  der(nox) = fuelRate*(idleNox + (fullNox - idleNox)*load*load)*(1 - bestConversion*warmth*warmth*(3 - 2*warmth));
end Catalyst;
