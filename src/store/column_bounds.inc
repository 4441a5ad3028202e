/* The includer defines T and NAME. A NaN fails both comparisons, so it is in neither bound. */
static void NAME(stored_column *column, T lowest, T highest) {
    const vec *v = &column->values;
    const T *values = v->data;
    if (v->has_nulls) {
        FOR_EACH_VALID (v, slot) {
            lowest = values[slot] < lowest ? values[slot] : lowest;
            highest = values[slot] > highest ? values[slot] : highest;
        }
    } else {
        for (size_t i = 0; i < v->count; i++) {
            lowest = values[i] < lowest ? values[i] : lowest;
            highest = values[i] > highest ? values[i] : highest;
        }
    }
    column->has_bounds = lowest <= highest;
    memcpy(&column->lowest, &lowest, sizeof lowest);
    memcpy(&column->highest, &highest, sizeof highest);
}
#undef T
#undef NAME
