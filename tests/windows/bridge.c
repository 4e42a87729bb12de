/* As NAME.exe under Wine, runs the Linux program linux/NAME beside it, since no Windows compiler can be had.
 *
 * Wine starts a Linux program, but can neither wait for it nor give it a pipe. So a shell script runs it, and leaves
 * its output and then its exit code in files. */
#include <fcntl.h>
#include <io.h>
#include <stdio.h>
#include <wchar.h>
#include <windows.h>

#define LONGEST 32768

static char job[64];

static char *job_file(const char *suffix) {
    static char path[sizeof job + 16];
    sprintf(path, "Z:%s.%s", job, suffix);
    return path;
}

/* Writes a quoted word in UTF-8, with each path in it as Linux has it. */
static void write_word(FILE *script, const wchar_t *word) {
    static char text[3 * LONGEST];
    WideCharToMultiByte(CP_UTF8, 0, word, -1, text, sizeof text, NULL, NULL);
    fputs(" '", script);
    for (const char *at = text; *at; at++) {
        if ((at[0] == 'Z' || at[0] == 'z') && at[1] == ':' && (at[2] == '/' || at[2] == '\\')) {
            at++;
        } else if (*at == '\'') {
            fputs("'\\''", script);
        } else {
            putc(*at == '\\' ? '/' : *at, script);
        }
    }
    putc('\'', script);
}

static void pass_on(const char *suffix, FILE *stream) {
    FILE *file = fopen(job_file(suffix), "rb");
    _setmode(_fileno(stream), _O_BINARY);
    for (int byte; (byte = getc(file)) != EOF;) putc(byte, stream);
    fclose(file);
    remove(job_file(suffix));
}

int wmain(int count, wchar_t **arguments) {
    static wchar_t folder[LONGEST], self[LONGEST], program[LONGEST];
    GetCurrentDirectoryW(LONGEST, folder);
    GetModuleFileNameW(NULL, self, LONGEST);
    wchar_t *name = wcsrchr(self, L'\\');
    *wcsrchr(name, L'.') = L'\0';
    *name++ = L'\0';
    swprintf(program, LONGEST, L"%ls/linux/%ls", self, name);

    sprintf(job, "/tmp/whlfactory-bridge-%lu-%llu", GetCurrentProcessId(), GetTickCount64());
    FILE *script = fopen(job_file("sh"), "wb");
    fprintf(script, "job=%s\nexport PATH=/usr/bin:/bin\nunset TMP TEMP\ncd", job);
    write_word(script, folder);
    fputs(" &&", script);
    write_word(script, program);
    for (int at = 1; at < count; at++) write_word(script, arguments[at]);
    fputs(" >$job.out 2>$job.err\necho $? >$job.part\nmv $job.part $job.code\nrm $0\n", script);
    fclose(script);

    char command[sizeof job + 16];
    sprintf(command, "/bin/sh %s.sh", job);
    STARTUPINFOA startup = {.cb = sizeof startup};
    PROCESS_INFORMATION process;
    if (!CreateProcessA("Z:\\bin\\sh", command, NULL, NULL, FALSE, 0, NULL, NULL, &startup, &process)) return 127;

    FILE *result;
    while (!(result = fopen(job_file("code"), "r"))) Sleep(10);
    int code = 127;
    fscanf(result, "%d", &code);
    fclose(result);
    remove(job_file("code"));
    pass_on("out", stdout);
    pass_on("err", stderr);
    return code;
}
