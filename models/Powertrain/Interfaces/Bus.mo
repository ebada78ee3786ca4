within Powertrain.Interfaces;
connector Bus "DC bus. Balancing power rather than current keeps converters out of algebraic loops."
  Units.Voltage u "Voltage";
  flow Units.Power p "Power into the component";
end Bus;
