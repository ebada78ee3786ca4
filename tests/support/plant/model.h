/* The equations and faults of the test plants. plants.py describes each, and generates variables.h,
 * which switches one of them on. */
#include <math.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "fmi2Functions.h"
#include "variables.h"

typedef enum { INSTANTIATED = 1, INITIALISING = 2, EVENT = 4, CONTINUOUS = 8, STEPPING = 16, ENDED = 32 } Mode;

typedef struct {
    double real[SLOTS];
    int integer[SLOTS], boolean[SLOTS];
    char string[SLOTS][256];
    double time, start_time;
    double leftover; /* what a stale reset keeps */
    double age;      /* the clock that a reset keeps */
    double left;     /* the state that this instance last put in the shared place */
    double error;    /* added to y */
    int sharing, wants_to_end, entered_event;
    Mode mode;
    fmi2Type type;
    fmi2CallbackLogger logger;
    fmi2ComponentEnvironment environment;
    char name[256];
} Plant;

#define R(name) p->real[V_##name]
#define I(name) p->integer[V_##name]
#define B(name) p->boolean[V_##name]
#define FAIL(...) (p->logger(p->environment, p->name, fmi2Error, "logStatusError", __VA_ARGS__), fmi2Error)

#define FIXED_STEP_SIZE 0.01
#define FAST_TIME_CONSTANT 1e-6
#define SHARES_STATE (GLOBAL_STATE || PROCESS_STATE || (LATE_GLOBAL_STATE && p->time > 500))

static double library_leftover;

/* The place where plants that are not re-entrant keep their state between steps. */
#if PROCESS_STATE
static char *shared_text(void) {
    if (!getenv("TEST_PLANT_STATE")) setenv("TEST_PLANT_STATE", "0                               ", 1);
    return getenv("TEST_PLANT_STATE");
}
static double load_shared(void) { return strtod(shared_text(), NULL); }
static void store_shared(double x) { snprintf(shared_text(), 33, "%-32a", x); }
#else
static double shared_state;
static double load_shared(void) { return shared_state; }
static void store_shared(double x) { shared_state = x; }
#endif

static void share_state(Plant *p) {
    if (!SHARES_STATE) return;
    store_shared(p->left = R(x));
    p->sharing = 1;
}

static void set_initial_state(Plant *p) {
    R(x) = R(x0) + (STALE_RESET ? p->leftover : 0) + (STALE_LIBRARY ? library_leftover : 0);
#if STIFF
    R(z) = R(x);
#elif CHAOTIC
    R(v) = 5;
    R(w) = 20;
#elif FRAGILE
    if (R(x0) > R(highest_x0)) abort();
#endif
    share_state(p);
}

static fmi2Status read_table(Plant *p) {
#if TABLE
    const char *name = *p->string[V_file] ? p->string[V_file] : "gain_table.txt";
    FILE *file = fopen(name, "r");
    if (!file) return FAIL("cannot open %s", name);
    if (fscanf(file, "%lf", &R(gain)) != 1) R(gain) = -1;
    fclose(file);
#endif
    return fmi2OK;
}

static double drive(Plant *p) {
#if TUNABLE
    return R(boost) * R(gain) * R(u);
#endif
    return R(gain) * R(u) + (STALE_CLOCK && p->age >= 300 ? 5 : 0);
}

static void evaluate(Plant *p) {
    R(der_x) = (drive(p) - R(x)) / R(tau);
    R(y) = R(x) + p->error;
#if JULY
    R(clock) = p->time;
#elif INTEGRATOR
    R(der_x) = R(u);
    R(der_area) = R(x);
#elif STIFF
    R(der_z) = (R(x) - R(z)) / FAST_TIME_CONSTANT;
    R(y) = R(z);
#elif CHAOTIC
    R(der_x) = 10 * (R(v) - R(x)) + R(u);
    R(der_v) = R(x) * (28 - R(w)) - R(v);
    R(der_w) = R(x) * R(v) - 8 * R(w) / 3;
#elif FAULTY
    if (I(fault) == 5) R(y) = NAN;
#elif DEAF_PARAMETER
    R(rate) = 1 / R(tau);
#elif TYPED
    I(gear_out) = I(gear) + I(gear_offset);
    B(enabled_out) = !B(enabled) != !B(inverted);
    I(mode_out) = B(enabled) ? I(mode) : I(idle_mode);
    I(label_length) = (int)strlen(p->string[V_label]);
    R(bus_signal_1) = 2 * R(x) + R(load_torque_N_m);
#endif
}

/* Runs wherever the plant is asked to move: in a co-simulation step, or for its derivatives. */
static fmi2Status misbehave(Plant *p) {
#if FAULTY
    if (I(fault) == 1) *(volatile int *)(uintptr_t)8 = 1;
    if (I(fault) == 2) abort();
    while (I(fault) == 3) sleep(1);
    if (I(fault) == 4) return FAIL("valve %d is stuck at %.1f bar (%s)", 7, 2.5, "inlet");
    if (I(fault) == 6) p->wants_to_end = 1;
#elif FRAGILE
    if (R(u) > R(highest_u) || p->time > R(lifetime)) abort();
    if (R(u) < R(lowest_u)) return printf("the tank is empty\n"), fmi2Error;
#endif
    return fmi2OK;
}

