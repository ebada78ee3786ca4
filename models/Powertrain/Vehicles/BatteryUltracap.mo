within Powertrain.Vehicles;
model BatteryUltracap "Leaf-like electric car with an ultracapacitor and a driver, commanded by converter power"
  extends Templates.Car(
    mass = 1636, drag_area = 0.8678, rolling_coefficient = 0.008, battery_kwh(min = 20) = 30,
    body(rotatingMass = 28.9), finalDrive(ratio = 8.2, wheelRadius = 0.336, meshLoss = 0.02),
    battery(series = 96, cellR0 = 0.038, cellR1 = 0.002, relaxationTime = 10, activation = 1500, cellCooling = 0.2, cycleLife = 2000, stressRate = 0.5),
    guard(maxPower = 2700*battery_kwh), accessories(power = 250));
  parameter Real capacitor_kwh(min = 0.1) = 0.3 "Usable energy of the ultracapacitor in kWh" annotation(Evaluate = false);
  parameter Units.Ratio capacitor_soc0(min = 0, max = 1) = 0.6 "Initial state of charge of the ultracapacitor" annotation(Evaluate = false);

  input Units.Power converter_power(start = 0) "Command for the power from the ultracapacitor to the bus, -40,000 to 40,000";

  output Units.Ratio capacitor_soc = capacitor.soc "Share of the ultracapacitor's usable energy that is left";
  output Units.Energy capacitor_energy = (capacitor_soc0 - capacitor.soc)*capacitor.capacity "Energy drawn from the ultracapacitor so far";
  output Units.Power capacitor_power = converter.power "Actual power from the converter to the bus";
  output Units.Power motor_power = motor.bus.p "Electrical power into the motor, negative when regenerating";
  output Units.Power loss_power = capacitor.loss + converter.loss + motor.loss + sharedLoss "Heat of the powertrain and the brakes";

  Controls.CapacitorGuard capacitorGuard(
    maxPower = converter.maxPower, command = converter_power, soc = capacitor.soc,
    least = power_demand - guard.tractionLimit, most = power_demand + guard.chargeLimit);
  Electrical.Ultracapacitor capacitor(capacity = 3.6e6*capacitor_kwh, maxVoltage = 350, chargingTime = 0.6, soc0 = capacitor_soc0);
  Electrical.Converter converter(maxPower = 40e3, switchingLoss = 0.008, conductionLoss = 400, power = capacitorGuard.power);
  Electrical.Motor motor(
    maxTorque = 254, maxPower = 80e3, fadeSpeed = 30, copperLoss = 7000, inverterLoss = 3000, drag = 0.002,
    request = demand, drawLimit = guard.tractionLimit, feedLimit = guard.chargeLimit);
equation
  power_demand = motor.bus.p + accessories.bus.p;
  unbraked = max(0, -demand - motor.brakingLimit);
  connect(motor.shaft, finalDrive.shaft);
  connect(capacitor.bus, converter.source);
  connect(converter.bus, battery.bus);
  connect(motor.bus, battery.bus);
  annotation(
    experiment(StopTime = 1369, Interval = 1, Tolerance = 1e-6),
    __OpenModelica_commandLineOptions = "-d=evaluateAllParameters --preOptModules-=resolveLoops --postOptModules-=wrapFunctionCalls");
end BatteryUltracap;
