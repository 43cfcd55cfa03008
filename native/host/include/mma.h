// Warp matrix functions. A fragment's elements lie in the lanes as they do on a GPU of sm_80 or sm_90.
#pragma once
#pragma GCC system_header

#include "cuda_bf16.h"

namespace nvcuda::wmma {

struct row_major;
struct col_major;
struct matrix_a;
struct matrix_b;
struct accumulator;
enum layout_t { mem_row_major, mem_col_major };

namespace precision {
struct tf32;
}

inline float __float_to_tf32(float __x) { return __gpu_offload::RoundToTf32(__x); }

template <class __E>
struct __storage {
  using __type = __E;
};
template <>
struct __storage<precision::tf32> {
  using __type = float;
};

template <class __Use, int __M, int __N, int __K, class __E>
constexpr bool __is_supported() {
  constexpr bool __is_sum = __is_same(__Use, accumulator);
  if (__M == 8 && __N == 8 && __K == 4) return __is_same(__E, double);
  if (__M == 16 && __N == 16 && __K == 8)
    return __is_sum ? __is_same(__E, float) : __is_same(__E, precision::tf32);
  if (__K != 16 || __M * __N != 256 || __M < 8 || __N < 8) return false;
  if (__is_sum) return __is_same(__E, __half) || __is_same(__E, float) || __is_same(__E, int);
  return __is_same(__E, __half) || __is_same(__E, __nv_bfloat16) || __is_same(__E, signed char) ||
         __is_same(__E, unsigned char);
}

template <class __Use, int __M, int __N, int __K, class __E, class __Layout = void>
struct fragment {
  static_assert(__is_supported<__Use, __M, __N, __K, __E>(), "wmma has no fragment of this shape and type");
  static_assert(__is_same(__Use, accumulator) == __is_same(__Layout, void),
                "only matrix_a and matrix_b have a layout");

  using element_type = typename __storage<__E>::__type;
  using storage_element_type = element_type;
  static constexpr bool __is_a = __is_same(__Use, matrix_a), __is_b = __is_same(__Use, matrix_b);
  static constexpr int __run = !__is_a && !__is_b         ? 2
                               : sizeof(element_type) > 4 ? 1
                                                          : 4 / sizeof(element_type);
  using __spread = __gpu_offload::Spread<__is_b ? __K : __M, __is_a ? __K : __N, __run,
                                         __is_b || (!__is_a && __M < __N), __is_b && __N == 16>;
  // Those of half precision repeat themselves up to 16 elements.
  static constexpr int num_elements = __is_same(__E, __half) && (__is_a || __is_b) ? 16 : __spread::kCount;
  static constexpr int num_storage_elements = num_elements;

  __attribute__((__aligned__(8))) element_type x[num_elements];
};

template <class __F>
void fill_fragment(__F& __f, const typename __F::element_type& __value) {
  for (auto& __element : __f.x) __element = __value;
}

template <class __F, class __Access>
void __for_each_place(unsigned __stride, bool __is_by_row, __gpu_offload::Site __site, __Access __access) {
  __syncwarp(~0u, __site);
  for (int __i = 0; __i < __F::num_elements; ++__i) {
    const auto [__row, __column] = __F::__spread::PlaceOf(__gpu_offload::Lane(), __i);
    __access(__i, __is_by_row ? size_t(__row) * __stride + __column : size_t(__column) * __stride + __row);
  }
  __syncwarp(~0u, __site);
}

template <int __M, int __N, int __K, class __E>
void load_matrix_sync(fragment<accumulator, __M, __N, __K, __E>& __f, const __E* __p, unsigned __stride,
                      layout_t __layout, __gpu_offload::Site __site = {}) {
  __for_each_place<fragment<accumulator, __M, __N, __K, __E>>(
      __stride, __layout == mem_row_major, __site, [&](int __i, size_t __at) { __f.x[__i] = __p[__at]; });
}

template <class __Use, int __M, int __N, int __K, class __E, class __Layout>
void load_matrix_sync(fragment<__Use, __M, __N, __K, __E, __Layout>& __f,
                      const typename __storage<__E>::__type* __p, unsigned __stride,
                      __gpu_offload::Site __site = {}) {
  static_assert(!__is_same(__Use, accumulator), "loading an accumulator takes a layout");
  __for_each_place<fragment<__Use, __M, __N, __K, __E, __Layout>>(
      __stride, __is_same(__Layout, row_major), __site,
      [&](int __i, size_t __at) { __f.x[__i] = __p[__at]; });
}

template <int __M, int __N, int __K, class __E>
void store_matrix_sync(__E* __p, const fragment<accumulator, __M, __N, __K, __E>& __f, unsigned __stride,
                       layout_t __layout, __gpu_offload::Site __site = {}) {
  __for_each_place<fragment<accumulator, __M, __N, __K, __E>>(
      __stride, __layout == mem_row_major, __site, [&](int __i, size_t __at) { __p[__at] = __f.x[__i]; });
}

template <int __M, int __N, int __K, class __D, class __E, class __LayoutA, class __LayoutB, class __C>
void mma_sync(fragment<accumulator, __M, __N, __K, __D>& __d,
              const fragment<matrix_a, __M, __N, __K, __E, __LayoutA>& __a,
              const fragment<matrix_b, __M, __N, __K, __E, __LayoutB>& __b,
              const fragment<accumulator, __M, __N, __K, __C>& __c, bool __saturates = false,
              __gpu_offload::Site __site = {}) {
  constexpr bool __is_whole = __is_same(__E, signed char) || __is_same(__E, unsigned char);
  static_assert(__is_whole == __is_same(__C, int) && __is_whole == __is_same(__D, int) &&
                    (__is_same(__E, __half) || (!__is_same(__C, __half) && !__is_same(__D, __half))),
                "wmma cannot add products of this type to such an accumulator");
  __gpu_offload::MultiplyInWarp<typename fragment<matrix_a, __M, __N, __K, __E, __LayoutA>::__spread,
                                typename fragment<matrix_b, __M, __N, __K, __E, __LayoutB>::__spread,
                                typename fragment<accumulator, __M, __N, __K, __D>::__spread>(
      __d.x, __a.x, __b.x, __c.x, __saturates, __site);
}

}  // namespace nvcuda::wmma