static void chat(Plant *p) {
    if (!CHATTY) return;
    printf("chatty plant at %g\n", p->time);
    fflush(stdout);
    fprintf(stderr, "chatty plant complains at %g\n", p->time);
    FILE *file = fopen("chatty.log", "w");
    if (file) {
        fprintf(file, "%g\n", p->time);
        fclose(file);
    }
}

static void leak(void) {
    if (!LEAKY) return;
    volatile char *block = malloc(1 << 20);
    for (int i = 0; i < 1 << 20; i += 512) block[i] = 1;
}

static void complete_step(Plant *p) {
    share_state(p);
    if (STALE_LIBRARY) library_leftover = R(x);
    chat(p);
}

#if CHAOTIC
static void runge_kutta(Plant *p, double step) {
    double *states[] = {&R(x), &R(v), &R(w)}, *slopes[] = {&R(der_x), &R(der_v), &R(der_w)};
    double start[] = {R(x), R(v), R(w)}, sum[3] = {0};
    for (int stage = 0; stage < 4; stage++) {
        evaluate(p);
        for (int i = 0; i < 3; i++) {
            sum[i] += *slopes[i] * (stage % 3 ? 2 : 1);
            *states[i] = start[i] + step * (stage == 3 ? sum[i] / 6 : *slopes[i] * (stage < 2 ? 0.5 : 1));
        }
    }
}
#endif

/* The co-simulation solver. */
static fmi2Status advance(Plant *p, double step) {
    double target = drive(p), before = R(x);
    p->age += step;
#if RELIEF_VALVE
    return R(x) += step * (R(u) - 0.5 - 300 * fmax(R(x) - 0.8, 0)), fmi2OK;
#elif RESONANCE
    R(x) += step * (target - R(x)) * (R(dwell) > 1 - 1e-9 ? 19 : 1e-4);
    return R(dwell) = fabs(R(u) - 0.3) < 0.01 ? R(dwell) + step : 0, fmi2OK;
#elif INTEGRATOR
    R(area) += step * (R(x) + step * R(u) / 2);
    return R(x) += step * R(u), fmi2OK;
#elif CHAOTIC
    return runge_kutta(p, step), fmi2OK;
#elif COUNTING
    I(calls)++;
#endif
    if (FIXED_STEP || FIXED_STEP_MULTIPLES || FIXED_STEP_LATE) {
        long count = lround(step / FIXED_STEP_SIZE);
        if (count < 1 || fabs(step / FIXED_STEP_SIZE - count) > 1e-6 || (FIXED_STEP && count != 1))
            return FAIL("a step of %g s does not fit the fixed step of %g s", step, FIXED_STEP_SIZE);
        while (count--) R(x) += FIXED_STEP_SIZE * (target - R(x)) / R(tau);
    } else if (ROUNDED_STEP) {
        for (long count = (long)(step / FIXED_STEP_SIZE + 1e-6); count--;)
            R(x) += FIXED_STEP_SIZE * (target - R(x)) / R(tau);
    } else if (DISCRETE) {
        R(x) += 0.1 * (target - R(x));
    } else if (EULER || COUNTING || FRAGILE) {
        R(x) += step * (target - R(x)) / R(tau);
    } else {
        R(x) = target + (R(x) - target) * exp(-step / R(tau));
    }
    if (FIXED_STEP_LATE) p->error = before - R(x);
    if (NOISY) {
        struct timespec now;
        timespec_get(&now, TIME_UTC);
        R(x) += 0.1 * step * sin((double)now.tv_nsec);
    }
    return fmi2OK;
}

static int wants_step_event(Plant *p) { return STEP_EVENT && R(x) > 0.5 && R(gain) != 0; }

static void handle_events(Plant *p, fmi2EventInfo *info) {
    if (wants_step_event(p)) R(gain) = 0;
#if SAMPLER
    if (p->entered_event && p->time >= p->start_time + 0.25 * R(samples) - 1e-9) {
        R(sum) += 0.25 * R(held);
        R(held) = R(u);
        R(samples)++;
    }
    info->nextEventTimeDefined = fmi2True;
    info->nextEventTime = p->start_time + 0.25 * R(samples);
#elif EVENTS
    if (R(x) >= R(level)) {
        R(x) = 0;
        R(crossed_at) = p->time;
        I(crossings)++;
        info->valuesOfContinuousStatesChanged = fmi2True;
    }
    /* A host that steps over a time event loses count. */
    double elapsed = p->time - p->start_time;
    if (fabs(elapsed - (I(ticks) + 1) * R(period)) < 1e-9) I(ticks)++;
    info->nextEventTimeDefined = fmi2True;
    info->nextEventTime = p->start_time + (floor((elapsed + 1e-9) / R(period)) + 1) * R(period);
#endif
}
