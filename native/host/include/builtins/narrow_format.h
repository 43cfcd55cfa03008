// Conversions to and from the floats of 16 bits.
#pragma once
#pragma GCC system_header

namespace __gpu_offload {

enum class Rounding { kNearest, kTowardZero, kDown, kUp };

// An integer that a double cannot hold keeps a sign of its lost bits, so that it is rounded only once.
template <class __T>
double ToDouble(__T value) {
  if constexpr (sizeof(__T) == 8 && !kIsReal<__T> && !__is_enum(__T)) {
    if (fabs(double(value)) >= 0x1p53) return double((value & ~__T(0x7ff)) | __T((value & 0x7ff) != 0) << 11);
  }
  return double(value);
}

// A 16-bit float with a sign, `kFraction` bits of fraction, and an exponent in the rest.
template <int kFraction>
struct Narrow {
  static constexpr int kBias = (1 << (14 - kFraction)) - 1;
  static constexpr unsigned kInfinity = 0x7fff >> kFraction << kFraction;

  static float Widen(unsigned short bits) {
    if (kBias == 127) return BitCast<float>(unsigned(bits) << 16);
    const unsigned magnitude = bits & 0x7fff, moved = magnitude << (23 - kFraction);
    // No step has a subnormal float, which a module may flush to zero.
    const float value = magnitude >= kInfinity        ? BitCast<float>(moved | 0x7f800000)
                        : magnitude >> kFraction == 0 ? int(magnitude) * 0x1p-24f
                                                      : BitCast<float>(moved + ((127 - kBias) << 23));
    return bits & 0x8000 ? -value : value;
  }

  static unsigned short Round(double value, Rounding rounding = Rounding::kNearest) {
    if (value != value) return 0x7fff;
    const auto bits = BitCast<unsigned long long>(value);
    const unsigned sign = bits >> 48 & 0x8000;
    if (value == 0 || isinf(value)) return sign | (value == 0 ? 0 : kInfinity);
    const bool is_outward = rounding == (sign ? Rounding::kDown : Rounding::kUp);
    const int exponent = int(bits >> 52 & 0x7ff) - 1023 + kBias;
    if (exponent > 2 * kBias)
      return sign | (rounding == Rounding::kNearest || is_outward ? kInfinity : kInfinity - 1);
    const int dropped = min(52 - kFraction + max(1 - exponent, 0), 63);
    const unsigned long long digits = (bits & ((1ull << 52) - 1)) | 1ull << 52, unit = 1ull << dropped;
    const unsigned long long nudge = rounding == Rounding::kNearest ? unit / 2 - 1 + (digits >> dropped & 1)
                                     : is_outward                   ? unit - 1
                                                                    : 0;
    // The leading digit, and any carry, add to the exponent.
    return sign | ((max(exponent - 1, 0) << kFraction) + ((digits + nudge) >> dropped));
  }
};

}  // namespace __gpu_offload
