/* The commands that `measure` runs: the one on its command line, or those of a scenario file. */
#pragma once

#include "tools/tool.h"

#define INPUT_LIST_MARK "{input_list}"
#define FRAMES_MARK "{frames}"

typedef struct MeasuredCommand {
    const char *name, *note; /* the note may be NULL */
    Texts argv;
    const char **env; /* ends in NULL */
    int frames;       /* 0 if nothing says */
} MeasuredCommand;

typedef LIST(MeasuredCommand) Scenario;

/* All of it lies in the call's region or options. */
Status scenario_read(ToolCall *call, Scenario *scenario);

/* Whether any of its arguments holds `mark`. */
bool command_mentions(const MeasuredCommand *command, const char *mark);
