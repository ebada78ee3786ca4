/* The FMI 2 interface of the test plants. It refuses calls that the standard forbids in the current mode. */
#include "model.h"

#define ANY_TIME (INSTANTIATED | INITIALISING | EVENT | CONTINUOUS | STEPPING | ENDED)
#define ENTER(modes) \
    Plant *p = c;    \
    if (!(p->mode & (modes))) return FAIL("%s is not allowed in mode %d", __func__, p->mode)

static const int STATES[][2] = {STATE_SLOTS}; /* each state, and its derivative */
#define STATE_COUNT (sizeof STATES / sizeof *STATES)

const char *fmi2GetTypesPlatform(void) { return fmi2TypesPlatform; }
const char *fmi2GetVersion(void) { return fmi2Version; }
fmi2Status fmi2SetDebugLogging(fmi2Component c, fmi2Boolean on, size_t n, const fmi2String names[]) {
    return fmi2OK;
}

static void restart(Plant *p) {
    memset(p, 0, offsetof(Plant, mode));
    p->mode = INSTANTIATED;
    SET_START_VALUES
}

fmi2Component fmi2Instantiate(fmi2String name, fmi2Type type, fmi2String guid, fmi2String resources,
                              const fmi2CallbackFunctions *callbacks, fmi2Boolean visible, fmi2Boolean log) {
    if (strcmp(guid, GUID) || !(type == fmi2ModelExchange ? HAS_ME : HAS_CS)) return NULL;
    if (SELF_READING) {
        char path[4096];
        snprintf(path, sizeof path, "%s/../modelDescription.xml", resources + strlen("file://"));
        if (access(path, R_OK)) return NULL;
    }
    Plant *p = calloc(1, sizeof(Plant));
    p->type = type;
    p->logger = callbacks->logger;
    p->environment = callbacks->componentEnvironment;
    snprintf(p->name, sizeof p->name, "%s", name);
    restart(p);
    chat(p);
    return p;
}

void fmi2FreeInstance(fmi2Component c) { free(c); }

fmi2Status fmi2Reset(fmi2Component c) {
    ENTER(ANY_TIME);
    if (FAILING_RESET) return FAIL("this plant cannot be reset");
    double x = R(x), age = p->age;
    restart(p);
    p->age = age;
    p->leftover = x;
    return fmi2OK;
}

fmi2Status fmi2SetupExperiment(fmi2Component c, fmi2Boolean has_tolerance, fmi2Real tolerance, fmi2Real start,
                               fmi2Boolean has_stop, fmi2Real stop) {
    ENTER(INSTANTIATED);
    if (REFUSED_START && start != 0) return FAIL("the start time must be 0");
    p->time = p->start_time = IGNORED_START ? 0 : start;
    return fmi2OK;
}

fmi2Status fmi2EnterInitializationMode(fmi2Component c) {
    ENTER(INSTANTIATED);
    leak();
    p->mode = INITIALISING;
    return fmi2OK;
}

fmi2Status fmi2ExitInitializationMode(fmi2Component c) {
    ENTER(INITIALISING);
    if (read_table(p) != fmi2OK) return fmi2Error;
    set_initial_state(p);
    p->mode = p->type == fmi2ModelExchange ? EVENT : STEPPING;
    return fmi2OK;
}

fmi2Status fmi2Terminate(fmi2Component c) {
    ENTER(EVENT | CONTINUOUS | STEPPING | ENDED);
    p->mode = ENDED;
    return fmi2OK;
}

/* `kinds` has a letter for each value reference: a parameter, a continuous or discrete input, or read-only. */
static int may_set(Plant *p, const char *kinds, fmi2ValueReference reference) {
    char kind = reference < strlen(kinds) ? kinds[reference] : 'r';
    return kind == 'c' || (kind == 'd' && p->mode != CONTINUOUS) || (kind == 'p' && p->mode <= INITIALISING);
}

