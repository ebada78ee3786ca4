within Powertrain.Vehicles;
model SeriesTruck "Class 8 series hybrid truck with a driver, commanded by engine speed and torque"
  parameter Units.Mass mass(min = 1000) = 36287 "Mass with load" annotation(Evaluate = false);
  parameter Units.Area drag_area(min = 0) = 7.0 "Drag coefficient times frontal area" annotation(Evaluate = false);
  parameter Units.Ratio rolling_coefficient(min = 0) = 0.0077 "Rolling resistance over normal force" annotation(Evaluate = false);
  parameter Real battery_kwh(min = 10) = 323.94 "Nominal energy of the battery in kWh" annotation(Evaluate = false);
  parameter Units.Ratio soc0(min = 0, max = 1) = 0.85 "Initial state of charge" annotation(Evaluate = false);
  parameter Units.Velocity v0(min = 0) = 0 "Initial speed" annotation(Evaluate = false);
  parameter Units.Length distance0 = 0 "Initial odometer reading" annotation(Evaluate = false);
  parameter Units.Mass start_fuel(min = 0) = 0.0015 "Extra fuel for each engine start" annotation(Evaluate = false);
  parameter Units.Temperature coolant_temperature(min = 233) = 298.15 "Temperature of the battery's coolant" annotation(Evaluate = false);
  parameter Units.Time look_ahead(min = 0) = 0.5 "Driver's look-ahead: half the time for which v_ref is held" annotation(Evaluate = false);

  input Units.Velocity v_ref(start = 0) "Speed of the trace";
  input Units.Acceleration a_ref(start = 0) "Slope of the trace over the coming second";
  input Units.Ratio grade(start = 0) "Rise over run of the road";
  input Boolean engine_on(start = false) "Command to run the engine";
  input Units.AngularVelocity engine_speed(start = 130) "Engine speed command, 80 to 267.56; the engine is off below 85";
  input Units.Torque engine_torque(start = 0) "Engine torque command, 0 to 1523";

  output Units.Velocity speed = body.v "Speed of the truck";
  output Units.Length distance = body.distance "Odometer";
  output Units.Ratio soc = battery.soc "State of charge of the battery";
  output Units.Mass fuel_used = engine.fuel "Fuel used, that of starts included";
  output Units.MassFlowRate fuel_rate = engine.fuelRate "Fuel flow, starts aside";
  output Integer engine_starts = engine.starts "Number of engine starts";
  output Boolean engine_running = governor.running "Whether the engine gets fuel";
  output Units.AngularVelocity shaft_speed = flywheel.w "Actual speed of the engine";
  output Units.Torque shaft_torque = engine.torque "Actual torque of the engine";
  output Units.Power power_demand = motor.bus.p + accessories.bus.p "Electrical power that motor and accessories ask of the bus";
  output Units.Power generator_power = -generator.bus.p "Electrical power from the generator, negative when cranking";
  output Units.Energy generator_energy(start = 0, fixed = true, nominal = 1e6) "Electrical energy from the generator so far";
  output Units.Power battery_power = -battery.bus.p "Power at the battery's terminals, positive when discharging";
  output Units.Power motor_power = motor.bus.p "Electrical power into the motor, negative when regenerating";
  output Units.Power wheel_power = body.contact.f*body.v "Power at the wheels, friction brakes included";
  output Units.Temperature battery_temperature = battery.temperature "Temperature of the cells";
  output Units.Ratio battery_wear = battery.wear "Share of the battery's life used";
  output Units.Energy battery_heat = battery.heat "Energy lost in the battery so far";

  Controls.Driver driver(
    mass = mass + body.rotatingMass, lookAhead = look_ahead,
    force0 = if v0 > 0 then 0.5*body.airDensity*drag_area*v0*v0 + mass*body.g*rolling_coefficient else 0,
    v_ref = v_ref, a_ref = a_ref, v = body.v, roadLoad = body.roadLoad);
  Controls.BrakeBlending blending(
    leverArm = finalDrive.wheelRadius/finalDrive.ratio,
    force = driver.force, brakingLimit = motor.brakingLimit);
  Controls.GensetGovernor governor(
    inertia = flywheel.inertia, minSpeed = 85, maxSpeed = 267.56,
    on = engine_on, speedCommand = engine_speed, torqueCommand = engine_torque,
    w = flywheel.w, engineTorque = engine.torque, brakingLimit = generator.brakingLimit);
  Controls.BatteryGuard guard(maxPower = 2000*battery_kwh, soc = battery.soc);

  Mechanics.Body body(
    mass = mass, rotatingMass = 1000, dragArea = drag_area, rollingCoefficient = rolling_coefficient,
    v0 = v0, distance0 = distance0, grade = grade);
  Mechanics.Brakes brakes(force = blending.brakeForce);
  Mechanics.FinalDrive finalDrive(ratio = 8, wheelRadius = 0.5, meshLoss = 0.04, lightLoad = 50);
  Electrical.Machine motor(
    maxTorque = 3500, maxPower = 400e3, fadeSpeed = 25, copperLoss = 25e3, inverterLoss = 15e3, drag = 0.055,
    request = blending.motorTorque, drawLimit = guard.tractionLimit, feedLimit = guard.chargeLimit);

  Combustion.Engine engine(
    maxTorque = 1500, maxPower = 270e3, firingSpeed = 30, fullTorqueSpeed = 110, dryFriction = 85, pumping = 0.002,
    peakEfficiency = 0.473, peakSpeed = 150, peakTorque = 1100, speedFalloff = 0.2, torqueFalloff = 0.15,
    heatingValue = 42.8e6, startFuel = start_fuel,
    running = governor.running, request = governor.engineRequest);
  Mechanics.Flywheel flywheel(inertia = 3.5);
  Electrical.Machine generator(
    maxTorque = 1600, maxPower = 240e3, fadeSpeed = 25, copperLoss = 6e3, inverterLoss = 5e3, drag = 0.12,
    request = governor.generatorRequest, drawLimit = guard.crankingLimit,
    feedLimit = max(0, guard.chargeLimit + power_demand));

  Electrical.Battery battery(
    capacity = 3.6e6*battery_kwh, series = 160, soc0 = soc0, coolantTemperature = coolant_temperature);
  Electrical.Accessories accessories(power = 5e3, drawLimit = guard.accessoryLimit);
equation
  der(generator_energy) = generator_power;
  connect(engine.shaft, flywheel.shaft);
  connect(generator.shaft, flywheel.shaft);
  connect(generator.bus, battery.bus);
  connect(accessories.bus, battery.bus);
  connect(motor.bus, battery.bus);
  connect(motor.shaft, finalDrive.shaft);
  connect(finalDrive.contact, body.contact);
  connect(brakes.contact, body.contact);
  // Parameters without Evaluate = false are compiled in, which makes the equations a quarter cheaper.
  // resolveLoops would rewrite power_demand through the bus balance, making an algebraic loop and a feed-through.
  annotation(
    experiment(StopTime = 765, Interval = 1, Tolerance = 1e-6),
    __OpenModelica_commandLineOptions = "-d=evaluateAllParameters --preOptModules-=resolveLoops --postOptModules-=wrapFunctionCalls");
end SeriesTruck;
