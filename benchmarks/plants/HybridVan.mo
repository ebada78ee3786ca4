model HybridVan "A parallel hybrid van in plain equations, with a turbocharger's lag and a workshop's units"
  parameter Real mass(unit = "kg") = 2300;
  parameter Real charge_init(unit = "%") = 55 "Initial state of charge";
  parameter Real capacity(unit = "A.s") = 9*3600;

  input Real target_kmh(unit = "km/h", start = 0) "Speed demand";
  input Boolean electric(start = false) "Opens the clutch and stops the engine";
  input Real assist(unit = "N.m", min = -120, max = 120, start = 0) "Motor torque while the engine drives";

  output Real kmh(unit = "km/h") = 3.6*v;
  output Real odometer(unit = "km", start = 0, fixed = true);
  output Real stateOfCharge(unit = "%", start = charge_init, fixed = true);
  output Real diesel_used(unit = "l") = (burnt + 0.6*engineStarts)/835;
  output Integer engineStarts(start = 0, fixed = true);
protected
  Real v(start = 0, fixed = true);
  Real burnt(start = 0, fixed = true) "Grams, without those of the starts";
  Real boost(start = 0, fixed = true) "The torque that the turbocharger adds";
  Real clutch(start = 1, fixed = true);
  Real polarisation(start = 0, fixed = true);
  Real ratio, w, road, wanted, request, engine, drag, motor, brake, power, voltage, current;

  function clamp
    input Real x, low, high;
    output Real y;
  algorithm
    y := min(max(x, low), high);
  end clamp;
equation
  // A driver, and a gearbox that turns faster under load
  road = mass*0.095*tanh(v/0.2) + 0.62*v^2;
  w = max(110 + 2.6*v + 60*clamp((target_kmh/3.6 - v)/1.5, 0, 2), 1);
  ratio = min(w/max(v, 0.1), 42);
  wanted = (mass*(target_kmh/3.6 - v)/0.7 + road)/ratio;

  // The motor fills in for whatever the engine does not give, within the battery's limits
  der(clutch) = ((if electric then 0 else 1) - clutch)/0.3;
  request = if electric then 0 else clamp(wanted - assist, 0, 400);
  der(boost) = (max(request - 150, 0) - boost)/1.2;
  engine = clutch*min(request, 150 + boost);
  drag = clutch*22*clamp(1 - request/10, 0, 1)*tanh(v);
  motor = clamp(wanted - engine + drag, -190*clamp((92 - stateOfCharge)/4, 0, 1)*tanh(v),
                190*clamp((stateOfCharge - 12)/4, 0, 1));
  brake = min(wanted - engine + drag - motor, 0)*tanh(v/0.2);
  mass*der(v) = 0.96*ratio*(engine - drag + motor + brake) - road;
  der(odometer) = v/1000;

  der(burnt) = (if electric then 0 else 1)*w*((24 + 0.04*w)*clamp(request/10 + 1 - tanh(v), 0, 1)
               + engine + 3e-4*engine^2)/(0.45*42.7e3);
  when not electric then
    engineStarts = pre(engineStarts) + 1;
  end when;

  power = motor*ratio*v + 0.05*motor^2 + 2.5*ratio*v + 500;
  voltage = 215 + 0.5*stateOfCharge - polarisation;
  current = (voltage - sqrt(max(voltage^2 - 4*0.11*power, 0)))/(2*0.11);
  der(polarisation) = (0.04*current - polarisation)/8;
  der(stateOfCharge) = -100*current/capacity;
end HybridVan;
