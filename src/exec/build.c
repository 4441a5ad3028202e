/* From a plan to pipelines. */
#include "exec/operators.h"

pipeline *pipeline_new(builder *b, const plan *node, const source_class *class, scan *s, bool is_timed) {
    pipeline *p = BLD_NEW(b, pipeline, 1);
    *p = (pipeline){b->env, is_timed, node, class, s};
    return p;
}

static pipeline *scan_pipeline(builder *b, const plan *node, bool is_timed) {
    source *src = node->scan->source;
    pipeline *p = pipeline_new(b, node, src->class, src->class->start(src, b, &node->scan->request), is_timed);
    p->reads_tables = true;
    p->is_live = src->is_live;
    return p;
}

void pipeline_need_all_rows(pipeline *p) {
    if (p->node->kind == PLAN_SCAN && p->node->scan->source->is_read_once) p->is_live = false;
}

pipeline *pipeline_build(builder *b, const plan *node, bool is_timed) {
    if (node->kind == PLAN_SCAN) return scan_pipeline(b, node, is_timed);
    if (node->kind == PLAN_VALUES) return values_pipeline(b, node, is_timed);
    pipeline *input = pipeline_build(b, node->input, is_timed);
    if (node->kind == PLAN_AGGREGATE || node->kind == PLAN_SORT) pipeline_need_all_rows(input);
    switch (node->kind) {
    case PLAN_AGGREGATE: return aggregate_pipeline(b, node, input);
    case PLAN_SORT: return sort_pipeline(b, node, input);
    case PLAN_LIMIT: return limit_pipeline(b, node, input);
    case PLAN_FILTER: LIST_PUSH(b, &input->operators, (stream_op){filter_process, node}); break;
    case PLAN_UNNEST: LIST_PUSH(b, &input->operators, (stream_op){unnest_process, node}); break;
    default: LIST_PUSH(b, &input->operators, (stream_op){compute_process, node});
    }
    return input;
}
