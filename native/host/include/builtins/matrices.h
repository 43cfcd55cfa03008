// The tensor cores: matrices that are spread over a warp, and their products.
#pragma once

#include "rounding.h"
#include "sync.h"

namespace __gpu_offload {

struct Place {
  int row, column;
};

// Each four lanes share a line of the matrix, `kRun` elements at a time, and a lane's later elements are
// those of further tiles of 8 lines. A line is a row unless `kIsTransposed`.
template <int kRows, int kColumns, int kRun, bool kIsTransposed, bool kEndsLineFirst = false>
struct Spread {
  static constexpr int kHeight = kRows, kWidth = kColumns, kCount = kRows * kColumns / kWarpSize;

  static constexpr Place PlaceOf(int lane, int index) {
    constexpr int kTiles = (kIsTransposed ? kColumns : kRows) / 8;
    const int run = index % kCount / kRun;
    int tile = run, part = 0;
    if (kCount / kRun > kTiles) {
      const bool is_line_first = kEndsLineFirst || kTiles == 1;
      tile = is_line_first ? run / 2 : run % 2 + run / 4 * 2;
      part = (is_line_first ? run : run / 2) % 2;
    }
    const int line = lane / 4 + 8 * tile, along = (4 * part + lane % 4) * kRun + index % kRun;
    return kIsTransposed ? Place{along, line} : Place{line, along};
  }
};

// To the nearest, and away from zero between two.
inline float RoundToTf32(float value) {
  return value != value ? value : BitCast<float>((BitCast<unsigned>(value) + 0x1000) & ~0x1fffu);
}

// A float operand is taken as TF32, by dropping its last bits.
template <class T>
double AsFactor(T value) {
  if constexpr (__is_same(T, float))
    return BitCast<float>(BitCast<unsigned>(value) & ~0x1fffu);
  else if constexpr (__is_class(T))
    return float(value);
  else
    return value;
}

template <class Layout, class T>
void GatherMatrix(double (&whole)[Layout::kHeight][Layout::kWidth], const T* own, Site site) {
  constexpr int kAtOnce = Layout::kCount * sizeof(T) < 8 ? Layout::kCount : 8 / sizeof(T);
  for (int first = 0; first < Layout::kCount; first += kAtOnce) {
    struct Part {
      T elements[kAtOnce];
    } part;
    for (int i = 0; i < kAtOnce; ++i) part.elements[i] = own[first + i];
    const Exchange exchange = ExchangeInWarp(~0u, ToWord(part), site);
    if (exchange.partners != ~0u)
      Fail(FaultKind::kAssertion, site.file, site.line, "all 32 lanes multiply matrices together");
    for (int lane = 0; lane < 32; ++lane) {
      part = ReadLane(exchange, lane, part);
      for (int i = 0; i < kAtOnce; ++i) {
        const Place place = Layout::PlaceOf(lane, first + i);
        whole[place.row][place.column] = AsFactor(part.elements[i]);
      }
    }
  }
}

// d = a * b + c. Each sum is rounded once, at its end.
template <class LayoutA, class LayoutB, class LayoutC, class D, class A, class B, class C>
[[gnu::noinline]] void MultiplyInWarp(D* d, const A* a, const B* b, const C* c, bool saturates,
                                      Site site = {}) {
  double left[LayoutA::kHeight][LayoutA::kWidth], right[LayoutB::kHeight][LayoutB::kWidth];
  GatherMatrix<LayoutA>(left, a, site);
  GatherMatrix<LayoutB>(right, b, site);
  for (int i = 0; i < LayoutC::kCount; ++i) {
    const Place place = LayoutC::PlaceOf(Lane(), i);
    double sum;
    if constexpr (__is_class(C))
      sum = float(c[i]);
    else
      sum = c[i];
    for (int k = 0; k < LayoutA::kWidth; ++k) sum += left[place.row][k] * right[k][place.column];
    if constexpr (__is_same(D, int)) {
      d[i] = saturates ? Saturate<int>(sum) : int(Saturate<long long>(sum));
    } else {
      const double most = sizeof(D) == 2 ? 65504 : sizeof(D) == 4 ? __FLT_MAX__ : __DBL_MAX__;
      d[i] = D(!saturates ? sum : sum != sum ? 0 : fmax(-most, fmin(sum, most)));
    }
  }
}

}  // namespace __gpu_offload
