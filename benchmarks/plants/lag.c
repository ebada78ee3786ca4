/* An FMI 2 Co-Simulation plant: der(y) = (u - y) / tau, solved exactly.
   It holds VARIABLES Reals, and takes INNER_RATE steps of its own for each second, which makes it slow. */

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include "fmi2Functions.h"

enum { U, Y, TAU };
typedef const fmi2ValueReference *References;

fmi2Status fmi2Reset(fmi2Component c) {
    double *values = memset(c, 0, VARIABLES * sizeof(double));
    values[TAU] = 1;
    return fmi2OK;
}

fmi2Component fmi2Instantiate(fmi2String name, fmi2Type type, fmi2String guid, fmi2String resources,
                              const fmi2CallbackFunctions *callbacks, fmi2Boolean visible, fmi2Boolean log) {
    fmi2Component c = malloc(VARIABLES * sizeof(double));
    fmi2Reset(c);
    return c;
}

void fmi2FreeInstance(fmi2Component c) { free(c); }

fmi2Status fmi2GetReal(fmi2Component c, References references, size_t count, fmi2Real out[]) {
    for (size_t i = 0; i < count; i++) out[i] = ((double *)c)[references[i]];
    return fmi2OK;
}

fmi2Status fmi2SetReal(fmi2Component c, References references, size_t count, const fmi2Real in[]) {
    for (size_t i = 0; i < count; i++) ((double *)c)[references[i]] = in[i];
    return fmi2OK;
}

fmi2Status fmi2DoStep(fmi2Component c, fmi2Real time, fmi2Real step, fmi2Boolean no_rollback) {
    double *values = c, y = values[Y];
    long count = 1 + (long)(step * INNER_RATE);
    double decay = exp(-step / count / values[TAU]);
    while (count--) y = values[U] + (y - values[U]) * decay;
    values[Y] = y;
    return fmi2OK;
}

const char *fmi2GetTypesPlatform(void) { return fmi2TypesPlatform; }
const char *fmi2GetVersion(void) { return fmi2Version; }

/* FMPy looks up every function of the interface. */
#define ANSWER(status, name, ...) fmi2Status name(fmi2Component c, ##__VA_ARGS__) { return status; }
#define NO_VALUES(Type)                                                      \
    ANSWER(fmi2Error, fmi2Get##Type, References r, size_t n, fmi2##Type v[]) \
    ANSWER(fmi2Error, fmi2Set##Type, References r, size_t n, const fmi2##Type v[])
#define NO_STATUS(Name, Type) ANSWER(fmi2Discard, fmi2Get##Name, const fmi2StatusKind kind, Type *value)

ANSWER(fmi2OK, fmi2SetDebugLogging, fmi2Boolean on, size_t n, const fmi2String names[])
ANSWER(fmi2OK, fmi2SetupExperiment, fmi2Boolean a, fmi2Real tolerance, fmi2Real start, fmi2Boolean b, fmi2Real stop)
ANSWER(fmi2OK, fmi2EnterInitializationMode)
ANSWER(fmi2OK, fmi2ExitInitializationMode)
ANSWER(fmi2OK, fmi2Terminate)
NO_VALUES(Integer) NO_VALUES(Boolean) NO_VALUES(String)
NO_STATUS(Status, fmi2Status) NO_STATUS(RealStatus, fmi2Real) NO_STATUS(IntegerStatus, fmi2Integer)
NO_STATUS(BooleanStatus, fmi2Boolean) NO_STATUS(StringStatus, fmi2String)
ANSWER(fmi2Error, fmi2CancelStep)
ANSWER(fmi2Error, fmi2GetFMUstate, fmi2FMUstate *state)
ANSWER(fmi2Error, fmi2SetFMUstate, fmi2FMUstate state)
ANSWER(fmi2Error, fmi2FreeFMUstate, fmi2FMUstate *state)
ANSWER(fmi2Error, fmi2SerializedFMUstateSize, fmi2FMUstate state, size_t *size)
ANSWER(fmi2Error, fmi2SerializeFMUstate, fmi2FMUstate state, fmi2Byte bytes[], size_t size)
ANSWER(fmi2Error, fmi2DeSerializeFMUstate, const fmi2Byte bytes[], size_t size, fmi2FMUstate *state)
ANSWER(fmi2Error, fmi2GetDirectionalDerivative, References a, size_t m, References b, size_t n, const fmi2Real v[], fmi2Real w[])
ANSWER(fmi2Error, fmi2SetRealInputDerivatives, References r, size_t n, const fmi2Integer order[], const fmi2Real v[])
ANSWER(fmi2Error, fmi2GetRealOutputDerivatives, References r, size_t n, const fmi2Integer order[], fmi2Real v[])
