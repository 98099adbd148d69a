/* `ingot --complete WORD...`, which the shells' scripts in share/ call. */
#include <ctype.h>
#include <string.h>

#include "cli/arguments.h"
#include "cli/terminal.h"

static void offer(const char *start, const char *word, size_t length) {
    if (strlen(start) <= length && !strncmp(word, start, strlen(start)))
        print_line("%.*s", (int)length, word);
}

static void offer_flag(const char *start, const char *name) {
    char word[sizeof(FlagName) + 2];
    snprintf(word, sizeof word, "--%s", name);
    offer(start, word, strlen(word));
}

static void offer_flags(const char *start, const char *command) {
    FOR_EACH_OPTION (option, command)
        if (option->group) offer_flag(start, flag_of(option).text);
    offer_flag(start, "json");
    offer_flag(start, "help");
}

/* In a placeholder like cpu|cuda[:N], what is in lower case is typed as it stands. */
static void offer_choices(const char *start, const char *placeholder) {
    for (const char *choice = placeholder; *choice; choice += *choice == '|') {
        if (islower((unsigned char)*choice)) offer(start, choice, strcspn(choice, "|["));
        choice += strcspn(choice, "|");
    }
}

/* The placeholder of the value that must follow `word`, or NULL. */
static const char *value_after(const char *word, const char *command) {
    FOR_EACH_OPTION (option, command)
        if (option->group && !strncmp(word, "--", 2) && !strcmp(word + 2, flag_of(option).text))
            return option->stands_alone ? NULL : option->placeholder;
    return NULL;
}

void print_completions(const Subcommand *commands, int count, const char *const *words) {
    const char *start = count ? words[count - 1] : "";
    if (count <= 1 || (count == 2 && !strcmp(words[0], "help"))) {
        for (const Subcommand *command = commands; command->name; command++)
            offer(start, command->name, strlen(command->name));
        if (count == 1 && *start == '-') offer_flag(start, "help"), offer_flag(start, "version");
        return;
    }
    for (int i = 1; i < count - 1; i++)
        if (!strcmp(words[i], "--")) return;
    const char *placeholder = value_after(words[count - 2], words[0]);
    if (placeholder)
        offer_choices(start, placeholder);
    else if (*start == '-')
        offer_flags(start, words[0]);
}
