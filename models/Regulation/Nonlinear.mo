within Regulation;
model Nonlinear "The example of Vamvoudakis and Lewis (2010). Its origin is unstable without control."
  parameter Real x1_start = 1 "Initial x1";
  parameter Real x2_start = -1 "Initial x2";

  input Real u(start = 0) "Control input";
  output Real x1(start = x1_start, fixed = true) "First state";
  output Real x2(start = x2_start, fixed = true) "Second state";
protected
  Real c = cos(2*x1) + 2 "Gain of the input";
equation
  // For the cost x1^2 + x2^2 + u^2, the optimal value is x1^2/2 + x2^2, reached by u = -c*x2.
  der(x1) = -x1 + x2;
  der(x2) = -x1/2 - x2*(1 - c^2)/2 + c*u;
end Nonlinear;
