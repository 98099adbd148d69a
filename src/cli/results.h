/* Each tool's result as text for people. */
#pragma once

#include "cli/format.h"

void print_build(const json_t *result);
void print_run(const json_t *result);
void print_verify(const json_t *result);
void print_eval(const json_t *result);
void print_bench(const json_t *result);
void print_measure(const json_t *result);
void print_inspect(const json_t *result);
void print_export(const json_t *result);
void print_doctor(const json_t *result);

/* For the printers in other files. Rows of a table with two columns, and a line of percentiles. */
void add_inputs(Table *table, const json_t *inputs);
void add_tensors(Table *table, const char *title, const json_t *tensors);
Phrase latency_phrase(const json_t *latency);

/* Both print nothing unless `report` is the "int8" object of a result. The first adds rows of two columns. */
void add_int8_summary(Table *table, const json_t *report);
void print_int8_advice(const json_t *report, bool every_layer);

/* One table for an array of two or more results. */
void summarize_bench(const json_t *results);
void summarize_measure(const json_t *results);
