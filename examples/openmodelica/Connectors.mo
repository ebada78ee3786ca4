package Modelica "The connectors that an imported FMU uses. Load the Modelica Standard Library instead, if you have it"
  package Blocks
    package Interfaces
      connector RealInput = input Real;
      connector RealOutput = output Real;
      connector IntegerInput = input Integer;
      connector IntegerOutput = output Integer;
      connector BooleanInput = input Boolean;
      connector BooleanOutput = output Boolean;
    end Interfaces;
  end Blocks;
end Modelica;
