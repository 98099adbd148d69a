#include "cli/terminal.h"

#include <errno.h>
#include <fcntl.h>
#include <locale.h>
#include <signal.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>
#include <wchar.h>

#include "ingot_tools.h"

enum {
    BAR_WIDTH = 24
};

static volatile sig_atomic_t caught_signal;
static int output_error;
static bool has_terminal;
static char shown_bar[128]; /* "" while there is none */

void *or_exit(void *block) {
    if (block) return block;
    fputs("ingot: out of memory\n", stderr);
    exit(EXIT_FAILURE);
}

/* ---- Safe text ---- */

/* The length of the character at `text`, and its width; which is -1 for a control character or
 * a stray byte. */
static size_t next_character(const char *text, int *width) {
    wchar_t character;
    locale_t of_tool = uselocale(LC_GLOBAL_LOCALE); /* a tool calls back in the C locale */
    size_t length = mbrtowc(&character, text, MB_CUR_MAX, &(mbstate_t){0});
    bool valid = length != (size_t)-1 && length != (size_t)-2;
    bool reorders = valid && ((character >= 0x202a && character <= 0x202e) ||
                              (character >= 0x2066 && character <= 0x2069));
    *width = valid && !reorders ? wcwidth(character) : -1;
    uselocale(of_tool);
    return valid ? length : 1;
}

int text_width(const char *text) {
    int total = 0;
    for (int width; *text; total += width < 0 ? 1 : width)
        text += next_character(text, &width);
    return total;
}

__attribute__((format(printf, 1, 0))) static char *formatted(const char *format, va_list arguments) {
    char *text;
    return vasprintf(&text, format, arguments) < 0 ? or_exit(NULL) : text;
}

/* Both free the text. */

static char *redacted(char *text) {
    size_t capacity = 2 * strlen(text) + 16;
    char *printable = or_exit(malloc(capacity));
    ingot_redact(text, printable, capacity);
    free(text);
    return printable;
}

static void put_line(FILE *stream, bool keep_newlines, char *text) {
    for (const char *at = text; *at;) {
        int width;
        size_t length = next_character(at, &width);
        if (width >= 0 || (keep_newlines && *at == '\n'))
            fwrite(at, 1, length, stream);
        else
            fputc('?', stream);
        at += length;
    }
    fputc('\n', stream);
    free(text);
}

/* ---- Lines ---- */

static void hide_bar(void) {
    if (*shown_bar) fputs("\r\033[K", stderr);
    *shown_bar = '\0';
    fflush(stderr);
}

static void flush_output(void) {
    if ((fflush(stdout) != 0 || ferror(stdout)) && !output_error) output_error = errno ? errno : EIO;
}

void print_line(const char *format, ...) {
    hide_bar();
    va_list arguments;
    va_start(arguments, format);
    put_line(stdout, false, formatted(format, arguments));
    va_end(arguments);
    flush_output();
}

void print_json(const char *json) {
    hide_bar();
    /* JSON has escaped the control characters, apart from these, which can only be within its strings. */
    for (const unsigned char *at = (const unsigned char *)json; *at; at++)
        if (*at == 0x7f || (*at == 0xc2 && at[1] >= 0x80 && at[1] < 0xa0))
            printf("\\u%04x", *at == 0x7f ? *at : *++at);
        else
            putchar(*at);
    putchar('\n');
    flush_output();
}

void print_message(const char *format, ...) {
    hide_bar();
    fputs("ingot: ", stderr);
    va_list arguments;
    va_start(arguments, format);
    put_line(stderr, true, redacted(formatted(format, arguments)));
    va_end(arguments);
    fflush(stderr);
}

static void print_log(void *context, ingot_log_level level, const char *message) {
    (void)context;
    print_message("%s%s", level == INGOT_LOG_WARNING ? "warning: " : "", message);
}

void terminal_progress(void *context, const char *stage, size_t done, size_t total) {
    (void)context;
    if (!has_terminal || total == 0) return;
    if (done >= total) {
        hide_bar();
        return;
    }
    char bar[sizeof shown_bar], filled[BAR_WIDTH + 1] = "";
    memset(filled, '#', done * BAR_WIDTH / total);
    snprintf(bar, sizeof bar, "%.40s [%-*s] %2zu%%", stage, BAR_WIDTH, filled, done * 100 / total);
    if (!strcmp(bar, shown_bar)) return;
    struct winsize window;
    int room =
        ioctl(STDERR_FILENO, TIOCGWINSZ, &window) == 0 && window.ws_col ? window.ws_col - 1 : (int)sizeof bar;
    fprintf(stderr, "\r%.*s\033[K", room, bar);
    fflush(stderr);
    memcpy(shown_bar, bar, sizeof bar);
}

/* ---- Starting and stopping ---- */

int terminal_cancelled(void *context) {
    (void)context;
    return caught_signal || output_error;
}

static void note_signal(int number) {
    caught_signal = number;
}

/* The first signal asks the work to stop; a second one ends it at once. */
static void catch_once(int number) {
    struct sigaction action = {.sa_handler = note_signal, .sa_flags = SA_RESETHAND}, before;
    if (sigaction(number, NULL, &before) == 0 && before.sa_handler != SIG_IGN)
        sigaction(number, &action, NULL);
}

void terminal_start(void) {
    /* A closed standard stream would hand its number to the next file, and results would be written into
     * that. */
    for (int number = STDIN_FILENO; number <= STDERR_FILENO; number++)
        if (fcntl(number, F_GETFD) < 0 && open("/dev/null", O_RDONLY) < 0) exit(EXIT_FAILURE);
    setvbuf(stderr, NULL, _IOLBF, BUFSIZ);
    if (!setlocale(LC_CTYPE, "C.UTF-8")) setlocale(LC_CTYPE, "");
    const char *kind = getenv("TERM");
    has_terminal = isatty(STDERR_FILENO) && !(kind && !strcmp(kind, "dumb"));
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    catch_once(SIGINT);
    catch_once(SIGTERM);
    catch_once(SIGHUP);
    ingot_set_log_callback(print_log, NULL);
}

int terminal_finish(int status) {
    hide_bar();
    flush_output();
    if (caught_signal) {
        if (status != EXIT_SUCCESS) print_message("cancelled");
        raise(caught_signal);
    }
    /* A reader that has seen enough, such as `head`, needs no message. */
    if (output_error && output_error != EPIPE)
        print_message("cannot write the results: %s", strerror(output_error));
    return output_error ? EXIT_FAILURE : status;
}
