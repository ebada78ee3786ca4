partial model Trip "The truck and an imported controller over ten highway cycles"
  // simulate.py writes Highway, and extends this model with one equation for each of the controller's
  // inputs, such as `controller.soc = truck.soc`. It passes on the trip's constants too.
  constant Integer laps = 10;
  constant Real trip_distance = laps*Highway.distance, trip_duration = laps*Highway.duration;

  Powertrain.Vehicles.SeriesTruck truck;
  Controller controller "The native FMU, as importFMU wraps it";
  Integer second(start = 0, fixed = true) "Seconds begun";
  discrete Real cycle_distance(start = 0, fixed = true) "That of the trace";
equation
  // The trace holds for each second, as in training.
  when sample(0, 1) then
    second = pre(second) + 1;
    cycle_distance = pre(cycle_distance) + (Highway.speed(max(second - 2, 0)) + Highway.speed(second - 1))/2;
  end when;
  truck.v_ref = Highway.speed(second - 1);
  truck.a_ref = Highway.speed(second) - Highway.speed(second - 1);
  truck.grade = 0;

  truck.engine_on = controller.engine_on;
  truck.engine_speed = controller.engine_speed;
  truck.engine_torque = controller.engine_torque;
end Trip;
