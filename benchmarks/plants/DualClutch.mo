model DualClutch "A car with a two-speed dual-clutch gearbox and a friction brake"
  import B = Modelica.Blocks;
  import R = Modelica.Mechanics.Rotational;
  import T = Modelica.Mechanics.Translational;
  B.Interfaces.RealInput v_ref(unit = "m/s", start = 0);
  B.Interfaces.BooleanInput high(start = false) "Asks for the high gear";
  B.Interfaces.RealInput pressure(min = 0, max = 1, start = 0.5) "Of the engaged clutch";
  B.Interfaces.RealOutput v(unit = "m/s") = body.v;
  B.Interfaces.RealOutput w_engine(unit = "rad/s") = crank.w;
  B.Interfaces.RealOutput work(unit = "J") = engineWork.y;
  B.Interfaces.RealOutput T_clutch(unit = "K") = plates.T;

  B.Continuous.LimPID driver(controllerType = B.Types.SimpleController.PI, k = 0.4, Ti = 4, yMax = 1, yMin = -1,
    initType = B.Types.Init.InitialState);
  B.Continuous.FirstOrder engineLag(T = 0.15, initType = B.Types.Init.InitialState);
  B.Continuous.FirstOrder lowActuator(T = 0.2, initType = B.Types.Init.InitialState);
  B.Continuous.FirstOrder highActuator(T = 0.2, initType = B.Types.Init.InitialState);
  B.Continuous.FirstOrder brakeActuator(T = 0.1, initType = B.Types.Init.InitialState);
  B.Continuous.Integrator engineWork;
  R.Sources.Torque engine;
  R.Components.Inertia crank(J = 0.25, w(start = 85, fixed = true), phi(start = 0, fixed = true));
  R.Components.Clutch lowClutch(fn_max = 4000, cgeo = 0.25, peak = 1.1, useHeatPort = true);
  R.Components.Clutch highClutch(fn_max = 4000, cgeo = 0.25, peak = 1.1, useHeatPort = true);
  R.Components.IdealGear lowGear(ratio = 6.5);
  R.Components.IdealGear highGear(ratio = 3.6);
  R.Components.Inertia outputShaft(J = 1.5);
  R.Components.SpringDamper halfShafts(c = 8000, d = 120, phi_rel(start = 0, fixed = true),
    w_rel(start = 0, fixed = true));
  R.Components.Brake brake(fn_max = 30000, cgeo = 0.25);
  T.Components.Vehicle body(m = 1400, J = 3, R = 0.31, A = 2.2, Cd = 0.3, CrConstant = 0.01, vReg = 0.1,
    s(start = 0, fixed = true), v(start = 0, fixed = true));
  Modelica.Thermal.HeatTransfer.Components.HeatCapacitor plates(C = 6000, T(start = 320, fixed = true));
  Modelica.Thermal.HeatTransfer.Components.ThermalConductor cooling(G = 60);
  Modelica.Thermal.HeatTransfer.Sources.FixedTemperature oil(T = 320);
protected
  Real engaged "The clutches open before the engine would stall";
equation
  driver.u_s = v_ref;
  driver.u_m = body.v;
  engineLag.u = 260*max(driver.y, 0)*min(1, max(0, (650 - crank.w)/50)) + 1.5*max(95 - crank.w, 0) - 0.04*crank.w;
  engaged = pressure*min(1, max(0, (crank.w - 100)/60));
  lowActuator.u = if high then -0.05 else engaged - 0.05;
  highActuator.u = if high then engaged - 0.05 else -0.05;
  brakeActuator.u = -driver.y - 0.02;
  engineWork.u = max(engineLag.y, 0)*crank.w;
  connect(engineLag.y, engine.tau);
  connect(lowActuator.y, lowClutch.f_normalized);
  connect(highActuator.y, highClutch.f_normalized);
  connect(brakeActuator.y, brake.f_normalized);
  connect(engine.flange, crank.flange_a);
  connect(crank.flange_b, lowClutch.flange_a);
  connect(crank.flange_b, highClutch.flange_a);
  connect(lowClutch.flange_b, lowGear.flange_a);
  connect(highClutch.flange_b, highGear.flange_a);
  connect(lowGear.flange_b, outputShaft.flange_a);
  connect(highGear.flange_b, outputShaft.flange_a);
  connect(outputShaft.flange_b, halfShafts.flange_a);
  connect(halfShafts.flange_b, brake.flange_a);
  connect(brake.flange_b, body.flangeR);
  connect(lowClutch.heatPort, plates.port);
  connect(highClutch.heatPort, plates.port);
  connect(plates.port, cooling.port_a);
  connect(cooling.port_b, oil.port);
  annotation(uses(Modelica(version = "4.1.0")));
end DualClutch;
