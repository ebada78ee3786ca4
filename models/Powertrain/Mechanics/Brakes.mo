within Powertrain.Mechanics;
model Brakes "Friction brakes of a vehicle that only moves forwards"
  Interfaces.Contact contact;
  input Units.Force force "Braking force";
  Units.Power loss "Heat";
equation
  contact.f = force;
  loss = force*contact.v;
end Brakes;
