/* A depth-first topological sort, with a stack of its own since chains may be a million nodes long. */
#include "onnx/reader.h"

typedef enum SortState {
    UNSEEN,
    ON_PATH,
    PLACED
} SortState;

typedef struct SortFrame {
    Node *node;
    int next_input;
} SortFrame;

/* Nodes have no ids, so a node is marked under the id of its first output. */
static uint8_t *state_of(uint8_t *states, const Node *node) {
    return &states[node->outputs[0]->id];
}

/* Moves all that `root` depends on, then `root` itself, to the end of the graph. */
static Status place(Graph *graph, Node *root, uint8_t *states, SortFrame *path) {
    size_t depth = 0;
    path[depth++] = (SortFrame){root};
    *state_of(states, root) = ON_PATH;
    while (depth > 0) {
        SortFrame *frame = &path[depth - 1];
        if (frame->next_input == frame->node->input_count) {
            *state_of(states, frame->node) = PLACED;
            graph_move_node(graph, frame->node, NULL);
            depth--;
            continue;
        }
        const Value *input = node_input(frame->node, frame->next_input++);
        Node *producer = input ? input->producer : NULL;
        if (!producer || *state_of(states, producer) == PLACED) continue;
        if (*state_of(states, producer) == ON_PATH)
            return FAIL(INGOT_BAD_FILE, "the graph has a cycle: node '%s' (%s) depends on its own output",
                        node_label(producer), producer->op);
        *state_of(states, producer) = ON_PATH;
        path[depth++] = (SortFrame){producer};
    }
    return INGOT_OK;
}

Status sort_nodes(Graph *graph) {
    SCOPED_POINTER(memory_free) uint8_t *states = memory_alloc_zeroed(graph->values.count, 1);
    SCOPED_POINTER(memory_free) SortFrame *path = memory_alloc(graph->node_count, sizeof(SortFrame));
    TRY_ALLOC(states && path);
    while (graph->first && *state_of(states, graph->first) != PLACED)
        TRY(place(graph, graph->first, states, path));
    return INGOT_OK;
}
