#define DEVICE __attribute__((device))

extern "C" {
DEVICE unsigned long __ockl_get_local_id(unsigned), __ockl_get_group_id(unsigned), __ockl_get_local_size(unsigned);
DEVICE float __ocml_sin_f32(float), __ocml_cos_f32(float), __ocml_exp_f32(float);
DEVICE float __ocml_pow_f32(float, float), __ocml_atan2_f32(float, float);
DEVICE double __ocml_log_f64(double), __ocml_tan_f64(double);
}

template <class T, int N> struct Array {
  T items[N];
  DEVICE const T *begin() const { return items; }
};

static DEVICE Array<float, 7> evaluate(float x) {
  return {__ocml_sin_f32(x),      __ocml_cos_f32(x),        __ocml_exp_f32(1 / x),   __ocml_pow_f32(x, 0.3f),
          __ocml_atan2_f32(x, 2), float(__ocml_log_f64(x)), float(__ocml_tan_f64(x))};
}

extern "C" __attribute__((global)) void k(const float *in, float *out) {
  auto id = __ockl_get_group_id(0) * __ockl_get_local_size(0) + __ockl_get_local_id(0);
  auto put = [&](int i, float value) { out[7 * id + i] = value; };
  auto results = evaluate(in[id]);
  for (int i = 0; i < 7; i++)
    put(i, results.begin()[i]);
}
