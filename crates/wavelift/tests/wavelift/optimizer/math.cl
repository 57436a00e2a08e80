// Triton ships no opencl.bc, which maps OpenCL's built-in functions to these.
#ifndef HAS_OPENCL_LIBRARY
size_t __ockl_get_global_id(uint);
float __ocml_sin_f32(float), __ocml_exp_f32(float), __ocml_pow_f32(float, float), __ocml_atan2_f32(float, float);
float __ocml_sincos_f32(float, private float *);
double __ocml_log_f64(double), __ocml_tan_f64(double);
#define get_global_id __ockl_get_global_id
#define sin __ocml_sin_f32
#define exp __ocml_exp_f32
#define pow __ocml_pow_f32
#define atan2 __ocml_atan2_f32
#define sincos __ocml_sincos_f32
#define log __ocml_log_f64
#define tan __ocml_tan_f64
#endif

static float cosine(float x) {
  float result;
  sincos(x, &result);
  return result;
}

kernel void k(global const float *in, global float *out) {
  size_t id = get_global_id(0);
  float x = in[id];
  float results[7] = {sin(x), cosine(x), exp(1 / x), pow(x, 0.3f), atan2(x, 2.0f), log((double)x), tan((double)x)};
  for (int i = 0; i < 7; i++)
    out[7 * id + i] = results[i];
}
