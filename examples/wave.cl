// out[i] = sin(i / 2), in OpenCL C.
kernel void wave(global float *out) {
    size_t i = get_global_id(0);
    out[i] = sin(0.5f * i);
}
