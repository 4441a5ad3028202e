/* From a plan to pipelines. */
#include "exec/operators.h"

void *scope_find(const exec_scope *scope, const void *key) {
    for (; scope; scope = scope->outer)
        for (size_t i = 0; i < scope->entries.count; i++)
            if (scope->entries.items[i].key == key) return scope->entries.items[i].state;
    return NULL;
}

pipeline *pipeline_new(builder *b, const plan *node, const source_class *class, scan *s, bool is_timed) {
    pipeline *p = BLD_NEW(b, pipeline, 1);
    *p = (pipeline){b->env, is_timed, node, class, s};
    return p;
}

void pipeline_need_all_rows(pipeline *p) {
    if (p->node && p->node->kind == PLAN_SCAN && p->node->scan->source->is_read_once) p->is_live = false;
}

static pipeline *union_pipeline(builder *b, exec_scope *scope, const plan *node) {
    pipeline **inputs = BLD_NEW(b, pipeline *, node->branches.count);
    for (size_t i = 0; i < node->branches.count; i++)
        inputs[i] = pipeline_build(b, scope, node->branches.items[i].root);
    return concat_pipeline(b, node, inputs, node->branches.count, false);
}

pipeline *pipeline_build(builder *b, exec_scope *scope, const plan *node) {
    bld_check(b, env_check_cancel(b->env, b->err));
    switch (node->kind) {
    case PLAN_SCAN: return scan_pipeline(b, scope, node);
    case PLAN_VALUES: return values_pipeline(b, node, scope->is_timed);
    case PLAN_JOIN: return join_pipeline(b, scope, node);
    case PLAN_UNION: return union_pipeline(b, scope, node);
    case PLAN_SHARED: return shared_pipeline(b, scope, node);
    case PLAN_RECURSE: return recursion_pipeline(b, scope, node);
    default: break;
    }
    pipeline *input = pipeline_build(b, scope, node->input);
    if (node->kind == PLAN_AGGREGATE || node->kind == PLAN_SORT) pipeline_need_all_rows(input);
    switch (node->kind) {
    case PLAN_AGGREGATE: return aggregate_pipeline(b, node, input);
    case PLAN_SORT: return sort_pipeline(b, node, input);
    case PLAN_WINDOW: return window_pipeline(b, node, input);
    case PLAN_LIMIT: return limit_pipeline(b, node, input);
    case PLAN_FILTER: LIST_PUSH(b, &input->operators, (stream_op){filter_process, node}); break;
    case PLAN_UNNEST: LIST_PUSH(b, &input->operators, (stream_op){unnest_process, node}); break;
    default: LIST_PUSH(b, &input->operators, (stream_op){compute_process, node});
    }
    return input;
}
