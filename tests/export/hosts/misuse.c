/* A host that calls a controller's functions in random order, with good and bad arguments.
   It is built with sanitizers around the FMU's own sources, and prints how many calls passed and failed. */

#define FMI3_OVERRIDE_FUNCTION_PREFIX
#include "controller.c"

#include <assert.h>

#define PICK(array) array[rand() % (sizeof array / sizeof *array)]
#define OR_NULL(pointer) (rand() % 16 ? (pointer) : NULL)
#define EITHER(get, set) (rand() % 2 ? (get) : (set))

static const double numbers[] = {0, 0.1, 0.5, 1, -1, 7.3, 1e300, -1e300, 1e-300, NAN, INFINITY};
static const uint32_t strangers[] = {VARIABLES, VARIABLES + 1, 0x7fffffff, 0xffffffff};
static const int64_t integers[] = {0, 1, -1, 300, INT64_MAX, INT64_MIN};

static void *snapshot;
static unsigned char bytes[sizeof(Memory)];

#ifdef FMI2_FUNCTION_PREFIX

static void logger(void *environment, fmi2String name, fmi2Status status, fmi2String category, fmi2String text, ...) {
    char formatted[2048];
    va_list none;
    va_start(none, text);
    vsnprintf(formatted, sizeof formatted, text, none);
    va_end(none);
}

static void *create(const char *token) {
    fmi2CallbackFunctions callbacks = {OR_NULL(logger)};
    return fmi2Instantiate(OR_NULL("%s%n"), rand() % 2, token, NULL, OR_NULL(&callbacks), 0, 1);
}

#define ACCESS(T, value) EITHER(fmi2Get##T(c, OR_NULL(&reference), 1, OR_NULL(&(fmi2##T){0})), \
                                fmi2Set##T(c, OR_NULL(&reference), 1, OR_NULL(&(fmi2##T){value})))
#define FMI(name) fmi2##name
#define FREE_STATE fmi2FreeFMUstate

static int call(void *c, uint32_t reference, size_t size) {
    fmi2EventInfo info;
    fmi2Boolean flag;
    switch (rand() % 22) {
    case 0: return fmi2SetupExperiment(c, 0, 0, PICK(numbers), 0, 0);
    case 1: return fmi2EnterInitializationMode(c);
    case 2: return fmi2ExitInitializationMode(c);
    case 3: return rand() % 8 ? fmi2CancelStep(c) : EITHER(fmi2Terminate(c), fmi2Reset(c));
    case 4: return fmi2DoStep(c, PICK(numbers), PICK(numbers), 1);
    case 5: return fmi2SetTime(c, PICK(numbers));
    case 6: return fmi2EnterEventMode(c);
    case 7: return fmi2NewDiscreteStates(c, OR_NULL(&info));
    case 8: return fmi2EnterContinuousTimeMode(c);
    case 9: return fmi2CompletedIntegratorStep(c, 1, OR_NULL(&flag), &flag);
    case 10: return EITHER(fmi2GetDerivatives(c, NULL, rand() % 2), fmi2SetContinuousStates(c, NULL, rand() % 2));
    case 11: return fmi2GetFMUstate(c, OR_NULL(&snapshot));
    case 12: return fmi2SetFMUstate(c, snapshot);
    case 13: return fmi2SerializeFMUstate(c, snapshot, OR_NULL((char *)bytes), size);
    case 14: FREE_STATE(c, &snapshot); return fmi2DeSerializeFMUstate(c, OR_NULL((char *)bytes), size, &snapshot);
    case 15: return ACCESS(String, "text");
    case 16: return ACCESS(Integer, (fmi2Integer)PICK(integers));
    case 17: return ACCESS(Boolean, (fmi2Boolean)PICK(integers));
    case 18: return fmi2GetRealStatus(c, rand() % 4, OR_NULL(&(double){0}));
    default: return ACCESS(Real, PICK(numbers));
    }
}

#else

static void logger(void *environment, fmi3Status status, fmi3String category, fmi3String text) { assert(*text); }

