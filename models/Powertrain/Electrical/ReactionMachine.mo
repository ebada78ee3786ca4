within Powertrain.Electrical;
model ReactionMachine "Machine that turns either way, to hold one member of a planetary gear"
  extends PartialMachine;

  output Units.Torque limit "Largest torque now, in either direction";
equation
  limit = envelope;
  torque = Functions.clamp(request, -limit, limit);
end ReactionMachine;
