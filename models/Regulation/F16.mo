within Regulation;
model F16 "Short-period pitch dynamics of an F-16, linear about level flight"
  parameter Real alpha_start = 1 "Initial angle of attack";
  parameter Real pitch_rate_start = -1 "Initial pitch rate";
  parameter Real elevator_start = 1 "Initial elevator angle";

  input Real u(start = 0) "Commanded elevator angle";
  input Real gust(start = 0) "Rate at which the wind changes the angle of attack";
  output Real alpha(start = alpha_start, fixed = true) "Angle of attack";
  output Real pitch_rate(start = pitch_rate_start, fixed = true) "Pitch rate";
  output Real elevator(start = elevator_start, fixed = true) "Elevator angle";
equation
  der(alpha) = -1.01887*alpha + 0.90506*pitch_rate - 0.00215*elevator + gust;
  der(pitch_rate) = 0.82225*alpha - 1.07741*pitch_rate - 0.17555*elevator;
  der(elevator) = u - elevator;
end F16;
