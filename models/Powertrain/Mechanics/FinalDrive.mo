within Powertrain.Mechanics;
model FinalDrive "Fixed reduction gear and wheels that do not slip"
  parameter Units.Ratio ratio "Shaft speed over wheel speed";
  parameter Units.Length wheelRadius "Rolling radius";
  parameter Units.Ratio meshLoss "Share of the torque lost under load";
  parameter Units.Torque lightLoad "Torque below which the loss tapers off";

  Interfaces.Shaft shaft;
  Interfaces.Contact contact;
  Units.Torque friction "Friction, seen from the shaft";
  Units.Power loss "Heat";
equation
  shaft.w = contact.v*ratio/wheelRadius;
  friction = meshLoss*(sqrt(shaft.tau*shaft.tau + lightLoad*lightLoad) - lightLoad);
  contact.f = -(shaft.tau - friction)*ratio/wheelRadius;
  loss = friction*shaft.w;
end FinalDrive;
