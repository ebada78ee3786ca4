/* An FMI 2 host that times a controller's step: set the Real inputs, doStep, get the Real outputs.
   Usage: host LIBRARY GUID RESOURCES STEP SAMPLES INPUT_COUNT REFERENCE... (the inputs, then the outputs)
   Prints the median over five rounds, in microseconds a step. */

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include "fmi2FunctionTypes.h"

#define LOAD(name) name##TYPE *name = (name##TYPE *)dlsym(library, #name)

/* A warning means that the controller held its commands, and that would flatter the time. */
static void stop(void *environment, fmi2String name, fmi2Status status, fmi2String category, fmi2String text, ...) {
    if (strstr(text, "trip_duration")) return; /* Past the trip's end, it still computes. */
    fprintf(stderr, "%s\n", text);
    _Exit(1);
}

static double microseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1e6 + now.tv_nsec * 1e-3;
}

static int ascending(const void *a, const void *b) { return (*(double *)a > *(double *)b) - (*(double *)a < *(double *)b); }

int main(int argc, char **argv) {
    void *library = dlopen(argv[1], RTLD_NOW);
    if (!library) return fprintf(stderr, "%s\n", dlerror()), 1;
    LOAD(fmi2Instantiate); LOAD(fmi2EnterInitializationMode); LOAD(fmi2ExitInitializationMode);
    LOAD(fmi2SetReal); LOAD(fmi2DoStep); LOAD(fmi2GetReal); LOAD(fmi2FreeInstance);

    double step = atof(argv[4]);
    int samples = atoi(argv[5]), inputs = atoi(argv[6]), count = argc - 7;
    fmi2ValueReference references[count + 1];
    double starts[count + 1], values[count + 1], rounds[5];
    for (int i = 0; i < count; i++) references[i] = atoi(argv[7 + i]);

    fmi2CallbackFunctions callbacks = {stop};
    fmi2Component c = fmi2Instantiate("controller", fmi2CoSimulation, argv[2], argv[3], &callbacks, 0, 1);
    if (!c || fmi2EnterInitializationMode(c) || fmi2ExitInitializationMode(c)) return 1;
    fmi2GetReal(c, references, inputs, starts);
    for (long round = 0, tick = 0; round < 5; round++) {
        double begin = microseconds();
        for (int sample = 0; sample < samples; sample++, tick++) {
            for (int i = 0; i < inputs; i++) values[i] = starts[i] + 0.001 * (1 + (tick + i) % 100);
            if (fmi2SetReal(c, references, inputs, values) || fmi2DoStep(c, tick * step, step, 1) ||
                fmi2GetReal(c, references + inputs, count - inputs, values + inputs))
                return 1;
        }
        rounds[round] = (microseconds() - begin) / samples;
    }
    fmi2FreeInstance(c);
    qsort(rounds, 5, sizeof *rounds, ascending);
    printf("%f\n", rounds[2]);
    return 0;
}
