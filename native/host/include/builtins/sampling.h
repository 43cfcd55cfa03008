// How a texture unit finds texels and mixes them, to the bit, as measured on an H200.
// lib/testing/mock-sampling.ts has the same rules. Nearly all of it is templates, so a source that uses none
// compiles no slower.
#pragma once

#include "../runtime/state.h"

namespace __gpu_offload {

// Mirrors lib/backends/host/textures.ts. The texels follow it.
struct alignas(256) Texture {
  enum Address : int { kWrap, kClamp, kMirror, kBorder };
  enum Type : int { kU8, kI8, kU16, kI16, kU32, kI32, kF16, kF32 };

  int size[3];
  Address address[3];
  Type type;
  int channels, is_linear, has_normalized_coordinates, has_normalized_values;

  int element_bytes() const { return type <= kI8 ? 1 : type <= kI16 || type == kF16 ? 2 : 4; }
  long row_bytes() const { return long(size[0]) * channels * element_bytes(); }
  char* row(long y, long z) const { return (char*)(this + 1) + (z * size[1] + y) * row_bytes(); }
};

// Hides a thread's index from the reader of the code, which would take these functions' checks for the
// kernel's.
template <class T>
T Coordinate(T value) {
  return value;
}

template <class Value>
Value ValueOfHalf(unsigned bits) {
  const unsigned exponent = bits >> 10 & 31, fraction = bits & 1023;
  const float size = exponent == 0
                         ? fraction * 0x1p-24f
                         : BitCast<float>((exponent == 31 ? 255 : exponent + 112) << 23 | fraction << 13);
  return bits >> 15 ? -size : size;
}

// A place of -1 is in the border.
template <class Value>
Value ElementAt(const Texture& texture, const long (&at)[3], int channel) {
  if (channel >= texture.channels) return 0;
  if ((at[0] | at[1] | at[2]) < 0) return 0;
  const void* row = texture.row(at[1], at[2]);
  const long index = at[0] * texture.channels + channel;
  auto scaled = [&](int value, float most) {
    return !texture.has_normalized_values || Value(0.5) == 0 ? Value(value)
           : value < -most                                   ? Value(-1)
                                                             : Value(value / most);
  };
  switch (texture.type) {
    case Texture::kU8:
      return scaled(((const unsigned char*)row)[index], 255);
    case Texture::kI8:
      return scaled(((const signed char*)row)[index], 127);
    case Texture::kU16:
      return scaled(((const unsigned short*)row)[index], 65535);
    case Texture::kI16:
      return scaled(((const short*)row)[index], 32767);
    case Texture::kF16:
      return ValueOfHalf<Value>(((const unsigned short*)row)[index]);
    case Texture::kF32:
      return ((const float*)row)[index];
    default:
      return ((const int*)row)[index];
  }
}

template <class Index>
Index Addressed(const Texture& texture, int axis, Index index) {
  const Index size = texture.size[axis];
  if (index >= 0 && index < size) return index;
  const Index turn = (index % (2 * size) + 2 * size) % (2 * size);
  switch (texture.address[axis]) {
    case Texture::kWrap:
      return turn % size;
    case Texture::kMirror:
      return turn < size ? turn : 2 * size - 1 - turn;
    case Texture::kClamp:
      return index < 0 ? 0 : size - 1;
    default:
      return -1;
  }
}

template <class Real>
Real Flushed(Real value) {
  return __builtin_fabs(value) < 0x1p-126 ? __builtin_copysign(0, value) : value;
}

// In texels, with the 8 bits of fraction that a filter's weights have.
template <class Fixed>
Fixed PlaceOf(const Texture& texture, int axis, float given) {
  // Every float from here on is even, and so at the start of a wrapped or mirrored texture.
  constexpr double kFar = 0x1p30;
  const int size = texture.size[axis];
  double place = Flushed(Coordinate(given));
  place = place != place ? 0 : place < -kFar ? -kFar : place > kFar ? kFar : place;
  if (texture.has_normalized_coordinates) {
    int longest = size;
    for (int each : texture.size) longest = each > longest ? each : longest;
    const double steps = longest <= 8192 ? 0x1p21 : longest <= 65536 ? 0x1p22 : 0x1p23;
    place = __builtin_floor(place * steps) / steps * size;
  }
  return Fixed(__builtin_floor(256 * place + (texture.is_linear ? 0.5 - 128 : 0)));
}

// A corner's share of 256. An H200 splits the whole along z, then x, then y, and rounds each time.
template <class Fixed>
Fixed WeightOf(const Fixed (&places)[3], int corner) {
  Fixed weight = 256;
  for (int step = 0; step < 3; ++step) {
    const int axis = (step + 2) % 3, half = axis == 1 && !(corner & 1) ? 127 : 128;
    const Fixed upper = (weight * (places[axis] & 255) + half) >> 8;
    weight = corner >> axis & 1 ? upper : weight - upper;
  }
  return weight;
}

// The unit of the last place in a float of `digits` binary digits.
template <class Real>
Real UnitOf(Real value, int digits) {
  return BitCast<double>(BitCast<unsigned long long>(value) & 0x7ffull << 52) / (1 << (digits - 1));
}

// Within each layer, values are cut off 4 bits below the last place of the largest. Ties round away from
// zero.
template <int kCorners>
float MixedFloats(const double (&values)[kCorners], const int (&weights)[kCorners], bool is_half) {
  const int digits = is_half ? 11 : 24;
  double sum = -0.0;
  for (int layer = 0; layer < kCorners; layer += 4) {
    const int end = layer + 4 < kCorners ? layer + 4 : kCorners;
    double largest = 0x1p-126;
    for (int at = layer; at < end; ++at)
      if (weights[at] != 0 && __builtin_fabs(values[at]) > largest) largest = __builtin_fabs(values[at]);
    const double unit = UnitOf(largest, digits + 4);
    for (int at = layer; at < end; ++at) {
      if (!__builtin_isfinite(values[at]))
        sum += values[at];
      else if (weights[at] != 0 && __builtin_isfinite(largest))
        sum += __builtin_trunc(values[at] / unit) * unit * weights[at] / 256;
    }
  }
  if (sum == 0 || !__builtin_isfinite(sum)) return sum;
  const double unit = UnitOf(is_half && __builtin_fabs(sum) < 0x1p-14 ? 0x1p-14 : sum, digits);
  return Flushed(__builtin_copysign(__builtin_floor(__builtin_fabs(sum) / unit + 0.5) * unit, sum));
}

// `sum` is of the integers themselves, times their weights. The result has 16 bits.
template <class Fixed>
float MixedIntegers(Texture::Type type, Fixed sum) {
  if (type == Texture::kU8 || type == Texture::kU16)
    return (((type == Texture::kU8 ? 257 : 1) * sum + 128) >> 8) / 65535.0;
  const Fixed wide = type == Texture::kI16 ? (sum + 128) >> 8 : sum + ((sum + 16 * (sum >> 12) + 64) >> 7);
  return wide < -32767 ? -1 : wide / 32767.0;
}

template <int kAxes>
float Filtered(const Texture& texture, long (&places)[3], int channel) {
  int between = 0;
  for (int axis = 0; axis < kAxes; ++axis) {
    const long last = 256L * (texture.size[axis] - 1);
    if (texture.address[axis] == Texture::kClamp)
      places[axis] = places[axis] < 0 ? 0 : places[axis] > last ? last : places[axis];
    between |= ((places[axis] & 255) != 0) << axis;
  }
  // A corner whose weight has been rounded to nothing still passes on an infinity or a NaN.
  double values[1 << kAxes] = {};
  int weights[1 << kAxes] = {};
  long sum = 0;
  for (int corner = 0; corner < 1 << kAxes; ++corner) {
    if ((corner & ~between) != 0) continue;
    long at[3] = {};
    for (int axis = 0; axis < kAxes; ++axis)
      at[axis] = Addressed(texture, axis, (places[axis] >> 8) + (corner >> axis & 1));
    weights[corner] = WeightOf(places, corner);
    if (texture.has_normalized_values)
      sum += weights[corner] * ElementAt<int>(texture, at, channel);
    else
      values[corner] = Flushed(ElementAt<float>(texture, at, channel));
  }
  return texture.has_normalized_values ? MixedIntegers(texture.type, sum)
                                       : MixedFloats(values, weights, texture.type == Texture::kF16);
}

}  // namespace __gpu_offload
