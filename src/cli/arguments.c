#include "cli/arguments.h"

#include <popt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cli/format.h"

/* What popt returns for each option. */
enum {
    FOUND_HELP = 1,
    FOUND_JSON,
    FOUND_FIRST_OF_TABLE
};

enum {
    HELP_COLUMN = 32,
    LINE_WIDTH = 100
};

FlagName flag_of(const ingot_option *option) {
    FlagName flag;
    snprintf(flag.text, sizeof flag.text, "%s", option->name);
    for (char *letter = flag.text; (letter = strchr(letter, '_'));)
        *letter = '-';
    return flag;
}

/* ---- Parsing ---- */

/* There is room for one for each word. `value` may be NULL. */
static void add(Arguments *arguments, const char *name, size_t name_length, const char *value) {
    arguments->items[arguments->count++] =
        (ingot_argument){or_exit(strndup(name, name_length)), value ? or_exit(strdup(value)) : NULL};
}

void arguments_free(Arguments *arguments) {
    for (size_t i = 0; i < arguments->count; i++) {
        free((void *)arguments->items[i].name);
        free((void *)arguments->items[i].value);
    }
    free(arguments->items);
}

static bool take_operands(poptContext context, const char *command, Arguments *arguments) {
    size_t index = 0;
    for (const char *word; (word = poptGetArg(context));) {
        const ingot_option *operand = ingot_tool_option(command, index);
        if (!operand || operand->group) {
            print_message("'%s' is one argument too many; see `ingot %s --help`", word, command);
            return false;
        }
        add(arguments, operand->name, SIZE_MAX, word);
        index += !operand->repeats;
    }
    return true;
}

static bool take_words(poptContext context, const char *command, Arguments *arguments) {
    int found;
    while ((found = poptGetNextOpt(context)) > 0) {
        arguments->help |= found == FOUND_HELP;
        arguments->json |= found == FOUND_JSON;
        if (found < FOUND_FIRST_OF_TABLE) continue;
        const ingot_option *option = ingot_tool_option(command, (size_t)(found - FOUND_FIRST_OF_TABLE));
        char *value = poptGetOptArg(context);
        add(arguments, option->name, SIZE_MAX, value);
        free(value);
    }
    if (arguments->help) return true;
    if (found == -1) return take_operands(context, command, arguments);
    const char *word = poptBadOption(context, 0);
    if (found != POPT_ERROR_BADOPT) {
        print_message("%s: %s; see `ingot %s --help`", word, poptStrerror(found), command);
        return false;
    }
    add(arguments, word, strcspn(word, "="), NULL); /* the library suggests what was meant */
    return true;
}

/* popt would take the next word for the value of an option that stands alone, so it is given one. */
static void complete_word(const ingot_option *option, FlagName *completed, int count, const char **words) {
    FlagName flag = flag_of(option);
    snprintf(completed->text, sizeof completed->text, "--%.50s=true", flag.text);
    for (int i = 1; i < count && strcmp(words[i], "--") != 0; i++)
        if (!strncmp(words[i], "--", 2) && !strcmp(words[i] + 2, flag.text)) words[i] = completed->text;
}

bool arguments_parse(const Subcommand *command, int count, const char **words, Arguments *arguments) {
    size_t total = 0, used = 0;
    while (ingot_tool_option(command->name, total))
        total++;
    struct poptOption *table = or_exit(calloc(total + 3, sizeof *table));
    FlagName *flags = or_exit(calloc(2 * total + 1, sizeof *flags));
    table[used++] = (struct poptOption){"help", 'h', POPT_ARG_NONE, NULL, FOUND_HELP};
    table[used++] = (struct poptOption){"json", '\0', POPT_ARG_NONE, NULL, FOUND_JSON};
    for (size_t i = 0; i < total; i++) {
        const ingot_option *option = ingot_tool_option(command->name, i);
        flags[i] = flag_of(option);
        if (option->stands_alone) complete_word(option, &flags[total + i], count, words);
        if (option->group)
            table[used++] = (struct poptOption){flags[i].text, option->letter,
                                                option->placeholder ? POPT_ARG_STRING : POPT_ARG_NONE, NULL,
                                                FOUND_FIRST_OF_TABLE + (int)i};
    }
    unsigned manner = POPT_CONTEXT_NO_EXEC | (command->wraps_program ? POPT_CONTEXT_POSIXMEHARDER : 0);
    poptContext context = or_exit(poptGetContext("ingot", count, words, table, manner));
    *arguments = (Arguments){.items = or_exit(calloc((size_t)count, sizeof(ingot_argument)))};
    bool parsed = take_words(context, command->name, arguments);
    poptFreeContext(context);
    free(flags);
    free(table);
    return parsed;
}

/* ---- Help ---- */

UsageText usage_of(const char *command) {
    char operands[128] = "";
    const ingot_option *option;
    for (size_t i = 0; (option = ingot_tool_option(command, i)) && !option->group; i++)
        snprintf(operands + strlen(operands), sizeof operands - strlen(operands), " %s%s",
                 option->placeholder, option->repeats ? "..." : "");
    UsageText usage;
    snprintf(usage.text, sizeof usage.text, "ingot %s%s [OPTION...]", command, operands);
    return usage;
}

UsageText form_of(const ingot_option *option) {
    const char *value = option->placeholder ? option->placeholder : "";
    char letter[8] = "";
    if (option->letter) snprintf(letter, sizeof letter, "-%c, ", option->letter);
    UsageText form;
    if (option->group)
        snprintf(form.text, sizeof form.text, "%s--%s%s%s", letter, flag_of(option).text,
                 *value && !option->stands_alone ? " " : "", value);
    else
        snprintf(form.text, sizeof form.text, "%s", value);
    return form;
}

static void print_entry(const char *form, const char *help) {
    enum {
        ROOM = LINE_WIDTH - HELP_COLUMN
    };
    if (strlen(form) > HELP_COLUMN - 4) {
        print_line("  %s", form);
        form = "";
    }
    for (int length; *help; help += length + (help[length] == ' '), form = "") {
        length = (int)strlen(help);
        const char *space = length > ROOM ? memrchr(help, ' ', ROOM + 1) : NULL;
        if (space) length = (int)(space - help);
        print_line("  %-*s%.*s", HELP_COLUMN - 2, form, length, help);
    }
}

void arguments_print_options(const char *command) {
    const char *heading = "";
    FOR_EACH_OPTION (option, command) {
        const char *group = option->group ? option->group : "Arguments";
        if (strcmp(group, heading) != 0) {
            print_gap();
            print_line("%s:", heading = group);
        }
        print_entry(form_of(option).text, option->help);
    }
    print_entry("--json", "Print each result as one line of JSON");
    print_entry("-h, --help", "Print this help");
}
