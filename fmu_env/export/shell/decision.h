/* One sample of the policy, for the FMU and for the plain C controller. */

#include <math.h>

/* The index of the first value that is not finite, or -1. */
static int first_not_finite(const double *values, int count) {
    for (int i = 0; i < count; i++)
        if (!isfinite(values[i])) return i;
    return -1;
}

/* From the signals in `values`, compute the commands that follow them there, and the next state.
   False if anything is not finite. The commands then hold, and the next state is void. But a policy with moving
   bounds holds its commands itself, within those bounds, so what it gives is taken as far as it is finite. */
static int decide(Workspace *workspace, double *values, double *state, double *commands, double *next_state) {
    int is_sound = first_not_finite(values, SIGNALS) < 0;
    if (!is_sound && !HAS_BOUNDS) return 0;
    policy(workspace, (void *)values, (void *)state, (void *)commands, (void *)next_state);
    if (first_not_finite(commands, COMMANDS) >= 0 || first_not_finite(next_state, STATES) >= 0) is_sound = 0;
    if (!is_sound && !HAS_BOUNDS) return 0;
    for (int i = 0; i < STATES; i++)
        if (!isfinite(next_state[i])) next_state[i] = state[i];
    for (int i = 0; i < COMMANDS; i++) {
        const Variable *output = &variables[SIGNALS + i];
        double value = commands[i];
        if (!isfinite(value)) continue;
        value = value < output->low ? output->low : value > output->high ? output->high : value;
        values[SIGNALS + i] = is_discrete(output->type) ? rint(value) : value;
    }
    return is_sound;
}
