/* Preloaded into every process of a cross build, this machine's and the target's alike. It does the work of
 * binfmt_misc without root: a program of the target starts under $WHLFACTORY_RUNNER, and uname() names the target.
 *
 * MACHINE is the target's name. HOST_ELF is this machine's e_machine. IN_TARGET is set for the target's copy.
 * The exec functions may run after vfork(), so they allocate nothing. */
#define _GNU_SOURCE
#undef _FILE_OFFSET_BITS
#undef _FORTIFY_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

#define NEXT(name) ((__typeof__(&name))dlsym(RTLD_NEXT, #name))

typedef int Spawn(pid_t *, const char *, const posix_spawn_file_actions_t *, const posix_spawnattr_t *,
                  char *const[], char *const[]);

/* Copies, since a program may clear its environment. */
static char runner[PATH_MAX];
static char python_script[PATH_MAX];
static char python_program[PATH_MAX];

static void remember(char *copy, const char *variable) {
    const char *value = getenv(variable);
    snprintf(copy, PATH_MAX, "%s", value ? value : "");
}

__attribute__((constructor)) static void start(void) {
    remember(runner, "WHLFACTORY_RUNNER");
#ifdef IN_TARGET
    remember(python_script, "WHLFACTORY_PYTHON_SCRIPT");
    remember(python_program, "WHLFACTORY_PYTHON_PROGRAM");
    /* Each child starts as a program of this machine, if only as the runner. */
    const char *host_shim = getenv("WHLFACTORY_HOST_SHIM");
    if (host_shim) setenv("LD_PRELOAD", host_shim, 1);
#endif
}

