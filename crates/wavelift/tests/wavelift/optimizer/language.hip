// What front ends leave in memory and in calls. The host runs the same source for the expected results.
#ifdef __HIP__
#define DEVICE __attribute__((device))
#else
#define DEVICE
#endif
using u32 = unsigned;

struct Bits { u32 low : 3, middle : 11; int high : 7; bool flag; };
union Pun { float real; u32 whole; unsigned char bytes[4]; };
struct Padded { char tag; long long wide; short tail; };
struct Large { u32 items[40]; };
struct View { const u32 *data; int stride; DEVICE u32 operator[](int i) const { return data[i * stride]; } };
struct Shape { DEVICE virtual u32 area() const { return 0; } };
struct Square : Shape { u32 side; DEVICE Square(u32 side) : side(side) {} DEVICE u32 area() const override { return side * side; } };

static DEVICE Padded make(u32 x) { return {char(x), (long long)x << 20, short(x >> 3)}; }
static DEVICE u32 spoil(Large copy, u32 at) { copy.items[at % 40] = 0; return copy.items[3] + copy.items[39]; }
static DEVICE u32 fibonacci(u32 n) { return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); }
static DEVICE u32 twice(u32 x) { return 2 * x; }
static DEVICE u32 apply(u32 (*function)(u32), u32 x) { return function(x) + 1; }
__attribute__((noinline)) static DEVICE void bump(u32 *counter) { ++*counter; }
template <class T> static DEVICE void swap(T &a, T &b) { T held = a; a = b; b = held; }
template <class T> static DEVICE const T &larger(const T &a, const T &b) { return a < b ? b : a; }

static DEVICE u32 search(View view, u32 wanted) {
  for (int i = 0; i < 6; i++) {
    if (view[i] % 3 == 0) continue;
    if (view[i] % 7 == wanted) return i;
  }
  return 99;
}

static DEVICE void lane(const u32 *in, u32 *out, u32 id) {
  u32 x = in[id], y = in[id + 1];
  Bits bits = {x & 7, x >> 5 & 2047, int(y % 64) - 32, x > y};
  bits.middle += bits.low;
  *out++ = bits.middle + bits.high * bits.flag;

  Pun pun;
  pun.real = float(x & 0xffff) / 8;
  pun.bytes[1] ^= y;
  *out++ = pun.whole;

  Padded first = make(x), second = make(y);
  if (x & 1 && y & 2 || x % 5 == 0) swap(first, second);
  *out++ = first.tag + u32(first.wide >> 18) - second.tail;

  Large large = {};
  for (int i = 0; i < 40; i += 3) large.items[i] = x + i;
  *out++ = spoil(large, y) + large.items[y % 40];

  u32 tile[3][3], sum = 0;
  for (int i = 0; i < 3; i++)
    for (int j = 2; j >= 0; j--) tile[i][j] = in[id + i] * (j + 1);
  for (u32 step = 16; step; step >>= 1) {
    if (sum > y) break;
    sum += tile[step % 3][step % 2] >> 3;
  }
  *out++ = sum;

  u32 count = 0;
  while (count < x % 9 && in[count] != y) bump(&count);
  do count += 3; while (count % 5);
  switch (y % 6) {
  case 0: count += 7;
  case 1: count *= 3; break;
  case 4: count = larger(count, x >> 26);
  }
  *out++ = count;

  Square square(x & 255);
  const Shape &shape = square;
  *out++ = fibonacci(x % 7) + apply(twice, y) + shape.area();
  *out++ = search({in + id % 8, 2}, x % 7);
}

#ifdef __HIP__
extern "C" __attribute__((global)) void k(const u32 *in, u32 *out) {
  u32 id = __builtin_amdgcn_workitem_id_x();
  lane(in, out + 8 * id, id);
}
#else
#include <stdio.h>
int main() {
  u32 in[66], out[8 * 64];
  fread(in, sizeof in, 1, stdin);
  for (u32 id = 0; id < 64; id++) lane(in, out + 8 * id, id);
  fwrite(out, sizeof out, 1, stdout);
}
#endif
