/* A bare FMI 2 host for the truck graph, for Linux and Windows.
   Usage: replay LIBRARY GUID RESOURCES < rows of five signals > rows of three commands
   It runs two instances side by side, and fails if they differ. */

#include <stdio.h>
#include <string.h>
#include "fmi2FunctionTypes.h"

#ifdef _WIN32
#include <windows.h>
#define dlopen(path, flags) LoadLibraryA(path)
#define dlsym GetProcAddress
#else
#include <dlfcn.h>
#endif

#define FMI(name) ((name##TYPE *)dlsym(library, #name))

static void print(void *environment, fmi2String name, fmi2Status status, fmi2String category, fmi2String text, ...) {
    fprintf(stderr, "%s\n", text);
}

int main(int argc, char **argv) {
    void *library = dlopen(argv[1], RTLD_NOW);
    if (!library) return 2;
    fmi2CallbackFunctions callbacks = {print};
    fmi2Component instances[2];
    for (int i = 0; i < 2; i++) {
        instances[i] = FMI(fmi2Instantiate)("truck", fmi2CoSimulation, argv[2], argv[3], &callbacks, 0, 1);
        if (!instances[i] || FMI(fmi2EnterInitializationMode)(instances[i]) ||
            FMI(fmi2ExitInitializationMode)(instances[i]))
            return 3;
    }
    const fmi2ValueReference signals[] = {0, 1, 2, 3, 4}, on[] = {5}, reals[] = {6, 7};
    double u[5], y[2][2];
    for (int tick = 0; scanf("%lf %lf %lf %lf %lf", u, u + 1, u + 2, u + 3, u + 4) == 5; tick++) {
        fmi2Boolean engine_on[2];
        for (int i = 0; i < 2; i++)
            if (FMI(fmi2SetReal)(instances[i], signals, 5, u) || FMI(fmi2DoStep)(instances[i], tick, 1, 1) ||
                FMI(fmi2GetBoolean)(instances[i], on, 1, &engine_on[i]) ||
                FMI(fmi2GetReal)(instances[i], reals, 2, y[i]))
                return 4;
        if (engine_on[0] != engine_on[1] || memcmp(y[0], y[1], sizeof y[0])) return 5;
        printf("%d %.17g %.17g\n", engine_on[0], y[0][0], y[0][1]);
    }
    for (int i = 0; i < 2; i++) FMI(fmi2FreeInstance)(instances[i]);
    return 0;
}
