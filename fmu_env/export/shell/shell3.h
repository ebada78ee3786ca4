/* The FMI 3 functions, for Model Exchange and Co-Simulation. */

#include "fmi3Functions.h"

static void send_to_host(const Instance *c, int status, const char *category, const char *message) {
    ((fmi3LogMessageCallback)c->logger)(c->environment, (fmi3Status)status, category, message);
}

const char *fmi3GetVersion(void) { return fmi3Version; }

#define IDENTITY fmi3String name, fmi3String token, fmi3String resources, fmi3Boolean visible, fmi3Boolean logging
#define LOGGER fmi3InstanceEnvironment environment, fmi3LogMessageCallback logger

fmi3Instance fmi3InstantiateModelExchange(IDENTITY, LOGGER) {
    return instantiate(name, token, 1, logging, (void (*)(void))logger, environment);
}

fmi3Instance fmi3InstantiateCoSimulation(IDENTITY, fmi3Boolean event_mode, fmi3Boolean early_return,
                                         const fmi3ValueReference intermediates[], size_t count, LOGGER,
                                         fmi3IntermediateUpdateCallback update) {
    Instance *c = instantiate(name, token, 0, logging, (void (*)(void))logger, environment);
    if (!event_mode) return c;
    refuse(c, "This FMU has no Event Mode in Co-Simulation.");
    free(c);
    return NULL;
}

fmi3Instance fmi3InstantiateScheduledExecution(IDENTITY, LOGGER, fmi3ClockUpdateCallback update,
                                               fmi3LockPreemptionCallback lock,
                                               fmi3UnlockPreemptionCallback unlock) {
    return NULL;
}

void fmi3FreeInstance(fmi3Instance c) { free(c); }

fmi3Status fmi3SetDebugLogging(fmi3Instance instance, fmi3Boolean on, size_t count, const fmi3String categories[]) {
    Instance *c = instance;
    REQUIRE(count == 0 || categories);
    if (count == 0) c->log_warnings = c->log_errors = on;
    for (size_t i = 0; i < count; i++) {
        if (categories[i] && strcmp(categories[i], "logStatusWarning") == 0) c->log_warnings = on;
        if (categories[i] && strcmp(categories[i], "logStatusError") == 0) c->log_errors = on;
    }
    return fmi3OK;
}

fmi3Status fmi3EnterInitializationMode(fmi3Instance c, fmi3Boolean has_tolerance, fmi3Float64 tolerance,
                                       fmi3Float64 start, fmi3Boolean has_stop, fmi3Float64 stop) {
    IN_MODES(INSTANTIATED);
    return set_time(c, start) ? fmi3Error : enter(c, INITIALIZING);
}

fmi3Status fmi3ExitInitializationMode(fmi3Instance c) { IN_MODES(INITIALIZING); return exit_initialization(c); }
fmi3Status fmi3Terminate(fmi3Instance c) { IN_MODES(RUNNING); return enter(c, TERMINATED); }
fmi3Status fmi3Reset(fmi3Instance c) { IN_MODES(ANY_MODE); return reset(c); }

/* Variables */

#define REFERENCES fmi3Instance c, const fmi3ValueReference references[], size_t count
#define SETTER(T) \
    fmi3Status fmi3Set##T(REFERENCES, const fmi3##T values[], size_t value_count) { \
        REQUIRE(value_count == count); \
        SET_VALUES(TYPE_##T); \
    }
#define ACCESSORS(T) \
    SETTER(T) \
    fmi3Status fmi3Get##T(REFERENCES, fmi3##T values[], size_t value_count) { \
        REQUIRE(value_count == count); \
        GET_VALUES(TYPE_##T, fmi3##T); \
    }

ACCESSORS(Float32) ACCESSORS(Boolean)
ACCESSORS(Int8) ACCESSORS(Int16) ACCESSORS(Int32) ACCESSORS(Int64)
ACCESSORS(UInt8) ACCESSORS(UInt16) ACCESSORS(UInt32) ACCESSORS(UInt64)
SETTER(Float64)

