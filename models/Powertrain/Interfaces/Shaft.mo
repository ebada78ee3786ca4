within Powertrain.Interfaces;
connector Shaft "Rotating shaft. It carries speed, since no component needs the angle."
  Units.AngularVelocity w "Speed";
  flow Units.Torque tau "Torque on the component";
end Shaft;
