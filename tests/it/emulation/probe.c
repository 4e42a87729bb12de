/* A program that a build compiles and runs. It prints a header with what it has seen of its machine. */
#include <stdio.h>
#include <string.h>
#include <sys/utsname.h>

int main(void) {
    struct utsname system;
    int one = 1;
    /* Each processor has its own `long double`, on which the compiler and the C library must agree. */
    volatile long double three = 3;
    char text[9];
    snprintf(text, sizeof text, "%.2Lf", three / 2 + (long long)three);
    if (strcmp(text, "4.50") != 0) return 1;
    uname(&system);
    printf("#define SEEN \"%s %d %s\"\n", system.machine, (int)sizeof(long) * 8, *(char *)&one ? "little" : "big");
    return 0;
}