/* Time is a variable too, with the value reference that follows the table's. */
fmi3Status fmi3GetFloat64(REFERENCES, fmi3Float64 values[], size_t value_count) {
    REQUIRE(value_count == count && (count == 0 || (references && values)));
    for (size_t i = 0; i < count; i++) {
        if (references[i] == VARIABLES) values[i] = ((Instance *)c)->memory.time;
        else if (prepare_to_get(c, &references[i], 1, TYPE_Float64)) return fmi3Error;
        else values[i] = *value_of(c, references[i]);
    }
    return fmi3OK;
}

fmi3Status fmi3GetString(REFERENCES, fmi3String values[], size_t value_count) { NO_VALUES; }
fmi3Status fmi3SetString(REFERENCES, const fmi3String values[], size_t value_count) { NO_VALUES; }
fmi3Status fmi3GetBinary(REFERENCES, size_t sizes[], fmi3Binary values[], size_t value_count) { NO_VALUES; }
fmi3Status fmi3SetBinary(REFERENCES, const size_t sizes[], const fmi3Binary values[], size_t value_count) { NO_VALUES; }
fmi3Status fmi3GetClock(REFERENCES, fmi3Clock values[]) { NO_VALUES; }
fmi3Status fmi3SetClock(REFERENCES, const fmi3Clock values[]) { NO_VALUES; }

/* The FMU state */

fmi3Status fmi3GetFMUState(fmi3Instance c, fmi3FMUState *state) { REQUIRE(state); return save(c, state); }
fmi3Status fmi3SetFMUState(fmi3Instance c, fmi3FMUState state) { REQUIRE(state); return restore(c, state); }
fmi3Status fmi3FreeFMUState(fmi3Instance c, fmi3FMUState *state) { return discard(state); }

fmi3Status fmi3SerializedFMUStateSize(fmi3Instance c, fmi3FMUState state, size_t *size) {
    REQUIRE(size);
    *size = sizeof(Memory);
    return fmi3OK;
}

fmi3Status fmi3SerializeFMUState(fmi3Instance c, fmi3FMUState state, fmi3Byte bytes[], size_t size) {
    REQUIRE(state && bytes);
    return serialize(c, state, bytes, size);
}

fmi3Status fmi3DeserializeFMUState(fmi3Instance c, const fmi3Byte bytes[], size_t size, fmi3FMUState *state) {
    REQUIRE(bytes && state);
    return deserialize(c, bytes, size, state);
}

/* Model Exchange: time events, and no continuous states or event indicators. */

fmi3Status fmi3SetTime(fmi3Instance c, fmi3Float64 time) { IN_MODES(EVENT | CONTINUOUS); return set_time(c, time); }
fmi3Status fmi3EnterEventMode(fmi3Instance c) { IN_MODES(EVENT | CONTINUOUS); return enter(c, EVENT); }
fmi3Status fmi3EnterContinuousTimeMode(fmi3Instance c) { IN_MODES(EVENT); return enter_continuous_time(c); }

fmi3Status fmi3UpdateDiscreteStates(fmi3Instance c, fmi3Boolean *again, fmi3Boolean *terminate,
                                    fmi3Boolean *nominals_changed, fmi3Boolean *states_changed,
                                    fmi3Boolean *has_next_time, fmi3Float64 *next_time) {
    IN_MODES(EVENT);
    REQUIRE(again && terminate && nominals_changed && states_changed && has_next_time && next_time);
    int status = update_discrete_states(c);
    *again = *terminate = *nominals_changed = *states_changed = fmi3False;
    *has_next_time = fmi3True;
    *next_time = next_sample_time(&((Instance *)c)->memory.sampler);
    return status;
}

fmi3Status fmi3CompletedIntegratorStep(fmi3Instance c, fmi3Boolean no_rollback, fmi3Boolean *event,
                                       fmi3Boolean *terminate) {
    IN_MODES(EVENT | CONTINUOUS);
    REQUIRE(event && terminate);
    *event = complete_step(c);
    *terminate = fmi3False;
    return fmi3OK;
}

#define NO_ELEMENTS REQUIRE(count == 0); return fmi3OK
#define COUNT_NONE REQUIRE(count); *count = 0; return fmi3OK

