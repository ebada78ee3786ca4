within Regulation;
model SpeedTracking "A car that rolls forwards on a level road, against drag and rolling resistance"
  parameter Real mass(unit = "kg", min = 0) = 1500 "Mass with load";
  parameter Real drag(unit = "kg/m", min = 0) = 0.42 "Drag force over the square of the speed";
  parameter Real rolling(unit = "N", min = 0) = 150 "Rolling resistance";
  parameter Real speed_start(unit = "m/s") = 18 "Initial speed";

  input Real force(unit = "N", start = 0) "Force at the wheels, negative when braking";
  input Real v_ref(unit = "m/s", start = 25) "Set speed";
  output Real speed(unit = "m/s", start = speed_start, fixed = true) "Speed";
  output Real speed_error(unit = "m/s") = speed - v_ref "Speed above the set speed";
equation
  mass*der(speed) = force - drag*speed*abs(speed) - rolling;
end SpeedTracking;
