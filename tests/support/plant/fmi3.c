/* An FMI 3 Co-Simulation plant: a lag behind a sampler that fires every 0.25 s and counts its samples.
 * With CLOCKED it fires at an input clock, and otherwise at time events. It fails at u below -0.99, and
 * says why only if logging is on. */
#include <math.h>
#include <stdlib.h>

#include "fmi3Functions.h"

enum { TIME, U, Y, SAMPLES, VALUES };
typedef struct {
    double values[VALUES], held, start;
    int ticked, logging;
    fmi3LogMessageCallback logger;
    fmi3InstanceEnvironment environment;
} Plant;

#define PLANT Plant *p = instance; double *v = p->values
#define ACCEPT(name) fmi3Status name(fmi3Instance instance) { return fmi3OK; }
ACCEPT(fmi3ExitInitializationMode) ACCEPT(fmi3EnterEventMode) ACCEPT(fmi3EnterStepMode) ACCEPT(fmi3Terminate)

fmi3Instance fmi3InstantiateCoSimulation(fmi3String name, fmi3String token, fmi3String resources,
    fmi3Boolean visible, fmi3Boolean logging, fmi3Boolean event_mode, fmi3Boolean early_return,
    const fmi3ValueReference required[], size_t count, fmi3InstanceEnvironment environment,
    fmi3LogMessageCallback logger, fmi3IntermediateUpdateCallback update) {
    Plant *p = calloc(1, sizeof *p);
    *p = (Plant){.logging = logging, .logger = logger, .environment = environment};
    return p;
}

void fmi3FreeInstance(fmi3Instance instance) { free(instance); }

fmi3Status fmi3SetDebugLogging(fmi3Instance instance, fmi3Boolean on, size_t n, const fmi3String names[]) {
    ((Plant *)instance)->logging = on;
    return fmi3OK;
}

fmi3Status fmi3EnterInitializationMode(fmi3Instance instance, fmi3Boolean has_tolerance, double tolerance,
                                       double start, fmi3Boolean has_stop, double stop) {
    PLANT;
    v[TIME] = p->start = start;
    return fmi3OK;
}

fmi3Status fmi3SetClock(fmi3Instance instance, const fmi3ValueReference vr[], size_t n, const fmi3Clock on[]) {
    ((Plant *)instance)->ticked = on[0];
    return fmi3OK;
}

fmi3Status fmi3UpdateDiscreteStates(fmi3Instance instance, fmi3Boolean *again, fmi3Boolean *terminate,
    fmi3Boolean *nominals, fmi3Boolean *states, fmi3Boolean *has_next, double *next) {
    PLANT;
    if (CLOCKED ? p->ticked : v[TIME] >= p->start + 0.25 * v[SAMPLES] - 1e-9) p->held = v[U], v[SAMPLES]++;
    *again = *terminate = *nominals = *states = p->ticked = 0;
    *has_next = !CLOCKED;
    *next = p->start + 0.25 * v[SAMPLES];
    return fmi3OK;
}

fmi3Status fmi3DoStep(fmi3Instance instance, double time, double step, fmi3Boolean no_rollback,
    fmi3Boolean *event, fmi3Boolean *terminate, fmi3Boolean *early, double *reached) {
    PLANT;
    if (v[U] < -0.99) {
        if (p->logging) p->logger(p->environment, fmi3Error, "logStatusError", "valve 7 is stuck");
        return fmi3Error;
    }
    v[Y] = p->held + (v[Y] - p->held) * exp(-step);
    v[TIME] = *reached = time + step;
    *event = *terminate = *early = 0;
    return fmi3OK;
}

fmi3Status fmi3GetFloat64(fmi3Instance instance, const fmi3ValueReference vr[], size_t n, double out[], size_t m) {
    PLANT;
    while (n--) out[n] = v[vr[n]];
    return fmi3OK;
}

fmi3Status fmi3SetFloat64(fmi3Instance instance, const fmi3ValueReference vr[], size_t n, const double in[], size_t m) {
    PLANT;
    while (n--) v[vr[n]] = in[n];
    return fmi3OK;
}
