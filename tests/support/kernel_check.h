/* Runs one node with every tactic that applies, on every instruction set, against its reference kernel. */
#pragma once

#include "ops/op.h"
#include "support.h"

#define SHAPE(...) (&(Shape){sizeof((int64_t[]){__VA_ARGS__}) / sizeof(int64_t), {__VA_ARGS__}})

/* Random numbers in [-range, range]: a graph input, or a constant. */
Value *random_input(Graph *graph, const Shape *shape, float range);
Value *random_constant(Graph *graph, const Shape *shape, float range);

/* A constant with random bits, and a graph input with a constant's data. */
Value *random_bits(Graph *graph, Type type, const Shape *shape);
Value *as_input(Graph *graph, const Value *constant);

/* Every operand ends at a page that cannot be touched and, where its layout allows, has gaps between its
 * rows: NaN in an input, and guard bytes in the output. Each tactic must match the reference kernel within
 * `tolerance` of the largest output, leave the guards alone, and give the same bits on one thread and on
 * three. Destroys the graph, whose last node is the one to check. */
void check_tactics(Graph *graph, double tolerance);

/* Fails if some tactic has never been through check_tactics. */
void assert_all_tactics_were_checked(void **state);
