within Powertrain.Templates;
partial model Car "Driver, body, final drive, battery and accessories. A car adds what turns the final drive, and defines power_demand and unbraked."
  parameter Units.Mass mass(min = 500) "Mass with load" annotation(Evaluate = false);
  parameter Units.Area drag_area(min = 0) "Drag coefficient times frontal area" annotation(Evaluate = false);
  parameter Units.Ratio rolling_coefficient(min = 0) "Rolling resistance over normal force" annotation(Evaluate = false);
  parameter Real battery_kwh(min = 0.3) "Nominal energy of the battery in kWh" annotation(Evaluate = false);
  parameter Units.Ratio soc0(min = 0, max = 1) = 0.6 "Initial state of charge" annotation(Evaluate = false);
  parameter Units.Velocity v0(min = 0) = 0 "Initial speed" annotation(Evaluate = false);
  parameter Units.Acceleration a0 = 0 "Initial acceleration of a moving car, plus 9.81 times the grade" annotation(Evaluate = false);
  parameter Units.Length distance0 = 0 "Initial odometer reading" annotation(Evaluate = false);
  parameter Units.Temperature coolant_temperature(min = 273) = 298.15 "Temperature of the battery's coolant" annotation(Evaluate = false);
  parameter Units.Time look_ahead(min = 0) = 0.5 "Driver's look-ahead: half the time for which v_ref is held" annotation(Evaluate = false);

  input Units.Velocity v_ref(start = 0) "Speed of the trace";
  input Units.Acceleration a_ref(start = 0) "Slope of the trace over the coming second";
  input Units.Ratio grade(start = 0) "Rise over run of the road";

  output Units.Velocity speed = body.v "Speed of the car";
  output Units.Length distance = body.distance "Odometer";
  output Units.Power wheel_power = body.contact.f*body.v "Power at the wheels, friction brakes included";
  output Units.Power power_demand "Power asked of the wheels or, in a car without an engine, of the bus";
  output Units.Energy demand_energy(start = 0, fixed = true, nominal = 1e12) "Integral of power_demand";
  output Units.Ratio soc = battery.soc "State of charge of the battery";
  output Units.Power battery_power = -battery.bus.p "Power at the battery's terminals, positive when discharging";
  output Units.Temperature battery_temperature = battery.temperature "Temperature of the cells";
  output Units.Ratio battery_wear = battery.wear "Share of the battery's life used";
  output Units.Energy battery_heat = battery.heat "Energy lost in the battery so far";
  output Units.Energy battery_energy(start = 0, fixed = true, nominal = 1e12) "Chemical energy drawn from the battery so far";

  Controls.Driver driver(
    mass = mass + body.rotatingMass, lookAhead = look_ahead, maxAcceleration = 4,
    force0 = if v0 > 0 then 0.5*body.airDensity*drag_area*v0*v0 + mass*body.g*rolling_coefficient + driver.mass*a0 else 0,
    v_ref = v_ref, a_ref = a_ref, v = body.v, roadLoad = body.roadLoad);
  Controls.BatteryGuard guard(empty = 0.1, full = 0.95, soc = battery.soc);
  Mechanics.Body body(
    mass = mass, dragArea = drag_area, rollingCoefficient = rolling_coefficient,
    v0 = v0, distance0 = distance0, grade = grade);
  Mechanics.Brakes brakes(force = unbraked/leverArm);
  Mechanics.FinalDrive finalDrive(lightLoad = 20);
  Electrical.Battery battery(capacity = 3.6e6*battery_kwh, soc0 = soc0, coolantTemperature = coolant_temperature);
  Electrical.Accessories accessories(drawLimit = guard.accessoryLimit);
protected
  parameter Units.Length leverArm = finalDrive.wheelRadius/finalDrive.ratio;
  Units.Torque lossless "Torque for the driver's force, if the final drive had no friction";
  Units.Torque demand "Torque that the driver asks of the final drive's shaft";
  Units.Torque unbraked "Braking torque at that shaft that the powertrain cannot give.";
  Units.Power sharedLoss "Heat of the parts above";
equation
  lossless = driver.force*leverArm;
  demand = lossless + finalDrive.meshLoss*(sqrt(lossless*lossless + finalDrive.lightLoad^2) - finalDrive.lightLoad);
  sharedLoss = battery.loss + finalDrive.loss + brakes.loss;
  der(demand_energy) = power_demand;
  der(battery_energy) = battery.ocv*battery.current;
  connect(accessories.bus, battery.bus);
  connect(finalDrive.contact, body.contact);
  connect(brakes.contact, body.contact);
end Car;
