within Powertrain.Electrical;
model Ultracapacitor "Capacitance behind a series resistance, used between half and all of its rated voltage"
  parameter Units.Energy capacity "Energy between those voltages";
  parameter Units.Voltage maxVoltage "Rated voltage";
  parameter Units.Time chargingTime "Resistance times capacitance, a property of the cells";
  parameter Units.Ratio soc0 "Initial state of charge";
  final parameter Units.Capacitance capacitance = capacity/(0.375*maxVoltage*maxVoltage);
  final parameter Units.Resistance resistance = chargingTime/capacitance;

  Interfaces.Bus bus;
  output Units.Ratio soc(stateSelect = StateSelect.always) "Share of the usable energy that is left";
  Units.Voltage voltage "Voltage over the capacitance";
  Units.Current current "Current, positive when discharging";
  Units.Power loss "Heat";
initial equation
  soc = soc0;
equation
  voltage = maxVoltage*sqrt(0.25 + 0.75*max(soc, 0));
  bus.u = 0.5*(voltage + sqrt(max(0, voltage*voltage + 4*resistance*bus.p)));
  current = -bus.p/bus.u;
  der(soc) = -voltage*current/capacity;
  loss = resistance*current*current;
end Ultracapacitor;
