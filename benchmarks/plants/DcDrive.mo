model DcDrive "A light electric car: a battery, a DC link, a converter with current control, and a DC machine"
  import B = Modelica.Blocks;
  import E = Modelica.Electrical.Analog;
  import R = Modelica.Mechanics.Rotational;
  B.Interfaces.RealInput v_ref(unit = "m/s", start = 0);
  B.Interfaces.RealInput i_drive(unit = "A", start = 300) "The current's limit when driving";
  B.Interfaces.RealInput i_brake(unit = "A", start = 150) "The current's limit when braking";
  B.Interfaces.RealOutput v(unit = "m/s") = body.v;
  B.Interfaces.RealOutput soc = battery.SOC;
  B.Interfaces.RealOutput v_link(unit = "V") = link.v;
  B.Interfaces.RealOutput current(unit = "A") = machine.ia;

  parameter Modelica.Electrical.Batteries.ParameterRecords.CellData cell(Qnom = 216000, OCVmax = 4.1, OCVmin = 3.2,
    Ri = 0.001, Idis = 0);
  Modelica.Electrical.Batteries.BatteryStacks.CellStack battery(Ns = 96, Np = 1, cellData = cell,
    SOC(start = 0.9, fixed = true));
  E.Basic.Capacitor link(C = 2e-3, v(start = 385, fixed = true));
  E.Sources.SignalCurrent primary;
  E.Sources.SignalVoltage secondary;
  E.Basic.Ground ground;
  Modelica.Electrical.Machines.BasicMachines.DCMachines.DC_PermanentMagnet machine(VaNominal = 300, IaNominal = 200,
    wNominal = 600, TaNominal = 293.15, Ra = 0.05, TaRef = 293.15, alpha20a = 0, La = 1e-3, Jr = 0.08,
    TaOperational = 293.15, ia(start = 0, fixed = true));
  B.Continuous.LimPID driver(controllerType = B.Types.SimpleController.PI, k = 0.5, Ti = 3, yMax = 1, yMin = -1,
    initType = B.Types.Init.InitialState);
  B.Continuous.LimPID currentControl(controllerType = B.Types.SimpleController.PI, k = 1, Ti = 0.02, yMax = 330,
    yMin = -330, initType = B.Types.Init.InitialState);
  B.Continuous.FirstOrder converterLag(T = 2.5e-4, initType = B.Types.Init.InitialState);
  R.Components.IdealGear gear(ratio = 6);
  R.Sources.Torque brake;
  Modelica.Mechanics.Translational.Components.Vehicle body(m = 900, J = 2, R = 0.28, A = 2, Cd = 0.32,
    CrConstant = 0.01, vReg = 0.1, s(start = 0, fixed = true), v(start = 0, fixed = true));
equation
  driver.u_s = v_ref;
  driver.u_m = body.v;
  currentControl.u_s = max(-i_brake, min(i_drive, 400*driver.y));
  currentControl.u_m = machine.ia;
  brake.tau = -3*max(-400*driver.y - i_brake, 0)*tanh(body.v/0.3);
  primary.i = converterLag.y*machine.ia/link.v;
  connect(currentControl.y, converterLag.u);
  connect(converterLag.y, secondary.v);
  connect(battery.p, link.p);
  connect(link.p, primary.p);
  connect(battery.n, ground.p);
  connect(link.n, ground.p);
  connect(primary.n, ground.p);
  connect(secondary.p, machine.pin_ap);
  connect(secondary.n, ground.p);
  connect(machine.pin_an, ground.p);
  connect(machine.flange, gear.flange_a);
  connect(gear.flange_b, body.flangeR);
  connect(brake.flange, body.flangeR);
  annotation(uses(Modelica(version = "4.1.0")));
end DcDrive;
