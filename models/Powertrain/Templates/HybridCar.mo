within Powertrain.Templates;
partial model HybridCar "A car with a small, well-cooled battery of power cells"
  extends Car(battery(
    cellR0 = 0.002, cellR1 = 0.0002, relaxationTime = 10, activation = 1500,
    cellHeatCapacity = 250, cellCooling = 2, cycleLife = 30000, stressRate = 20));
end HybridCar;
