/* An FMU instance, as far as FMI 2 and FMI 3 agree: its modes, variables, steps and snapshots.
   A refused call changes nothing. */

#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

/* These have the same numbers in both versions. */
#define STATUS_OK 0
#define STATUS_WARNING 1
#define STATUS_ERROR 3

enum {
    INSTANTIATED = 1, INITIALIZING = 2, EVENT = 4, CONTINUOUS = 8, STEPPING = 16, TERMINATED = 32,
    STARTING = INSTANTIATED | INITIALIZING,
    RUNNING = EVENT | CONTINUOUS | STEPPING,
    ANY_MODE = STARTING | RUNNING | TERMINATED
};

/* All that the FMU state holds. */
typedef struct {
    Sampler sampler;
    double time;
    int mode;
    int sampling; /* In an event that took a sample. */
    int passed;   /* Evidence that the host runs on past a sample without its event. */
    uint64_t checksum; /* Set only while serialised. */
} Memory;

typedef struct {
    Memory memory;
    Scratch scratch;
    int model_exchange;
    int log_warnings, log_errors;
    int in_openmodelica, booleans_reported;
    void (*logger)(void); /* Of this FMI version's type. */
    void *environment;
    char name[];
} Instance;

static void send_to_host(const Instance *c, int status, const char *category, const char *message);

static int warn(const Instance *c, const char *warning) {
    if (!warning) return STATUS_OK;
    if (c->logger && c->log_warnings) send_to_host(c, STATUS_WARNING, "logStatusWarning", warning);
    return STATUS_WARNING;
}

