model ClosedLoop "MslHybrid with its imported controller, on the speeds in cycle.txt"
  Modelica.Blocks.Sources.CombiTimeTable trace(tableOnFile = true, tableName = "cycle", fileName = "cycle.txt",
    columns = {2}, extrapolation = Modelica.Blocks.Types.Extrapolation.HoldLastPoint);
  Modelica.Blocks.Sources.CombiTimeTable ahead(tableOnFile = true, tableName = "cycle", fileName = "cycle.txt",
    columns = {2}, extrapolation = Modelica.Blocks.Types.Extrapolation.HoldLastPoint, startTime = -1,
    shiftTime = -1) "The same, a second later";
  MslHybrid car;
  Controller controller "The native FMU, as importFMU wraps it";
equation
  car.v_ref = trace.y[1];
  car.engine_on = controller.engine_on;
  car.P_cmd = controller.P_cmd;

  controller.soc = car.soc;
  controller.v = car.v;
  controller.v_ref = trace.y[1];
  controller.cycle_acceleration = ahead.y[1] - trace.y[1];
end ClosedLoop;