fmi3Status fmi3SetContinuousStates(fmi3Instance c, const fmi3Float64 x[], size_t count) { NO_ELEMENTS; }
fmi3Status fmi3GetContinuousStates(fmi3Instance c, fmi3Float64 x[], size_t count) { NO_ELEMENTS; }
fmi3Status fmi3GetNominalsOfContinuousStates(fmi3Instance c, fmi3Float64 x[], size_t count) { NO_ELEMENTS; }
fmi3Status fmi3GetContinuousStateDerivatives(fmi3Instance c, fmi3Float64 x[], size_t count) { NO_ELEMENTS; }
fmi3Status fmi3GetEventIndicators(fmi3Instance c, fmi3Float64 z[], size_t count) { NO_ELEMENTS; }
fmi3Status fmi3GetNumberOfContinuousStates(fmi3Instance c, size_t *count) { COUNT_NONE; }
fmi3Status fmi3GetNumberOfEventIndicators(fmi3Instance c, size_t *count) { COUNT_NONE; }

/* Co-Simulation */

fmi3Status fmi3DoStep(fmi3Instance c, fmi3Float64 time, fmi3Float64 step, fmi3Boolean no_rollback,
                      fmi3Boolean *event, fmi3Boolean *terminate, fmi3Boolean *early_return,
                      fmi3Float64 *time_reached) {
    IN_MODES(STEPPING);
    REQUIRE(event && terminate && early_return && time_reached);
    int status = do_step(c, time, step);
    *event = *terminate = *early_return = fmi3False;
    *time_reached = ((Instance *)c)->memory.time;
    return status;
}

/* What the description does not offer, but importers look up all the same. */

#define DERIVATIVE REFERENCES, const fmi3ValueReference knowns[], size_t known_count, const fmi3Float64 seed[], \
    size_t seed_count, fmi3Float64 result[], size_t result_count

fmi3Status fmi3GetDirectionalDerivative(DERIVATIVE) { UNSUPPORTED; }
fmi3Status fmi3GetAdjointDerivative(DERIVATIVE) { UNSUPPORTED; }
fmi3Status fmi3GetOutputDerivatives(REFERENCES, const fmi3Int32 orders[], fmi3Float64 values[], size_t n) { UNSUPPORTED; }
fmi3Status fmi3EnterConfigurationMode(fmi3Instance c) { UNSUPPORTED; }
fmi3Status fmi3ExitConfigurationMode(fmi3Instance c) { UNSUPPORTED; }
fmi3Status fmi3EnterStepMode(fmi3Instance c) { UNSUPPORTED; }
fmi3Status fmi3EvaluateDiscreteStates(fmi3Instance c) { UNSUPPORTED; }
fmi3Status fmi3ActivateModelPartition(fmi3Instance c, fmi3ValueReference clock, fmi3Float64 time) { UNSUPPORTED; }
fmi3Status fmi3GetIntervalDecimal(REFERENCES, fmi3Float64 t[], fmi3IntervalQualifier q[]) { UNSUPPORTED; }
fmi3Status fmi3GetIntervalFraction(REFERENCES, fmi3UInt64 n[], fmi3UInt64 d[], fmi3IntervalQualifier q[]) { UNSUPPORTED; }
fmi3Status fmi3GetShiftDecimal(REFERENCES, fmi3Float64 t[]) { UNSUPPORTED; }
fmi3Status fmi3GetShiftFraction(REFERENCES, fmi3UInt64 n[], fmi3UInt64 d[]) { UNSUPPORTED; }
fmi3Status fmi3SetIntervalDecimal(REFERENCES, const fmi3Float64 t[]) { UNSUPPORTED; }
fmi3Status fmi3SetIntervalFraction(REFERENCES, const fmi3UInt64 n[], const fmi3UInt64 d[]) { UNSUPPORTED; }
fmi3Status fmi3SetShiftDecimal(REFERENCES, const fmi3Float64 t[]) { UNSUPPORTED; }
fmi3Status fmi3SetShiftFraction(REFERENCES, const fmi3UInt64 n[], const fmi3UInt64 d[]) { UNSUPPORTED; }
fmi3Status fmi3GetNumberOfVariableDependencies(fmi3Instance c, fmi3ValueReference reference, size_t *n) { UNSUPPORTED; }
fmi3Status fmi3GetVariableDependencies(fmi3Instance c, fmi3ValueReference dependent, size_t elements[],
                                       fmi3ValueReference independents[], size_t their_elements[],
                                       fmi3DependencyKind kinds[], size_t count) { UNSUPPORTED; }
