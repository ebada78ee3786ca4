within Powertrain.Controls;
block Driver "Follows a speed trace by feed-forward and proportional feedback, through a pedal lag"
  parameter Units.Mass mass "Mass to accelerate, with that of rotating parts";
  parameter Units.Force force0 "Initial request";
  parameter Units.Time lookAhead = 0.5 "How far ahead the driver aims: half the time for which the trace is held";
  parameter Units.Time correctionTime = 2 "Time in which the driver means to close a speed error";
  parameter Units.Time pedalLag = 0.4 "Time constant of foot, pedals and actuators";
  parameter Units.Acceleration maxAcceleration = 3 "Most that the driver asks for";
  parameter Units.Acceleration maxDeceleration = 5 "Hardest braking";
  constant Units.Acceleration holding = 0.1 "Braking that holds the vehicle at a stop";
  constant Units.Velocity creepSpeed = 0.05 "Target speed below which the driver means to stand";

  input Units.Velocity v_ref "Speed of the trace";
  input Units.Acceleration a_ref "Slope of the trace";
  input Units.Velocity v "Speed of the vehicle";
  input Units.Force roadLoad "Force needed to keep that speed";
  output Units.Force force "Force asked of the wheels";
  Units.Acceleration pedal(nominal = 5, stateSelect = StateSelect.always) "That force per unit of mass";
protected
  Units.Velocity target;
  Units.Acceleration wanted;
initial equation
  pedal = force0/mass;
equation
  target = v_ref + lookAhead*a_ref;
  // At a stop the driver brakes, and does not hold the vehicle on the motor.
  wanted = Functions.clamp(a_ref + (target - v)/correctionTime, -maxDeceleration, maxAcceleration) + roadLoad/mass
           - Functions.ramp(target, creepSpeed, 0)*(max(roadLoad/mass, 0) + holding);
  der(pedal) = (wanted - pedal)/pedalLag;
  force = mass*pedal;
end Driver;
