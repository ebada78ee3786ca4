/* The FMI 2 functions, for Model Exchange and Co-Simulation. */

#include "fmi2Functions.h"

/* The host reads the message as a printf format, with #...# for a variable's name. */
static void send_to_host(const Instance *c, int status, const char *category, const char *message) {
    char escaped[1024];
    size_t length = 0;
    for (; *message && length + 2 < sizeof escaped; message++) {
        if (*message == '%' || *message == '#') escaped[length++] = *message;
        escaped[length++] = *message;
    }
    escaped[length] = '\0';
    ((fmi2CallbackLogger)c->logger)(c->environment, c->name, (fmi2Status)status, category, escaped);
}

/* OMSimulator ends a simulation at fmi2Warning, so a warning goes to the log alone. */
static fmi2Status lenient(int status) { return status == STATUS_ERROR ? fmi2Error : fmi2OK; }

const char *fmi2GetTypesPlatform(void) { return fmi2TypesPlatform; }
const char *fmi2GetVersion(void) { return fmi2Version; }

/* Warnings and errors are not debug output, so they reach the host whatever it asks for. */
fmi2Component fmi2Instantiate(fmi2String name, fmi2Type type, fmi2String guid, fmi2String resources,
                              const fmi2CallbackFunctions *callbacks, fmi2Boolean visible, fmi2Boolean logging) {
    return instantiate(name, guid, type == fmi2ModelExchange, 1,
                       callbacks ? (void (*)(void))callbacks->logger : NULL,
                       callbacks ? callbacks->componentEnvironment : NULL);
}

fmi2Status fmi2SetDebugLogging(fmi2Component c, fmi2Boolean on, size_t count, const fmi2String categories[]) {
    IN_MODES(ANY_MODE);
    return fmi2OK;
}

void fmi2FreeInstance(fmi2Component c) { free(c); }

fmi2Status fmi2SetupExperiment(fmi2Component c, fmi2Boolean has_tolerance, fmi2Real tolerance, fmi2Real start,
                               fmi2Boolean has_stop, fmi2Real stop) {
    IN_MODES(STARTING);
    return set_time(c, start);
}

fmi2Status fmi2EnterInitializationMode(fmi2Component c) { IN_MODES(INSTANTIATED); return enter(c, INITIALIZING); }
fmi2Status fmi2ExitInitializationMode(fmi2Component c) { IN_MODES(INITIALIZING); return exit_initialization(c); }
fmi2Status fmi2Terminate(fmi2Component c) { IN_MODES(RUNNING); return enter(c, TERMINATED); }
fmi2Status fmi2Reset(fmi2Component c) { IN_MODES(ANY_MODE); return reset(c); }

/* Variables */

#define REFERENCES fmi2Component c, const fmi2ValueReference references[], size_t count

/* The block that OpenModelica 1.27 generates copies Booleans as bytes to and from arrays of int. */
static void warn_of_garbling(Instance *c, size_t count) {
    if (!c || !count || !c->in_openmodelica || c->booleans_reported) return;
    c->booleans_reported = 1;
    warn(c, "If this host is OpenModelica 1.27, it garbles the Booleans of this FMU. "
            "In the model that importFMU wrote, replace each Boolean_OMC with Integer_OMC.");
}

fmi2Status fmi2GetReal(REFERENCES, fmi2Real values[]) { GET_VALUES(TYPE_Real, fmi2Real); }
fmi2Status fmi2GetInteger(REFERENCES, fmi2Integer values[]) { GET_VALUES(TYPE_Integer, fmi2Integer); }
fmi2Status fmi2GetBoolean(REFERENCES, fmi2Boolean values[]) { warn_of_garbling(c, count); GET_VALUES(TYPE_Boolean, fmi2Boolean); }
fmi2Status fmi2GetString(REFERENCES, fmi2String values[]) { NO_VALUES; }
fmi2Status fmi2SetReal(REFERENCES, const fmi2Real values[]) { SET_VALUES(TYPE_Real); }
fmi2Status fmi2SetInteger(REFERENCES, const fmi2Integer values[]) { SET_VALUES(TYPE_Integer); }
fmi2Status fmi2SetBoolean(REFERENCES, const fmi2Boolean values[]) { warn_of_garbling(c, count); SET_VALUES(TYPE_Boolean); }
fmi2Status fmi2SetString(REFERENCES, const fmi2String values[]) { NO_VALUES; }

/* The FMU state */

fmi2Status fmi2GetFMUstate(fmi2Component c, fmi2FMUstate *state) { REQUIRE(state); return save(c, state); }
fmi2Status fmi2SetFMUstate(fmi2Component c, fmi2FMUstate state) { REQUIRE(state); return restore(c, state); }
fmi2Status fmi2FreeFMUstate(fmi2Component c, fmi2FMUstate *state) { return discard(state); }

fmi2Status fmi2SerializedFMUstateSize(fmi2Component c, fmi2FMUstate state, size_t *size) {
    REQUIRE(size);
    *size = sizeof(Memory);
    return fmi2OK;
}

