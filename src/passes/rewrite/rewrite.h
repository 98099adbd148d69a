/* Pattern rewriting: a sweep that tries rules on each node, and builders for replacements.
 *
 * A rule inspects a node and a bounded number of its ancestors, emits nodes that compute the same result, and
 * calls replace_node(). It never edits a node or a constant that exists, so a value that survives means what
 * it did. The first failure is kept in the Rewrite; from then on builders do nothing and give NULL, so rules
 * can chain them without checks. */
#pragma once

#include "base/arith.h"
#include "ops/geometry.h"
#include "passes/rewrite/folding_budget.h"

typedef struct Rewrite {
    Graph *graph;
    bool typed; /* the graph is specialized: every value has a type and a shape */
    Status status;
    Node *position;   /* the node under the rule; new nodes go before it */
    const char *name; /* for new nodes: that node's, unless the rule names a more telling one */
    Node *heir;       /* the first new node that is not a view; it inherits the names of those that go */
    size_t first_new_id;
    FoldingBudget *budget; /* of the sweep */
    Region scratch;        /* lasts until the rule returns */
} Rewrite;

/* A table of rules ends with an entry that has no function. */
typedef struct Rule {
    const char *op; /* NULL for any */
    void (*apply)(Rewrite *rewrite, Node *node);
} Rule;

/* Tries the rules in order on each node, from first to last, until one replaces it. New nodes are not
 * visited. In a typed graph, a node whose shape rule reads run-time data is left alone. */
Status rewrite_graph(Graph *graph, bool typed, const Rule *rules);

/* From last to first in a typed graph, for rules that look at a node's readers. New nodes are visited. */
Status rewrite_graph_backwards(Graph *graph, const Rule *rules);

/* The same for one node of a typed graph. */
Status rewrite_node(Graph *graph, const Rule *rules, Node *node);

/* Keeps a failure, and says whether all is well so far. */
bool succeeded(Rewrite *rewrite, Status status);

/* Zeroed scratch memory; NULL after a failure. */
void *rewrite_alloc(Rewrite *rewrite, int64_t count, size_t size);

/* The node's operands, for the functions of ops/geometry.h. */
bool rewrite_call(Rewrite *rewrite, const Node *node, OpCall *call);

/* Puts `value` in the place of an output. A new node takes over the old Value, with its id and name. */
void replace_output(Rewrite *rewrite, Node *node, int index, Value *value);

/* Removes a node whose outputs have been replaced, and the ancestors that only it needed. */
void retire_node(Rewrite *rewrite, Node *node);

/* Both steps, for a node of which only the first output is used. */
void replace_node(Rewrite *rewrite, Node *node, Value *value);

/* ---- Builders. In a typed graph they infer shapes, and fold nodes whose inputs are all constant. ---- */

#define INPUTS(...) (Value *[]){__VA_ARGS__}, (int)COUNT_OF(((Value *[]){__VA_ARGS__}))
#define ATTRIBUTES(...) ((const Attribute[]){__VA_ARGS__, {0}})

/* emit(rewrite, "Softmax", INPUTS(x), ATTRIBUTES(INT_ATTRIBUTE("axis", 1))); `attributes` may be NULL. */
Value *emit(Rewrite *rewrite, const char *op, Value *const *inputs, int input_count,
            const Attribute *attributes);
Value *emit_unary(Rewrite *rewrite, const char *op, Value *x);
Value *emit_binary(Rewrite *rewrite, const char *op, Value *a, Value *b);

/* A node with the operator and attributes of `model` and other inputs. It is never folded. */
Value *emit_like(Rewrite *rewrite, const Node *model, Value *const *inputs, int input_count);

/* The same with further attributes. */
Value *emit_extended(Rewrite *rewrite, const Node *model, Value *const *inputs, int input_count,
                     const Attribute *attributes);

/* A node's inputs, to change some and pass them on: emit_like(rewrite, node, OPERANDS(changed)). */
enum {
    MAX_OPERANDS = 8
};
typedef struct OperandList {
    Value *values[MAX_OPERANDS];
} OperandList;
OperandList operands_of(const Node *node);
#define OPERANDS(operands) (operands).values, MAX_OPERANDS

Value *emit_constant(Rewrite *rewrite, const Tensor *tensor); /* zeros if it has no data */
Value *emit_scalar(Rewrite *rewrite, float number);
Value *emit_zero(Rewrite *rewrite, Type type);
Value *emit_integers(Rewrite *rewrite, const int64_t *integers, int count);
Value *emit_filled(Rewrite *rewrite, const Shape *shape, float number); /* the caller may overwrite it */

/* The positions start, start + step, and so on along an axis. */
typedef struct AxisRange {
    int axis;
    int64_t start, step, count;
} AxisRange;

/* These give `x` itself where they would change nothing. */
Value *emit_scaled(Rewrite *rewrite, Value *x, float factor);
Value *emit_reshape(Rewrite *rewrite, Value *x, const Shape *shape);
Value *emit_expand(Rewrite *rewrite, Value *x, const Shape *shape);
Value *emit_transpose(Rewrite *rewrite, Value *x, const int *permutation);
Value *emit_swap(Rewrite *rewrite, Value *x); /* transposes the last two axes */
Value *emit_slice(Rewrite *rewrite, Value *x, const SliceGeometry *slice);
Value *emit_range(Rewrite *rewrite, Value *x, AxisRange range); /* a Slice along one axis */
Value *emit_concat(Rewrite *rewrite, Value *const *parts, int count, int axis);

/* The slice that takes everything, to be narrowed. */
SliceGeometry whole_slice(const Shape *shape);

/* Spreads channels that are ordered as (group, row, column, rest) over blocks of rows x columns pixels. */
Value *emit_depth_to_space(Rewrite *rewrite, Value *x, int64_t groups, int64_t rows, int64_t columns);

/* What a Gemm does after its matmul. Later sweeps take that into the weights, the bias or the residual. */
Value *emit_gemm_tail(Rewrite *rewrite, const Node *gemm, Value *matmul);
