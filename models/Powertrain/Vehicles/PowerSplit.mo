within Powertrain.Vehicles;
model PowerSplit "Prius-like power-split car with a driver, commanded by engine power and engine state"
  extends Templates.HybridCar(
    mass = 1635, drag_area = 0.67932, rolling_coefficient = 0.0064, battery_kwh = 0.75,
    body(rotatingMass = 32.3), finalDrive(ratio = 3.27, wheelRadius = 0.3175, meshLoss = 0.02),
    battery(series = 56, cellR0 = 0.0015, cellR1 = 0.00015), guard(maxPower = 36e3*battery_kwh), accessories(power = 1050));
  parameter Units.Mass start_fuel(min = 0) = 0.3e-3 "Extra fuel for each engine start" annotation(Evaluate = false);
  parameter Units.Inertia engine_inertia(min = 0.001, max = 0.3) = 0.1 "Inertia of the engine's shaft" annotation(Evaluate = false);

  input Boolean engine_on(start = false) "Command to run the engine";
  input Units.Power engine_power(start = 0) "Engine power command, 0 to 71,000";

  output Units.Mass fuel_used = engine.fuel "Fuel used, that of starts included";
  output Units.MassFlowRate fuel_rate = engine.fuelRate "Fuel flow, starts aside";
  output Integer engine_starts = engine.starts "Number of engine starts";
  output Units.AngularVelocity shaft_speed = flywheel.w "Actual speed of the engine";
  output Units.Torque shaft_torque = engine.torque "Actual torque of the engine";
  output Units.Power shaft_power = shaft_torque*shaft_speed "Actual power of the engine";
  output Units.Power generator_power = -generator.bus.p "Electrical power from the generator, negative when it motors";
  output Units.Power motor_power = motor.bus.p "Electrical power into the motor, negative when generating";
  output Units.Power loss_power = fuel_rate*engine.heatingValue - shaft_power + generator.loss + motor.loss + sharedLoss
    "Heat of the powertrain and the brakes";

  // The margins cover the machines' losses.
  Controls.SplitGovernor governor(
    inertia = engine_inertia, ratio = planetary.ratio, maxPower = engine.maxPower,
    lowTorque = 90, highTorque = 132, idleSpeed = 105, maxSunSpeed = 1050,
    on = engine_on, command = engine_power,
    least = 1.1*power_demand + 2*accessories.power - 0.9*guard.tractionLimit,
    most = max(power_demand + guard.chargeLimit, governor.least),
    w = flywheel.w, ringSpeed = motor.shaft.w, engineTorque = engine.torque,
    generatorLimit = generator.limit, cranking = guard.crankingLimit/guard.maxPower);
  Combustion.Engine engine(
    maxTorque = 142, maxPower = 71e3, firingSpeed = 30, fullTorqueSpeed = 130, dryFriction = 10, pumping = 5e-5,
    peakEfficiency = 0.43, peakSpeed = 230, peakTorque = 105, speedFalloff = 0.06, torqueFalloff = 0.2,
    heatingValue = 43e6, startFuel = start_fuel, running = engine_on, request = governor.engineRequest);
  Mechanics.Flywheel flywheel(inertia = engine_inertia);
  Mechanics.Planetary planetary(ratio = 78/30);
  Electrical.ReactionMachine generator(
    maxTorque = 60, maxPower = 42e3, copperLoss = 1000, inverterLoss = 1200, drag = 0.0002,
    request = governor.generatorRequest);
  Electrical.Motor motor(
    maxTorque = 540, maxPower = 53e3, fadeSpeed = 10, copperLoss = 4500, inverterLoss = 2000, drag = 0.003,
    request = demand + planetary.ratio*generator.torque,
    drawLimit = guard.tractionLimit + generator_power - 0.15*abs(generator_power),
    feedLimit = guard.chargeLimit - generator_power);
equation
  power_demand = driver.force*body.v;
  unbraked = max(0, -motor.request - motor.brakingLimit);
  connect(engine.shaft, flywheel.shaft);
  connect(planetary.carrier, flywheel.shaft);
  connect(planetary.sun, generator.shaft);
  connect(planetary.ring, finalDrive.shaft);
  connect(motor.shaft, finalDrive.shaft);
  connect(generator.bus, battery.bus);
  connect(motor.bus, battery.bus);
  annotation(
    experiment(StopTime = 1369, Interval = 1, Tolerance = 1e-6),
    __OpenModelica_commandLineOptions = "-d=evaluateAllParameters --preOptModules-=resolveLoops --postOptModules-=wrapFunctionCalls");
end PowerSplit;
