within Powertrain.Vehicles;
model ParallelHev "P2 parallel hybrid car with six gears and a driver, commanded by engine load, gear and engine state"
  extends Templates.HybridCar(
    mass = 1500, drag_area = 0.68, rolling_coefficient = 0.008, battery_kwh = 1.5,
    body(rotatingMass = 50), finalDrive(ratio = 4.1, wheelRadius = 0.31, meshLoss = 0.05),
    battery(series = 72), guard(maxPower = 22e3*battery_kwh), accessories(power = 500));
  parameter Units.Mass start_fuel(min = 0) = 0.3e-3 "Extra fuel for each engine start" annotation(Evaluate = false);
  parameter Units.Mass shift_fuel(min = 0) = 0.05e-3 "Extra fuel for each shift" annotation(Evaluate = false);
  parameter Units.Temperature catalyst_temperature0(min = 233) = 298.15 "Initial temperature of the catalyst" annotation(Evaluate = false);

  input Boolean engine_on(start = false) "Command to run the engine and close its clutch";
  input Integer gear(start = 1) "Gear command, 1 to 6";
  input Units.Ratio torque_split(start = 0) "Engine torque command as a share of its full load, 0 to 1";

  output Units.Mass fuel_used = engine.fuel + gearbox.shifts*shift_fuel "Fuel used, that of starts and shifts included";
  output Units.MassFlowRate fuel_rate = engine.fuelRate "Fuel flow, starts and shifts aside";
  output Integer engine_starts = engine.starts "Number of engine starts";
  output Integer shifts = gearbox.shifts "Number of shifts";
  output Units.Mass nox = catalyst.nox "NOx from the tailpipe so far";
  output Units.Temperature catalyst_temperature = catalyst.temperature "Temperature of the catalyst";
  output Units.AngularVelocity shaft_speed = engine.shaft.w "Actual speed of the engine";
  output Units.Torque shaft_torque = engine.torque "Actual torque of the engine";
  output Units.Power engine_power = shaft_torque*shaft_speed "Power at the engine's shaft";
  output Units.Power motor_power = motor.bus.p "Electrical power into the motor, negative when generating";
  output Units.Power loss_power = fuel_rate*engine.heatingValue - engine_power + clutch.loss + motor.loss + sharedLoss
    "Heat of the powertrain and the brakes";

  Controls.TorqueSplit split(
    idleSpeed = clutch.idleSpeed, maxSpeed = clutch.maxSpeed,
    share = torque_split, demand = inputDemand, w = motor.shaft.w, fullLoad = engine.fullLoad, friction = engine.friction,
    drivingLimit = motor.drivingLimit, brakingLimit = motor.brakingLimit);
  Combustion.Engine engine(
    maxTorque = 155, maxPower = 85e3, firingSpeed = -200, fullTorqueSpeed = 220, dryFriction = 13, pumping = 5e-5,
    peakEfficiency = 0.41, peakSpeed = 260, peakTorque = 125, speedFalloff = 0.08, torqueFalloff = 0.2,
    heatingValue = 43e6, startFuel = start_fuel, running = engine_on, request = split.engineRequest);
  Combustion.Catalyst catalyst(temperature0 = catalyst_temperature0, fuelRate = engine.fuelRate, load = engine.indicated/185);
  Mechanics.Clutch clutch(idleSpeed = 85, maxSpeed = 680, closed = engine_on);
  Electrical.Motor motor(
    maxTorque = 240, maxPower = 30e3, fadeSpeed = 25, copperLoss = 3000, inverterLoss = 1200, drag = 0.003,
    request = inputDemand - engine.torque, drawLimit = guard.tractionLimit, feedLimit = guard.chargeLimit);
  Mechanics.Gearbox gearbox(ratios = {3.6, 2.1, 1.4, 1.03, 0.82, 0.68}, gear = gear);
protected
  Units.Torque inputDemand "The demand, at the gearbox's input";
equation
  power_demand = driver.force*body.v;
  inputDemand = demand/gearbox.ratio;
  unbraked = max(0, -motor.request - motor.brakingLimit)*gearbox.ratio;
  connect(engine.shaft, clutch.engineSide);
  connect(clutch.gearSide, gearbox.inputShaft);
  connect(motor.shaft, gearbox.inputShaft);
  connect(gearbox.outputShaft, finalDrive.shaft);
  connect(motor.bus, battery.bus);
  annotation(
    experiment(StopTime = 1369, Interval = 1, Tolerance = 1e-6),
    __OpenModelica_commandLineOptions = "-d=evaluateAllParameters --preOptModules-=resolveLoops --postOptModules-=wrapFunctionCalls");
end ParallelHev;
