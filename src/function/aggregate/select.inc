/* Selection. The includer defines T, FN(name) and FN(is_less)(const T *, const T *), and next_random. */

/* Moves the values below `pivot` (or up to it) to the front and returns how many they are. It has no branch on the
 * values, which would miss half of the time. */
ALWAYS_INLINE size_t FN(partition)(T *values, size_t count, T pivot, bool takes_equal) {
    size_t front = 0;
    for (size_t i = 0; i < count; i++) {
        T value = values[i];
        values[i] = values[front];
        values[front] = value;
        front += takes_equal ? !FN(is_less)(&pivot, &value) : FN(is_less)(&value, &pivot);
    }
    return front;
}

/* The middle one of three values taken at random. */
static T FN(choose_pivot)(const T *values, size_t count, uint64_t *random) {
    const T *a = &values[next_random(random, count)], *b = &values[next_random(random, count)],
            *c = &values[next_random(random, count)];
    if (FN(is_less)(a, b) != FN(is_less)(a, c)) return *a;
    return FN(is_less)(a, b) == FN(is_less)(b, c) ? *b : *c;
}

/* Puts at each wanted position the value that sorting would put there. Recurses only into the smaller side. */
static void FN(select)(T *values, select_task task, uint64_t *random) {
    while (task.wanted_count && task.end - task.start > 1) {
        T *part = values + task.start, pivot = FN(choose_pivot)(part, task.end - task.start, random);
        size_t count = task.end - task.start, below = FN(partition)(part, count, pivot, false);
        /* Values equal to the pivot are set apart only once it is the lowest, which ensures progress. */
        size_t up_to = below ? below : FN(partition)(part, count, pivot, true);
        select_task left = split_task(&task, task.start + below);
        split_task(&task, left.start + up_to);
        bool is_left_smaller = below < count - up_to;
        FN(select)(values, is_left_smaller ? left : task, random);
        if (!is_left_smaller) task = left;
    }
}

#undef T
#undef FN
