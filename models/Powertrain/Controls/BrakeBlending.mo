within Powertrain.Controls;
block BrakeBlending "Asks the motor for all of the driver's request, and the brakes for what it cannot regenerate"
  parameter Units.Length leverArm "Wheel radius over gear ratio";

  input Units.Force force "Force asked of the wheels";
  input Units.Torque brakingLimit "Largest torque that the motor can take";
  output Units.Torque motorTorque "Request to the motor";
  output Units.Force brakeForce "Request to the friction brakes";
equation
  motorTorque = force*leverArm;
  brakeForce = max(0, -force - brakingLimit/leverArm);
end BrakeBlending;
