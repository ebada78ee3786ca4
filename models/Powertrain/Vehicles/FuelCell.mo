within Powertrain.Vehicles;
model FuelCell "Mirai-like fuel-cell car with a battery and a driver, commanded by stack power"
  extends Templates.HybridCar(
    mass = 1929.5, drag_area = 0.8358, rolling_coefficient = 0.0076, battery_kwh = 1.6,
    body(rotatingMass = 29.2), finalDrive(ratio = 9, wheelRadius = 0.334, meshLoss = 0.02),
    battery(series = 68), guard(maxPower = 25e3*battery_kwh), accessories(power = 300));
  parameter Units.Power stack_power0(min = 0) = 0 "Initial net power of the stack" annotation(Evaluate = false);
  parameter Units.PowerRate ramp_limit(min = 100) = 40e3 "Fastest rise of the stack's power. It can fall twice as fast" annotation(Evaluate = false);

  input Units.Power stack_power(start = 0) "Command for the stack's net power, 0 to 114,000";

  output Units.Mass fuel_used = stack.fuel "Hydrogen used";
  output Units.MassFlowRate fuel_rate = stack.fuelRate "Hydrogen flow";
  output Units.Ratio stack_wear = stack.wear "Share of the stack's life used";
  output Units.Power net_power = stack.power "Actual net power of the stack";
  output Units.Current stack_current = stack.current "Current of the stack";
  output Units.Voltage cell_voltage = stack.cellVoltage "Voltage of one of its cells";
  output Units.Power motor_power = motor.bus.p "Electrical power into the motor, negative when regenerating";
  output Units.Power loss_power = stack.loss + motor.loss + sharedLoss "Heat of the powertrain and the brakes";

  Electrical.Stack stack(
    cells = 370, maxPower = 114e3, maxCurrent = 460, idleVoltage = 0.88, tafelSlope = 0.022, crossover = 3.5,
    cellResistance = 5e-5, transportLoss = 0.015, compressorPower = 6e3, boostEfficiency = 0.97,
    rampUp = ramp_limit, rampDown = 2*ramp_limit, power0 = stack_power0,
    request = Functions.clamp(stack_power, least, max(demand*motor.shaft.w + guard.chargeLimit, least)));
  Electrical.Motor motor(
    maxTorque = 335, maxPower = 113e3, fadeSpeed = 30, copperLoss = 10e3, inverterLoss = 4000, drag = 0.002,
    request = demand, drawLimit = guard.tractionLimit + 0.85*stack.power, feedLimit = guard.chargeLimit - stack.power);
protected
  Units.Power least "Stack power without which the battery could not meet the demand, with a margin for losses and ramps";
equation
  power_demand = motor.bus.p + accessories.bus.p;
  least = 1.2*demand*motor.shaft.w + 2*accessories.power - 0.9*guard.tractionLimit;
  unbraked = max(0, -demand - motor.brakingLimit);
  connect(motor.shaft, finalDrive.shaft);
  connect(stack.bus, battery.bus);
  connect(motor.bus, battery.bus);
  annotation(
    experiment(StopTime = 1369, Interval = 1, Tolerance = 1e-6),
    __OpenModelica_commandLineOptions = "-d=evaluateAllParameters --preOptModules-=resolveLoops --postOptModules-=wrapFunctionCalls");
end FuelCell;
