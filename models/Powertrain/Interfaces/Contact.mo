within Powertrain.Interfaces;
connector Contact "Motion along the road"
  Units.Velocity v "Speed";
  flow Units.Force f "Forward force on the component";
end Contact;