fmi2Status fmi2SerializeFMUstate(fmi2Component c, fmi2FMUstate state, fmi2Byte bytes[], size_t size) {
    REQUIRE(state && bytes);
    return serialize(c, state, bytes, size);
}

fmi2Status fmi2DeSerializeFMUstate(fmi2Component c, const fmi2Byte bytes[], size_t size, fmi2FMUstate *state) {
    REQUIRE(bytes && state);
    return deserialize(c, bytes, size, state);
}

/* Model Exchange: time events, and no continuous states or event indicators. */

fmi2Status fmi2SetTime(fmi2Component c, fmi2Real time) {
    IN_MODES(STARTING | EVENT | CONTINUOUS);
    return lenient(set_time(c, time));
}

fmi2Status fmi2EnterEventMode(fmi2Component c) {
    IN_MODES(EVENT | CONTINUOUS);
    Instance *instance = c;
    /* OpenModelica's block gives itself away by ignoring the event that initialisation ends in. */
    instance->in_openmodelica |= instance->memory.sampler.taken == 0 && instance->memory.mode == EVENT;
    return enter(c, EVENT);
}

fmi2Status fmi2EnterContinuousTimeMode(fmi2Component c) { IN_MODES(EVENT); return enter_continuous_time(c); }

fmi2Status fmi2NewDiscreteStates(fmi2Component c, fmi2EventInfo *info) {
    IN_MODES(EVENT);
    REQUIRE(info);
    int status = update_discrete_states(c);
    memset(info, 0, sizeof *info);
    info->nextEventTimeDefined = fmi2True;
    info->nextEventTime = next_sample_time(&((Instance *)c)->memory.sampler);
    return lenient(status);
}

fmi2Status fmi2CompletedIntegratorStep(fmi2Component c, fmi2Boolean no_rollback, fmi2Boolean *event,
                                       fmi2Boolean *terminate) {
    IN_MODES(EVENT | CONTINUOUS);
    REQUIRE(event && terminate);
    *event = complete_step(c);
    *terminate = fmi2False;
    return fmi2OK;
}

#define NO_ELEMENTS REQUIRE(count == 0); return fmi2OK

fmi2Status fmi2SetContinuousStates(fmi2Component c, const fmi2Real x[], size_t count) { NO_ELEMENTS; }
fmi2Status fmi2GetContinuousStates(fmi2Component c, fmi2Real x[], size_t count) { NO_ELEMENTS; }
fmi2Status fmi2GetNominalsOfContinuousStates(fmi2Component c, fmi2Real x[], size_t count) { NO_ELEMENTS; }
fmi2Status fmi2GetDerivatives(fmi2Component c, fmi2Real x[], size_t count) { NO_ELEMENTS; }
fmi2Status fmi2GetEventIndicators(fmi2Component c, fmi2Real z[], size_t count) { NO_ELEMENTS; }

/* Co-Simulation */

fmi2Status fmi2DoStep(fmi2Component c, fmi2Real time, fmi2Real step, fmi2Boolean no_rollback) {
    IN_MODES(STEPPING);
    return lenient(do_step(c, time, step));
}

fmi2Status fmi2GetRealStatus(fmi2Component c, const fmi2StatusKind kind, fmi2Real *value) {
    REQUIRE(value);
    if (kind != fmi2LastSuccessfulTime) return fmi2Discard;
    *value = ((Instance *)c)->memory.time;
    return fmi2OK;
}

fmi2Status fmi2GetBooleanStatus(fmi2Component c, const fmi2StatusKind kind, fmi2Boolean *value) {
    REQUIRE(value);
    if (kind != fmi2Terminated) return fmi2Discard;
    *value = fmi2False;
    return fmi2OK;
}

fmi2Status fmi2GetStatus(fmi2Component c, const fmi2StatusKind kind, fmi2Status *value) { return fmi2Discard; }
fmi2Status fmi2GetIntegerStatus(fmi2Component c, const fmi2StatusKind kind, fmi2Integer *value) { return fmi2Discard; }
fmi2Status fmi2GetStringStatus(fmi2Component c, const fmi2StatusKind kind, fmi2String *value) { return fmi2Discard; }

/* What the description does not offer, but importers look up all the same. */

fmi2Status fmi2CancelStep(fmi2Component c) { UNSUPPORTED; }
fmi2Status fmi2SetRealInputDerivatives(REFERENCES, const fmi2Integer orders[], const fmi2Real values[]) { UNSUPPORTED; }
fmi2Status fmi2GetRealOutputDerivatives(REFERENCES, const fmi2Integer orders[], fmi2Real values[]) { UNSUPPORTED; }
fmi2Status fmi2GetDirectionalDerivative(REFERENCES, const fmi2ValueReference knowns[], size_t known_count,
                                        const fmi2Real seed[], fmi2Real result[]) { UNSUPPORTED; }
