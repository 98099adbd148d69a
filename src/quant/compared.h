/* Which of a model's values the accuracy check compares: its outputs, or what tells more than they do. */
#pragma once

#include "accuracy/scratch_engine.h"
#include "quant/network.h"

/* A zeroed ComparedValues is empty. */
typedef struct ComparedValues {
    ValueIds ids;
    ValueIds wholes; /* for each, the value that it is a part of, or stands for */
} ComparedValues;

Status compared_values_choose(Network *network, ComparedValues *compared);
void compared_values_free(ComparedValues *compared);
