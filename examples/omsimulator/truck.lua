-- The truck, its controller and the cycle as one system, which is saved as truck.ssp and then simulated.
-- simulate.py puts the files that this needs beside it.
dofile("settings.lua") -- step, stop_time, and the controller's trace, other inputs, outputs and parameters

local function check(status) assert(status == 0, "OMSimulator refused a call") end
local function connect(from, to, names)
  for _, name in ipairs(names) do
    check(oms_addConnection("trip.system." .. from .. "." .. name, "trip.system." .. to .. "." .. name))
  end
end

check(oms_setTempDirectory("temp"))
check(oms_newModel("trip"))
check(oms_addSystem("trip.system", oms_system_wc)) -- Weakly coupled: Co-Simulation.
check(oms_addSubModel("trip.system.cycle", "cycle.csv"))
check(oms_addSubModel("trip.system.truck", "SeriesTruck.fmu"))
check(oms_addSubModel("trip.system.controller", "controller.fmu"))
connect("cycle", "truck", {"v_ref", "a_ref"})
connect("cycle", "controller", trace)
connect("truck", "controller", inputs)
connect("controller", "truck", outputs)
for name, value in pairs(parameters) do check(oms_setReal("trip.system.controller." .. name, value)) end

check(oms_setStopTime("trip", stop_time))
check(oms_setFixedStepSize("trip.system", step))
check(oms_setResultFile("trip", "trip.csv"))
check(oms_setLoggingInterval("trip", 1))
check(oms_removeSignalsFromResults("trip", ".*"))
check(oms_addSignalsToResults("trip", ".*truck\\.(speed|soc|fuel_used)"))
check(oms_export("trip", "truck.ssp"))

check(oms_instantiate("trip"))
check(oms_initialize("trip"))
check(oms_simulate("trip"))
local fuel = oms_getReal("trip.system.truck.fuel_used")
local soc = oms_getReal("trip.system.truck.soc")
check(oms_terminate("trip"))
check(oms_delete("trip"))
print(string.format("Fuel %.1f g, final SOC %.5f", 1000 * fuel, soc))
