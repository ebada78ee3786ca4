within Regulation;
model NonlinearBounded "A variant of Nonlinear whose optimum under a bounded input is known"
  parameter Real bound(min = 0) = 1 "The bound on abs(u) for which the optimum is known";
  parameter Real x1_start = 1 "Initial x1";
  parameter Real x2_start = -1 "Initial x2";

  input Real u(start = 0) "Control input. The plant does not limit it.";
  output Real x1(start = x1_start, fixed = true) "First state";
  output Real x2(start = x2_start, fixed = true) "Second state";
protected
  Real c = cos(2*x1) + 2 "Gain of the input";
equation
  // For the cost x1^2 + x2^2 + 2*bound*integral(atanh(v/bound), v = 0..u), the optimal value is
  // x1^2/2 + x2^2, reached by u = -bound*tanh(c*x2/bound).
  der(x1) = -x1 + x2;
  der(x2) = -x1/2 - x2/2 + bound*c*meanTanh(c*x2/bound) + c*u;
end NonlinearBounded;
