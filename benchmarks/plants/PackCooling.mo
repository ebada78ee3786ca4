model PackCooling "Twelve battery modules on a cold plate, with a pump and a radiator"
  import B = Modelica.Blocks;
  import F = Modelica.Thermal.FluidHeatFlow;
  import H = Modelica.Thermal.HeatTransfer;
  constant Integer n = 12;
  parameter F.Media.Medium medium = F.Media.Gylcol50_20degC();
  B.Interfaces.RealInput v(unit = "m/s", start = 0);
  B.Interfaces.RealInput pump(min = 0, max = 1, start = 0.5);
  B.Interfaces.BooleanInput fan(start = false);
  B.Interfaces.RealOutput T_first(unit = "K") = cores[1].T;
  B.Interfaces.RealOutput T_last(unit = "K") = cores[n].T;
  B.Interfaces.RealOutput T_coolant(unit = "K") = radiator.T;
  B.Interfaces.RealOutput energy(unit = "J") = auxiliaries.y;

  B.Continuous.FirstOrder pumpLag(T = 0.5, initType = B.Types.Init.InitialOutput, y_start = 2e-4);
  B.Continuous.Integrator auxiliaries;
  F.Sources.VolumeFlow flowSource(medium = medium, m = 0.2, T0 = 300, T0fixed = true, useVolumeFlowInput = true);
  F.Sources.AbsolutePressure tank(medium = medium, p = 1.5e5);
  F.Components.Pipe channels[n](each medium = medium, each m = 0.05, each T0 = 300, each T0fixed = true,
    each useHeatPort = true, each V_flowLaminar = 5e-5, each dpLaminar = 300, each V_flowNominal = 4e-4,
    each dpNominal = 5000, each h_g = 0);
  F.Components.Pipe radiator(medium = medium, m = 1.5, T0 = 300, T0fixed = true, useHeatPort = true,
    V_flowLaminar = 5e-5, dpLaminar = 800, V_flowNominal = 4e-4, dpNominal = 15000, h_g = 0);
  H.Components.HeatCapacitor cores[n](each C = 9000, each T(start = 300, fixed = true));
  H.Components.HeatCapacitor plates[n](each C = 150, each T(start = 300, fixed = true));
  H.Components.ThermalConductor pads[n](each G = 25);
  H.Components.Convection films[n];
  H.Sources.PrescribedHeatFlow losses[n];
  H.Components.Convection fins;
  H.Sources.FixedTemperature air(T = 298);
equation
  pumpLag.u = 4e-4*pump;
  auxiliaries.u = -flowSource.dp*flowSource.V_flow/0.3 + (if fan then 250 else 0);
  fins.Gc = 30 + 6*v + (if fan then 150 else 0);
  connect(pumpLag.y, flowSource.volumeFlow);
  connect(flowSource.flowPort_b, channels[1].flowPort_a);
  connect(channels[n].flowPort_b, radiator.flowPort_a);
  connect(radiator.flowPort_b, flowSource.flowPort_a);
  connect(tank.flowPort, flowSource.flowPort_a);
  connect(radiator.heatPort, fins.solid);
  connect(fins.fluid, air.port);
  for i in 1:n - 1 loop
    connect(channels[i].flowPort_b, channels[i + 1].flowPort_a);
  end for;
  for i in 1:n loop
    losses[i].Q_flow = 0.3*v^2*exp((300 - cores[i].T)/40);
    films[i].Gc = 20 + 120*(pumpLag.y/4e-4)^0.8;
    connect(losses[i].port, cores[i].port);
    connect(cores[i].port, pads[i].port_a);
    connect(pads[i].port_b, plates[i].port);
    connect(plates[i].port, films[i].solid);
    connect(films[i].fluid, channels[i].heatPort);
  end for;
  annotation(uses(Modelica(version = "4.1.0")));
end PackCooling;
