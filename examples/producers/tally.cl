// Reads the hidden arguments, tests a pointer to LDS for null, and uses the device libraries.
static int first(const int *values, int otherwise) { return values ? *values : otherwise; }

kernel void tally(global int *out) {
    local int tile[4];
    size_t id = get_global_id(0);
    tile[get_local_id(0)] = id + get_num_groups(0);
    barrier(CLK_LOCAL_MEM_FENCE);
    out[id] = 100 * first(tile + 3, -1) + (int)pow(id + 1.0f, 2.001f);
    atomic_inc(out + 8);
}