/* Reads the start of the file that the kernel would run. */
static ssize_t read_start(const char *path, char *bytes, size_t size) {
    /* qemu looks for an absolute path in the target's root first, but not when it starts a program. */
    char real[PATH_MAX + 32];
    snprintf(real, sizeof real, "%s%s", path[0] == '/' ? "/proc/self/root" : "", path);
    if (access(real, X_OK) != 0) return -1;
    int file = openat(AT_FDCWD, real, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (file < 0) return -1;
    ssize_t count = read(file, bytes, size);
    close(file);
    return count;
}

static int is_foreign(const char *path) {
    /* pip and uv run musl's loader to learn its version. The runner knows where it is. */
    if (strstr(path, "/ld-musl-")) return 1;
    char bytes[1024];
    ssize_t count = read_start(path, bytes, sizeof bytes);
    if (count < 20 || memcmp(bytes, "\177ELF", 4) != 0) return 0;
    int machine = (unsigned char)bytes[18] | (unsigned char)bytes[19] << 8;
    return machine != HOST_ELF || memmem(bytes, count, "/ld-musl-", 9);
}

/* What the runner is to start in place of a file: the file itself, or the interpreter in its `#!` line. */
struct Start {
    const char *interpreter;
    const char *option;
    char line[256];
};

static int needs_runner(const char *path, struct Start *start) {
    start->interpreter = start->option = NULL;
    if (!runner[0]) return 0;
    if (is_foreign(path)) return 1;
    ssize_t count = read_start(path, start->line, sizeof start->line - 1);
    if (count < 3 || memcmp(start->line, "#!", 2) != 0) return 0;
    start->line[count] = '\0';
    start->line[strcspn(start->line, "\n")] = '\0';
    char *interpreter = start->line + 2 + strspn(start->line + 2, " \t");
    char *option = interpreter + strcspn(interpreter, " \t");
    if (*option) *option++ = '\0';
    option += strspn(option, " \t");
    start->interpreter = interpreter;
    if (*option) start->option = option;
    return is_foreign(interpreter);
}

static int count_of(char *const words[]) {
    int count = 0;
    while (words[count]) count++;
    return count;
}

/* The runner's command has at most so many more words than the program's. */
#define MORE_WORDS 6

/* Fills in RUNNER NAME PROGRAM ARGUMENTS. */
static void write_command(const char **command, const struct Start *start, const char *path, char *const words[]) {
    *command++ = runner;
    if (start->interpreter) {
        *command++ = start->interpreter;
        *command++ = start->interpreter;
        if (start->option) *command++ = start->option;
    } else {
        *command++ = words[0] ? words[0] : path;
    }
    *command++ = path;
    for (int at = 1; words[0] && words[at]; at++) *command++ = words[at];
    *command = NULL;
}

/* The file that a name leads to on PATH, in `found`; or else the name. */
static const char *look_up(const char *name, char *found) {
    const char *folder = getenv("PATH");
    while (folder && !strchr(name, '/')) {
        int length = strcspn(folder, ":");
        snprintf(found, PATH_MAX, "%.*s%s%s", length, folder, length ? "/" : "", name);
        char byte;
        if (read_start(found, &byte, 1) >= 0) return found;
        folder = folder[length] ? folder + length + 1 : NULL;
    }
    return name;
}

int execve(const char *path, char *const words[], char *const variables[]) {
    struct Start start;
    if (!needs_runner(path, &start)) return NEXT(execve)(path, words, variables);
    const char *command[count_of(words) + MORE_WORDS];
    write_command(command, &start, path, words);
    return NEXT(execve)(runner, (char *const *)command, variables);
}

int execvpe(const char *name, char *const words[], char *const variables[]) {
    char found[PATH_MAX];
    struct Start start;
    const char *path = look_up(name, found);
    return needs_runner(path, &start) ? execve(path, words, variables) : NEXT(execvpe)(name, words, variables);
}

int execv(const char *path, char *const words[]) { return execve(path, words, environ); }

int execvp(const char *name, char *const words[]) { return execvpe(name, words, environ); }

/* No real call of execl() comes near this. */
#define MOST_LISTED 256

static void collect(char **words, const char *first, va_list rest) {
    int at = 0;
    words[at] = (char *)first;
    while (words[at] && at < MOST_LISTED) words[++at] = va_arg(rest, char *);
    words[at] = NULL;
}

int execl(const char *path, const char *first, ...) {
    char *words[MOST_LISTED + 1];
    va_list rest;
    va_start(rest, first);
    collect(words, first, rest);
    va_end(rest);
    return execv(path, words);
}

int execlp(const char *name, const char *first, ...) {
    char *words[MOST_LISTED + 1];
    va_list rest;
    va_start(rest, first);
    collect(words, first, rest);
    va_end(rest);
    return execvp(name, words);
}

/* `next` gets the call as it was made, with `given` for the program, unless `path` needs the runner. */
static int spawn(Spawn *next, const char *given, const char *path, pid_t *child,
                 const posix_spawn_file_actions_t *actions, const posix_spawnattr_t *attributes,
                 char *const words[], char *const variables[]) {
    struct Start start;
    if (!needs_runner(path, &start)) return next(child, given, actions, attributes, words, variables);
    const char *command[count_of(words) + MORE_WORDS];
    write_command(command, &start, path, words);
    return next(child, runner, actions, attributes, (char *const *)command, variables);
}

int posix_spawn(pid_t *child, const char *path, const posix_spawn_file_actions_t *actions,
                const posix_spawnattr_t *attributes, char *const words[], char *const variables[]) {
    return spawn(NEXT(posix_spawn), path, path, child, actions, attributes, words, variables);
}

int posix_spawnp(pid_t *child, const char *name, const posix_spawn_file_actions_t *actions,
                 const posix_spawnattr_t *attributes, char *const words[], char *const variables[]) {
    char found[PATH_MAX];
    return spawn(NEXT(posix_spawnp), name, look_up(name, found), child, actions, attributes, words, variables);
}

int uname(struct utsname *system) {
    int result = NEXT(uname)(system);
    if (result == 0) strcpy(system->machine, MACHINE);
    return result;
}

#ifdef IN_TARGET
/* pip and uv read the header of sys.executable to learn which wheels fit. That is a script here, so they get the real
 * program. Python opens files with open64() under glibc, and with open() under musl. */
#ifdef __GLIBC__
#define OPEN open64
#else
#define OPEN open
#endif

int OPEN(const char *path, int flags, ...) {
    static __typeof__(&OPEN) next;
#ifdef __GLIBC__
    if (!next) next = NEXT(open64);
#else
    if (!next) next = NEXT(open);
#endif
    va_list rest;
    va_start(rest, flags);
    mode_t mode = va_arg(rest, mode_t);
    va_end(rest);
    int is_python = python_script[0] && (flags & O_ACCMODE) == O_RDONLY && strcmp(path, python_script) == 0;
    return next(is_python ? python_program : path, flags, mode);
}
#endif