#define ACCESSORS(Type, field, assignment)                                                                \
    fmi2Status fmi2Get##Type(fmi2Component c, const fmi2ValueReference vr[], size_t n, fmi2##Type out[]) { \
        ENTER(ANY_TIME & ~INSTANTIATED);                                                                  \
        if (p->mode == INITIALISING) set_initial_state(p);                                                \
        evaluate(p);                                                                                      \
        for (size_t i = 0; i < n; i++) {                                                                  \
            if (vr[i] >= strlen(KINDS_##Type)) return FAIL("there is no " #Type " %u", vr[i]);            \
            out[i] = p->field[vr[i]];                                                                     \
        }                                                                                                 \
        return fmi2OK;                                                                                    \
    }                                                                                                     \
    fmi2Status fmi2Set##Type(fmi2Component c, const fmi2ValueReference vr[], size_t n,                    \
                             const fmi2##Type in[]) {                                                     \
        ENTER(ANY_TIME & ~ENDED);                                                                         \
        for (size_t i = 0; i < n; i++) {                                                                  \
            if (!may_set(p, KINDS_##Type, vr[i]))                                                         \
                return FAIL(#Type " %u cannot be set in mode %d", vr[i], p->mode);                        \
            assignment;                                                                                   \
        }                                                                                                 \
        return fmi2OK;                                                                                    \
    }

ACCESSORS(Real, real, if (!(DEAF_PARAMETER && vr[i] == V_gain)) p->real[vr[i]] = in[i])
ACCESSORS(Integer, integer, p->integer[vr[i]] = in[i])
ACCESSORS(Boolean, boolean, p->boolean[vr[i]] = in[i])
ACCESSORS(String, string, snprintf(p->string[vr[i]], sizeof *p->string, "%s", in[i]))

/* Co-Simulation */

fmi2Status fmi2DoStep(fmi2Component c, fmi2Real time, fmi2Real step, fmi2Boolean no_rollback) {
    ENTER(STEPPING);
    if (IGNORED_START) step += time - p->time, time = p->time;
    if (step <= 0 || fabs(time - p->time) > 1e-9 * (1 + fabs(time)))
        return FAIL("a step of %g s from %g s was asked at %g s", step, time, p->time);
    if (misbehave(p) != fmi2OK) return fmi2Error;
    if (p->wants_to_end) return fmi2Discard;
    if (p->sharing) R(x) = load_shared();
    if (advance(p, step) != fmi2OK) return fmi2Error;
    p->time = time + step;
    complete_step(p);
    return fmi2OK;
}

fmi2Status fmi2GetBooleanStatus(fmi2Component c, const fmi2StatusKind kind, fmi2Boolean *value) {
    ENTER(STEPPING | ENDED);
    *value = p->wants_to_end;
    return kind == fmi2Terminated ? fmi2OK : fmi2Discard;
}

fmi2Status fmi2GetRealStatus(fmi2Component c, const fmi2StatusKind kind, fmi2Real *value) {
    ENTER(STEPPING | ENDED);
    *value = p->time;
    return kind == fmi2LastSuccessfulTime ? fmi2OK : fmi2Discard;
}

/* Model Exchange */

fmi2Status fmi2EnterEventMode(fmi2Component c) {
    ENTER(EVENT | CONTINUOUS);
    p->mode = EVENT;
    p->entered_event = 1;
    return fmi2OK;
}

fmi2Status fmi2NewDiscreteStates(fmi2Component c, fmi2EventInfo *info) {
    ENTER(EVENT);
    *info = (fmi2EventInfo){.terminateSimulation = p->wants_to_end};
    handle_events(p, info);
    return fmi2OK;
}

fmi2Status fmi2EnterContinuousTimeMode(fmi2Component c) {
    ENTER(EVENT);
    p->mode = CONTINUOUS;
    return fmi2OK;
}

fmi2Status fmi2CompletedIntegratorStep(fmi2Component c, fmi2Boolean no_rollback, fmi2Boolean *event,
                                       fmi2Boolean *terminate) {
    ENTER(CONTINUOUS);
    /* The host owns the state here, so what another instance left in the shared place spoils the output. */
    if (p->sharing) p->error += load_shared() - p->left;
    complete_step(p);
    *event = wants_step_event(p);
    *terminate = p->wants_to_end;
    return fmi2OK;
}

fmi2Status fmi2SetTime(fmi2Component c, fmi2Real time) {
    ENTER(EVENT | CONTINUOUS);
    p->time = time;
    return fmi2OK;
}

#define FOR_EACH_STATE                                                          \
    if (n != STATE_COUNT) return FAIL("%s got %d states", __func__, (int)n); \
    for (size_t i = 0; i < n; i++)

fmi2Status fmi2SetContinuousStates(fmi2Component c, const fmi2Real x[], size_t n) {
    ENTER(CONTINUOUS);
    FOR_EACH_STATE p->real[STATES[i][0]] = x[i];
    return fmi2OK;
}

fmi2Status fmi2GetContinuousStates(fmi2Component c, fmi2Real x[], size_t n) {
    ENTER(INITIALISING | EVENT | CONTINUOUS | ENDED);
    FOR_EACH_STATE x[i] = p->real[STATES[i][0]];
    return fmi2OK;
}

fmi2Status fmi2GetNominalsOfContinuousStates(fmi2Component c, fmi2Real nominals[], size_t n) {
    ENTER(INSTANTIATED | EVENT | CONTINUOUS | ENDED);
    FOR_EACH_STATE nominals[i] = 1;
    return fmi2OK;
}

fmi2Status fmi2GetDerivatives(fmi2Component c, fmi2Real derivatives[], size_t n) {
    ENTER(INITIALISING | EVENT | CONTINUOUS | ENDED);
    if (misbehave(p) != fmi2OK) return fmi2Error;
    evaluate(p);
    FOR_EACH_STATE derivatives[i] = p->real[STATES[i][1]];
    return fmi2OK;
}

fmi2Status fmi2GetEventIndicators(fmi2Component c, fmi2Real indicators[], size_t n) {
    ENTER(INITIALISING | EVENT | CONTINUOUS | ENDED);
    if (n != EVENTS) return FAIL("%s got %d indicators", __func__, (int)n);
#if EVENTS
    indicators[0] = R(x) - R(level);
#endif
    return fmi2OK;
}

/* Capabilities that the plants do not declare */

#define UNSUPPORTED(name, ...)                      \
    fmi2Status name(fmi2Component c, ##__VA_ARGS__) { \
        Plant *p = c;                               \
        return FAIL(#name " is not supported");     \
    }
typedef const fmi2ValueReference *References;

UNSUPPORTED(fmi2GetFMUstate, fmi2FMUstate *state)
UNSUPPORTED(fmi2SetFMUstate, fmi2FMUstate state)
UNSUPPORTED(fmi2FreeFMUstate, fmi2FMUstate *state)
UNSUPPORTED(fmi2SerializedFMUstateSize, fmi2FMUstate state, size_t *size)
UNSUPPORTED(fmi2SerializeFMUstate, fmi2FMUstate state, fmi2Byte bytes[], size_t size)
UNSUPPORTED(fmi2DeSerializeFMUstate, const fmi2Byte bytes[], size_t size, fmi2FMUstate *state)
UNSUPPORTED(fmi2GetDirectionalDerivative, References unknown, size_t m, References known, size_t n,
            const fmi2Real seed[], fmi2Real out[])
UNSUPPORTED(fmi2SetRealInputDerivatives, References vr, size_t n, const fmi2Integer order[], const fmi2Real in[])
UNSUPPORTED(fmi2GetRealOutputDerivatives, References vr, size_t n, const fmi2Integer order[], fmi2Real out[])
UNSUPPORTED(fmi2CancelStep)
UNSUPPORTED(fmi2GetStatus, const fmi2StatusKind kind, fmi2Status *value)
UNSUPPORTED(fmi2GetIntegerStatus, const fmi2StatusKind kind, fmi2Integer *value)
UNSUPPORTED(fmi2GetStringStatus, const fmi2StatusKind kind, fmi2String *value)
