/* The controller on its own clock. It knows no FMI, and samples exactly as the pythonfmu FMU does. */

#include <math.h>
#include <stdio.h>
#include <string.h>

/* Plain data, so that a copy is a snapshot. State arrays have a spare element, as C has no empty ones. */
typedef struct {
    double values[VARIABLES];
    double state[STATES + 1];      /* Before the latest sample. */
    double next_state[STATES + 1]; /* After it. */
    double origin;                 /* The time of the first sample. */
    double taken;                  /* Samples taken or skipped. */
    int holding;
    int reported;                  /* The misuses of which the host has been warned. */
} Sampler;

typedef enum { SKIPPED = 1, LATE = 2, PAST_THE_TRIP = 4, NO_EVENTS = 8 } Misuse;

/* Memory that carries nothing from one call to the next. */
typedef struct {
    Workspace workspace;
    double commands[COMMANDS];
    double state[STATES + 1];
    char warning[512];
} Scratch;

static void reset_sampler(Sampler *s) {
    memset(s, 0, sizeof *s);
    for (int i = 0; i < VARIABLES; i++) s->values[i] = variables[i].start;
}

static int evaluate(Sampler *s, Scratch *scratch) {
    return decide(&scratch->workspace, s->values, s->state, scratch->commands, scratch->state);
}

/* How many samples are due by `time`, allowing for a host clock that runs a little behind. */
static double due(const Sampler *s, double time, double host_step) {
    double slack = 1e-6 * SAMPLE_TIME + 0.01 * (host_step < SAMPLE_TIME ? host_step : SAMPLE_TIME);
    return floor((time - s->origin + slack + 1e-15 * fabs(time)) / SAMPLE_TIME) + 1;
}

static double next_sample_time(const Sampler *s) { return s->origin + s->taken * SAMPLE_TIME; }

/* Move on to a new sample, if one is due. Only here does the state advance. */
static int begin_sample(Sampler *s, double time, double host_step) {
    if (s->taken == 0) s->origin = time;
    double count = due(s, time, host_step);
    if (count <= s->taken) return 0;
    s->taken = count;
    memcpy(s->state, s->next_state, sizeof s->state);
    return 1;
}

/* Compute the latest sample from the inputs, for the first time or again. Returns a warning or NULL. */
static const char *compute_sample(Sampler *s, Scratch *scratch, double time) {
    int was_holding = s->holding;
    s->holding = !evaluate(s, scratch);
    if (!s->holding || HAS_BOUNDS) memcpy(s->next_state, scratch->state, STATES * sizeof(double));
    if (!s->holding || was_holding) return NULL;

    int input = first_not_finite(s->values, SIGNALS);
    snprintf(scratch->warning, sizeof scratch->warning,
             input < 0 ? "%s is not finite at t = %g s. Holding the last commands."
                       : "'%.400s' is not finite at t = %g s. Holding the last commands.",
             input < 0 ? "The policy's result" : variables[input].name, time);
    return scratch->warning;
}

/* Whether a host that comes back at `time` has missed a sample. */
static int skips(const Sampler *s, double time, double host_step) {
    return s->taken > 0 && due(s, time, host_step) > s->taken + 1;
}

/* The misuse that the sample which was begun at `time` shows, or 0. */
static Misuse misuse_of_sample(const Sampler *s, double time, double host_step) {
    double elapsed = (s->taken - 1) * SAMPLE_TIME;
    double slack = 0.01 * (host_step > 0 && host_step < SAMPLE_TIME ? host_step : SAMPLE_TIME);
    int is_explained = s->reported & (SKIPPED | LATE | NO_EVENTS);
    if (!is_explained && time - s->origin - elapsed > slack + 1e-6 * SAMPLE_TIME + 1e-7 * fabs(time)) return LATE;
    const double *duration = TRIP_DURATION < 0 ? NULL : s->values + TRIP_DURATION;
    return duration && elapsed > *duration + SAMPLE_TIME / 2 ? PAST_THE_TRIP : 0;
}

/* A warning the first time, and then NULL. */
static const char *misuse_warning(Sampler *s, Scratch *scratch, Misuse misuse, double time) {
    if (!misuse || s->reported & misuse) return NULL;
    s->reported |= misuse;
    const char *text =
        misuse == SKIPPED ? "The host skips samples at t = %g s. Step at the sample time, %g s, or a fraction of it."
        : misuse == LATE  ? "The sample at t = %g s is late. The host's step should divide the sample time, %g s."
        : misuse == PAST_THE_TRIP
            ? "At t = %g s the run is past trip_duration, so the controller acts as at the trip's end. "
              "Set that parameter to the length of the run."
            : "The host raises no time events by t = %g s. The controller needs one every %g s, and otherwise samples "
              "when it can. In OpenModelica it takes no samples unless it starts at time 0.";
    snprintf(scratch->warning, sizeof scratch->warning, text, time, SAMPLE_TIME);
    return scratch->warning;
}
