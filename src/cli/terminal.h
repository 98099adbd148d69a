/* The command's side of the terminal. Text from files is printed only through these functions, which replace
 * control characters so that a name cannot move the cursor or change colours. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

#define PRINTF_LIKE(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))

/* Takes over the standard streams, signals and the library's log. */
void terminal_start(void);

/* Prints one line on standard output. */
void print_line(const char *format, ...) PRINTF_LIKE(1);

/* Prints a line of JSON there. */
void print_json(const char *json);

/* Prints "ingot: ..." on standard error. It may have several lines. */
void print_message(const char *format, ...) PRINTF_LIKE(1);

/* How many columns the text takes when printed. */
int text_width(const char *text);

/* Callbacks for a monitor. The bar appears only on a terminal. Work stops on a signal, or when nobody can
 * read the results. */
void terminal_progress(void *context, const char *stage, size_t done, size_t total);
int terminal_cancelled(void *context);

/* Flushes the results, and returns the exit status to use in place of `status`. After a signal it does not
 * return: the process ends by that signal, so that a calling script stops too. */
int terminal_finish(int status);

/* For memory that the command itself needs: ends the process if `block` is NULL. */
void *or_exit(void *block);