static void *create(const char *token) {
    return EITHER(fmi3InstantiateModelExchange(OR_NULL("%s%n"), token, NULL, 0, 1, NULL, OR_NULL(logger)),
                  fmi3InstantiateCoSimulation("", token, NULL, 0, 1, 0, 0, NULL, 0, NULL, OR_NULL(logger), NULL));
}

#define ACCESS(T, value) EITHER(fmi3Get##T(c, OR_NULL(&reference), 1, OR_NULL(&(fmi3##T){0}), rand() % 16 != 0), \
                                fmi3Set##T(c, OR_NULL(&reference), 1, OR_NULL(&(fmi3##T){value}), 1))
#define FMI(name) fmi3##name
#define FREE_STATE fmi3FreeFMUState

static int call(void *c, uint32_t reference, size_t size) {
    fmi3Boolean flag;
    double time;
    switch (rand() % 26) {
    case 0: return fmi3SetDebugLogging(c, rand() % 4, rand() % 2, OR_NULL(&(fmi3String){OR_NULL("logStatusError")}));
    case 1: return fmi3EnterInitializationMode(c, 0, 0, PICK(numbers), 0, 0);
    case 2: return fmi3ExitInitializationMode(c);
    case 3: return rand() % 8 ? fmi3EnterStepMode(c) : EITHER(fmi3Terminate(c), fmi3Reset(c));
    case 4: return fmi3DoStep(c, PICK(numbers), PICK(numbers), 1, &flag, &flag, &flag, OR_NULL(&time));
    case 5: return fmi3SetTime(c, PICK(numbers));
    case 6: return fmi3EnterEventMode(c);
    case 7: return fmi3UpdateDiscreteStates(c, &flag, &flag, &flag, &flag, &flag, OR_NULL(&time));
    case 8: return fmi3EnterContinuousTimeMode(c);
    case 9: return fmi3CompletedIntegratorStep(c, 1, OR_NULL(&flag), &flag);
    case 10: return fmi3GetContinuousStateDerivatives(c, NULL, rand() % 2);
    case 11: return fmi3GetFMUState(c, OR_NULL(&snapshot));
    case 12: return fmi3SetFMUState(c, snapshot);
    case 13: return fmi3SerializeFMUState(c, snapshot, OR_NULL(bytes), size);
    case 14: FREE_STATE(c, &snapshot); return fmi3DeserializeFMUState(c, OR_NULL(bytes), size, &snapshot);
    case 15: return ACCESS(String, "text");
    case 16: return ACCESS(Int8, (fmi3Int8)PICK(integers));
    case 17: return ACCESS(Int32, (fmi3Int32)PICK(integers));
    case 18: return ACCESS(Int64, PICK(integers));
    case 19: return ACCESS(UInt16, (fmi3UInt16)PICK(integers));
    case 20: return ACCESS(UInt64, (fmi3UInt64)PICK(integers));
    case 21: return ACCESS(Boolean, rand() % 2);
    case 22: return ACCESS(Float32, (fmi3Float32)PICK(numbers));
    default: return ACCESS(Float64, PICK(numbers));
    }
}

#endif

int main(void) {
    long statuses[4] = {0};
    assert(!create("another token") && !create(NULL));
    for (int round = 0; round < 200; round++) {
        void *c = create(TOKEN);
        assert(c);
        for (int i = 0; i < 1000; i++) {
            if (rand() % 100 == 0) bytes[rand() % sizeof bytes] ^= 0x7f;
            uint32_t reference = rand() % 4 ? rand() % VARIABLES : PICK(strangers);
            statuses[call(OR_NULL(c), reference, rand() % 4 ? sizeof bytes : rand() % sizeof bytes)]++;
        }
        FREE_STATE(c, &snapshot);
        FMI(FreeInstance)(c);
    }
    FMI(FreeInstance)(NULL);
    printf("%ld %ld %ld\n", statuses[STATUS_OK], statuses[STATUS_WARNING], statuses[STATUS_ERROR]);
    return 0;
}
