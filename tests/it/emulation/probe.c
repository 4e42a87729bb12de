/* A program that a build compiles and runs. It prints a header with what it has seen of its machine. */
#include <stdio.h>
#include <sys/utsname.h>

int main(void) {
    struct utsname system;
    int one = 1;
    uname(&system);
    printf("#define SEEN \"%s %d %s\"\n", system.machine, (int)sizeof(long) * 8, *(char *)&one ? "little" : "big");
    return 0;
}
