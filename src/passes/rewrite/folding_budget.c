#include "passes/rewrite/folding_budget.h"

#include "ops/work.h"

#define BASE_WORK 0x1p28 /* about a second */
#define WORK_PER_CONSTANT_ELEMENT 64

static double limit_for(const Graph *graph) {
    double limit = BASE_WORK;
    for (size_t i = 0; i < graph->values.count; i++) {
        const Value *value = graph->values.items[i];
        if (value_is_constant(value))
            limit += WORK_PER_CONSTANT_ELEMENT * (double)shape_count(&value->tensor.shape);
    }
    return limit;
}

bool folding_budget_charge(FoldingBudget *budget, const Graph *graph, double work) {
    if (work <= FREE_FOLDING_WORK) return true;
    if (budget->limit == 0) budget->limit = limit_for(graph);
    if (budget->spent + work > budget->limit) return false;
    budget->spent += work;
    return true;
}

double folding_work(const Node *node, const Shape *result) {
    return op_find(node->op)->flags & (OP_RESHAPES | OP_SHAPE_ONLY) ? 0 : node_work(node, result);
}
