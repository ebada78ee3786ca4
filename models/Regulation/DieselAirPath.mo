within Regulation;
model DieselAirPath "A turbocharged diesel with exhaust gas recirculation, linear, from Jiang and Jiang (2012)"
  parameter Real x1_start = 10 "Initial x1";
  parameter Real x2_start = 2 "Initial x2";
  parameter Real x3_start = 10 "Initial x3";
  parameter Real x4_start = 2 "Initial x4";
  parameter Real x5_start = -1 "Initial x5";
  parameter Real x6_start = -2 "Initial x6";

  input Real u1(start = 0) "First control input";
  input Real u2(start = 0) "Second control input";
  output Real x1(start = x1_start, fixed = true) "Air mass flow over 3.6";
  output Real x2(start = x2_start, fixed = true) "Second state";
  output Real x3(start = x3_start, fixed = true) "Third state";
  output Real x4(start = x4_start, fixed = true) "Fourth state";
  output Real x5(start = x5_start, fixed = true) "Fifth state";
  output Real x6(start = x6_start, fixed = true) "Manifold pressure";
equation
  der(x1) = -0.4125*x1 - 0.0248*x2 + 0.0741*x3 + 0.0089*x4 - 0.0042*u1 + 0.0064*u2;
  der(x2) = 101.5873*x1 - 7.2651*x2 + 2.7608*x3 + 2.8068*x4 - 1.0360*u1 + 1.5849*u2;
  der(x3) = 0.0704*x1 + 0.0085*x2 - 0.0741*x3 - 0.0089*x4 + 0.0200*x6 + 0.0042*u1;
  der(x4) = 0.0878*x1 + 0.2672*x2 - 0.3674*x4 + 0.0044*x5 + 0.3962*x6 + 0.1261*u1;
  der(x5) = -1.8414*x1 + 0.0990*x2 - 0.0343*x5 - 0.0330*x6 - 0.0168*u2;
  der(x6) = -359*x4 + 187.5364*x5 - 87.0316*x6;
end DieselAirPath;