static int refuse(const Instance *c, const char *format, ...) {
    if (!c || !c->logger || !c->log_errors) return STATUS_ERROR;
    char message[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    send_to_host(c, STATUS_ERROR, "logStatusError", message);
    return STATUS_ERROR;
}

static int allowed(const Instance *c, int modes, const char *function) {
    if (!c) return 0;
    int mode = c->memory.mode;
    if (mode & modes) return 1;
    refuse(c, "%s is not allowed %s.", function,
           mode == INSTANTIATED   ? "before initialisation"
           : mode == INITIALIZING ? "during initialisation"
           : mode == EVENT        ? "in Event Mode"
           : mode == CONTINUOUS   ? "in Continuous-Time Mode"
           : mode == STEPPING     ? "in a running Co-Simulation"
                                  : "after termination");
    return 0;
}

/* These leave the FMI function that uses them when its call is refused. */
#define IN_MODES(modes) if (!allowed(c, modes, __func__)) return STATUS_ERROR
#define REQUIRE(condition) if (!c || !(condition)) return refuse(c, "%s needs %s.", __func__, #condition)
#define UNSUPPORTED return refuse(c, "%s is not supported.", __func__)

static int reset(Instance *c) {
    memset(&c->memory, 0, sizeof c->memory);
    reset_sampler(&c->memory.sampler);
    c->memory.mode = INSTANTIATED;
    return STATUS_OK;
}

static Instance *instantiate(const char *name, const char *token, int model_exchange, int logging,
                             void (*logger)(void), void *environment) {
    if (!name) name = "";
    Instance *c = calloc(1, sizeof *c + strlen(name) + 1);
    if (!c) return NULL;
    memcpy(c->name, name, strlen(name));
    c->model_exchange = model_exchange;
    c->log_warnings = c->log_errors = logging;
    c->logger = logger;
    c->environment = environment;
    reset(c);
    if (token && strcmp(token, TOKEN) == 0) return c;
    refuse(c, "The library does not belong to this modelDescription.xml.");
    free(c);
    return NULL;
}

static int enter(Instance *c, int mode) {
    c->memory.mode = mode;
    return STATUS_OK;
}

static int report(Instance *c, Misuse misuse, double time) {
    return warn(c, misuse_warning(&c->memory.sampler, &c->scratch, misuse, time));
}

/* Take the sample that is due, if there is one. */
static int sample(Instance *c, double time, double host_step) {
    Sampler *s = &c->memory.sampler;
    int status = report(c, skips(s, time, host_step) ? SKIPPED : 0, time);
    if (!begin_sample(s, time, host_step)) return status;
    status |= warn(c, compute_sample(s, &c->scratch, time));
    return status | report(c, misuse_of_sample(s, time, host_step), time);
}

static int is_overdue(const Instance *c) {
    const Memory *m = &c->memory;
    return m->mode == CONTINUOUS && !c->in_openmodelica && due(&m->sampler, m->time, 0) > m->sampler.taken;
}

/* A solver may try times beyond an event, but it completes no step there, nor does it try so many. */
enum { TRIED_A_TIME = 1, COMPLETED_A_STEP = 16 };

static int set_time(Instance *c, double time) {
    if (!isfinite(time)) return refuse(c, "The time must be finite.");
    Memory *m = &c->memory;
    int later = time > m->time;
    m->passed = time < m->time || !is_overdue(c) ? 0 : m->passed + later * TRIED_A_TIME;
    m->time = time;
    /* A host that runs on without the initial event never learns of any time event. */
    int never_sampled = m->mode == EVENT && m->sampler.taken == 0 && due(&m->sampler, time, 0) > 10;
    return report(c, never_sampled || (later && m->passed >= COMPLETED_A_STEP) ? NO_EVENTS : 0, time);
}

/* Where a host raises no events, a sample is taken when a step ends or an output is read. */
static int sample_without_event(Instance *c) {
    return c->memory.sampler.reported & NO_EVENTS && is_overdue(c) ? sample(c, c->memory.time, 0) : STATUS_OK;
}

/* Returns whether to ask for an event, as a host that ignores time events may still grant that. */
static int complete_step(Instance *c) {
    sample_without_event(c);
    if (is_overdue(c)) c->memory.passed = COMPLETED_A_STEP;
    return is_overdue(c);
}

static int exit_initialization(Instance *c) {
    evaluate(&c->memory.sampler, &c->scratch);
    c->memory.sampler.origin = c->memory.time;
    return enter(c, c->model_exchange ? EVENT : STEPPING);
}

/* Variables */

static int check_references(const Instance *c, const uint32_t references[], size_t count, Type type,
                            uint32_t end) {
    for (size_t i = 0; i < count; i++) {
        uint32_t reference = references[i];
        if (reference >= VARIABLES)
            return refuse(c, "No variable has the value reference %lu.", (unsigned long)reference);
        const char *name = variables[reference].name;
        /* FMI 2's Integer functions serve Booleans too, as the way round a fault that shell2.h describes. */
        int as_integer = type == TYPE_Integer && variables[reference].type == TYPE_Boolean;
        if (variables[reference].type != type && !as_integer) return refuse(c, "'%.400s' has another type.", name);
        if (reference >= end) return refuse(c, "'%.400s' is an output, and cannot be set.", name);
    }
    return STATUS_OK;
}

/* Until initialisation ends, outputs follow the inputs. */
static int prepare_to_get(Instance *c, const uint32_t references[], size_t count, Type type) {
    if (check_references(c, references, count, type, VARIABLES)) return STATUS_ERROR;
    if (c->memory.mode & STARTING) evaluate(&c->memory.sampler, &c->scratch);
    sample_without_event(c);
    return STATUS_OK;
}

static double *value_of(Instance *c, uint32_t reference) { return &c->memory.sampler.values[reference]; }

/* The bodies of getters and setters. Importers set discrete inputs outside events too, so any mode serves. */
#define GET_VALUES(type, ctype) \
    REQUIRE(count == 0 || (references && values)); \
    if (prepare_to_get(c, references, count, type)) return STATUS_ERROR; \
    for (size_t i = 0; i < count; i++) values[i] = (ctype)*value_of(c, references[i]); \
    return STATUS_OK
#define SET_VALUES(type) \
    IN_MODES(STARTING | RUNNING); \
    REQUIRE(count == 0 || (references && values)); \
    if (check_references(c, references, count, type, SIGNALS)) return STATUS_ERROR; \
    for (size_t i = 0; i < count; i++) \
        *value_of(c, references[i]) = storable(references[i], (double)values[i]); \
    return STATUS_OK
#define NO_VALUES \
    REQUIRE(count == 0 || references); \
    return check_references(c, references, count, TYPE_None, VARIABLES)

/* The largest 64-bit integers round up to a double that would not convert back. */
static double storable(uint32_t reference, double value) {
    Type type = variables[reference].type;
    if (type == TYPE_Boolean) return value != 0;
    double largest = type == TYPE_Int64 ? 0x1p63 - 1024 : 0x1p64 - 2048;
    return is_discrete(type) && value > largest ? largest : value;
}

/* Sampling */

static int do_step(Instance *c, double time, double step) {
    if (!isfinite(time + step) || step < 0)
        return refuse(c, "The time must be finite, and the step must not be negative.");
    Sampler *s = &c->memory.sampler;
    int status = sample(c, time, step);
    status |= report(c, skips(s, time + step, step) ? SKIPPED : 0, time);
    c->memory.time = time + step;
    return status;
}

/* Each iteration of a sample's event computes that sample afresh, from the inputs of the moment.
   So does any event at the start time, for hosts that set inputs only after the initial event. */
static int update_discrete_states(Instance *c) {
    Memory *m = &c->memory;
    Sampler *s = &m->sampler;
    double taken = s->taken;
    int status = sample(c, m->time, 0), again = s->taken == taken && (m->sampling || m->time == s->origin);
    m->sampling = again || s->taken > taken;
    return again ? status | warn(c, compute_sample(s, &c->scratch, m->time)) : status;
}

static int enter_continuous_time(Instance *c) {
    c->memory.sampling = 0;
    return enter(c, CONTINUOUS);
}

/* Snapshots */

static int save(Instance *c, void **snapshot) {
    if (!*snapshot) *snapshot = malloc(sizeof(Memory));
    if (!*snapshot) return refuse(c, "Out of memory.");
    memcpy(*snapshot, &c->memory, sizeof(Memory));
    return STATUS_OK;
}

static int restore(Instance *c, const void *snapshot) {
    memcpy(&c->memory, snapshot, sizeof(Memory));
    return STATUS_OK;
}

static int discard(void **snapshot) {
    if (snapshot) {
        free(*snapshot);
        *snapshot = NULL;
    }
    return STATUS_OK;
}

/* FNV-1a over the token and the snapshot, which tells damaged bytes and those of other FMUs. */
static uint64_t checksum(const void *snapshot) {
    const unsigned char *bytes = snapshot;
    uint64_t hash = 0xcbf29ce484222325u;
    for (const char *letter = TOKEN; *letter; letter++) hash = (hash ^ (unsigned char)*letter) * 0x100000001b3u;
    for (size_t i = 0; i < offsetof(Memory, checksum); i++) hash = (hash ^ bytes[i]) * 0x100000001b3u;
    return hash;
}

static int serialize(const Instance *c, const void *snapshot, void *bytes, size_t size) {
    if (size < sizeof(Memory)) return refuse(c, "The buffer is too small for the state.");
    uint64_t sum = checksum(snapshot);
    memcpy(bytes, snapshot, sizeof(Memory));
    memcpy((char *)bytes + offsetof(Memory, checksum), &sum, sizeof sum);
    return STATUS_OK;
}

static int deserialize(const Instance *c, const void *bytes, size_t size, void **snapshot) {
    if (size < sizeof(Memory)) return refuse(c, "The state is not one of this FMU.");
    uint64_t sum = checksum(bytes);
    if (memcmp((const char *)bytes + offsetof(Memory, checksum), &sum, sizeof sum) != 0)
        return refuse(c, "The state is not one of this FMU.");
    Memory *copy = malloc(sizeof(Memory));
    if (!copy) return refuse(c, "Out of memory.");
    memcpy(copy, bytes, sizeof(Memory));
    copy->checksum = 0;
    *snapshot = copy;
    return STATUS_OK;
}
