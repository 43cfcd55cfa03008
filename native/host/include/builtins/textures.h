// Texture and surface objects.
#pragma once

#include "sampling.h"

typedef unsigned long long cudaTextureObject_t;
typedef unsigned long long cudaSurfaceObject_t;
enum cudaSurfaceBoundaryMode { cudaBoundaryModeZero, cudaBoundaryModeClamp, cudaBoundaryModeTrap };

namespace __gpu_offload {

// `kUse` is an index into TEXTURE_USES of lib/base/texture.ts, which learns from these calls what a kernel
// does.
template <int kUse>
inline const Texture* TextureWith(unsigned long long handle) {
  return (const Texture*)handle;
}

// A fetch gives four 32-bit values, of which T takes the first few.
template <class T, class = void>
struct Texel {
  using Element = T;
};
template <class T>
struct Texel<T, decltype(void(T::x))> {
  using Element = decltype(T::x);
};
template <class T>
constexpr bool kIsFloatTexel = typename Texel<T>::Element(0.5) != 0;

template <class T, class Read>
T TexelOf(Read read) {
  using Element = typename Texel<T>::Element;
  Element elements[sizeof(T) / sizeof(Element)];
  for (unsigned channel = 0; channel < sizeof(T) / sizeof(Element); ++channel)
    elements[channel] = read(channel);
  return BitCast<T>(elements);
}

template <class T, int kAxes>
T Sample(cudaTextureObject_t handle, const float (&coordinates)[kAxes]) {
  const Texture& texture = *TextureWith<2 * kAxes + kIsFloatTexel<T>>(handle);
  long places[3] = {}, at[3] = {};
  for (int axis = 0; axis < kAxes; ++axis) {
    places[axis] = PlaceOf<long>(texture, axis, coordinates[axis]);
    at[axis] = Addressed(texture, axis, places[axis] >> 8);
  }
  return TexelOf<T>([&](int channel) {
    if constexpr (!kIsFloatTexel<T>) {
      return ElementAt<int>(texture, at, channel);
    } else {
      return texture.is_linear ? Filtered<kAxes>(texture, places, channel)
                               : ElementAt<float>(texture, at, channel);
    }
  });
}

// Null if the access is to be dropped. `x` is in bytes.
template <class T, int kAxes>
T* SurfaceAt(cudaSurfaceObject_t handle, long x, long y, long z, cudaSurfaceBoundaryMode mode, Site site) {
  const Texture& texture = *TextureWith<7 + kAxes>(handle);
  if (Coordinate(x) % long(sizeof(T)) != 0)
    Fail(FaultKind::kBadSurfaceAccess, site.file, site.line,
         "at an x that is not a multiple of the value's size in bytes");
  const long ends[] = {texture.row_bytes() / long(sizeof(T)), texture.size[1], texture.size[2]};
  long at[] = {Coordinate(x) / long(sizeof(T)), Coordinate(y), Coordinate(z)};
  for (int axis = 0; axis < kAxes; ++axis) {
    if (at[axis] >= 0 && at[axis] < ends[axis]) continue;
    if (mode == cudaBoundaryModeTrap)
      Fail(FaultKind::kBadSurfaceAccess, site.file, site.line, "outside its bounds");
    if (mode == cudaBoundaryModeZero || ends[axis] == 0) return nullptr;
    at[axis] = at[axis] < 0 ? 0 : ends[axis] - 1;
  }
  return (T*)texture.row(at[1], at[2]) + at[0];
}

}  // namespace __gpu_offload

template <class T>
T tex1Dfetch(cudaTextureObject_t handle, int x) {
  using namespace __gpu_offload;
  const Texture& texture = *TextureWith<kIsFloatTexel<T>>(handle);
  const long at[] = {Coordinate(x) < texture.size[0] ? Coordinate(x) : -1, 0, 0};
  return TexelOf<T>([&](int channel) {
    return ElementAt<decltype(typename Texel<T>::Element() + 0)>(texture, at, channel);
  });
}

template <class T>
T tex1D(cudaTextureObject_t handle, float x) {
  return __gpu_offload::Sample<T, 1>(handle, {x});
}
template <class T>
T tex2D(cudaTextureObject_t handle, float x, float y) {
  return __gpu_offload::Sample<T, 2>(handle, {x, y});
}
template <class T>
T tex3D(cudaTextureObject_t handle, float x, float y, float z) {
  return __gpu_offload::Sample<T, 3>(handle, {x, y, z});
}

// There are no mipmaps, so every level is the first.
template <class T>
T tex1DLod(cudaTextureObject_t handle, float x, float) {
  return tex1D<T>(handle, x);
}
template <class T>
T tex2DLod(cudaTextureObject_t handle, float x, float y, float) {
  return tex2D<T>(handle, x, y);
}
template <class T>
T tex3DLod(cudaTextureObject_t handle, float x, float y, float z, float) {
  return tex3D<T>(handle, x, y, z);
}

// One channel of the four texels that a linear filter would mix, anticlockwise from the one at (0, 1).
template <class T>
T tex2Dgather(cudaTextureObject_t handle, float x, float y, int channel = 0) {
  using namespace __gpu_offload;
  const Texture& texture = *TextureWith<4 + kIsFloatTexel<T>>(handle);
  Texture filtered = texture;
  filtered.is_linear = true;
  const long left = PlaceOf<long>(filtered, 0, x) >> 8, top = PlaceOf<long>(filtered, 1, y) >> 8;
  return TexelOf<T>([&](int corner) {
    const long at[] = {Addressed(texture, 0, left + (corner == 1 || corner == 2)),
                       Addressed(texture, 1, top + (corner < 2)), 0};
    return ElementAt<decltype(typename Texel<T>::Element() + 0)>(texture, at, channel);
  });
}

// Each function has a second form, which gives its result through a pointer.
#define __GPU_OFFLOAD_THROUGH_POINTER(name)                       \
  template <class T, class... Rest>                               \
  void name(T* result, unsigned long long handle, Rest... rest) { \
    *result = name<T>(handle, rest...);                           \
  }

#define __GPU_OFFLOAD_SURFACE(axes, y, z, ...)                                                              \
  template <class T>                                                                                        \
  T surf##axes##Dread(cudaSurfaceObject_t handle, __VA_ARGS__,                                              \
                      cudaSurfaceBoundaryMode mode = cudaBoundaryModeTrap, __gpu_offload::Site site = {}) { \
    T value{};                                                                                              \
    if (const T* at = __gpu_offload::SurfaceAt<T, axes>(handle, x, y, z, mode, site))                       \
      __builtin_memcpy(&value, at, sizeof value);                                                           \
    return value;                                                                                           \
  }                                                                                                         \
  template <class T>                                                                                        \
  void surf##axes##Dwrite(T value, cudaSurfaceObject_t handle, __VA_ARGS__,                                 \
                          cudaSurfaceBoundaryMode mode = cudaBoundaryModeTrap,                              \
                          __gpu_offload::Site site = {}) {                                                  \
    if (T* at = __gpu_offload::SurfaceAt<T, axes>(handle, x, y, z, mode, site))                             \
      __builtin_memcpy(at, &value, sizeof value);                                                           \
  }                                                                                                         \
  __GPU_OFFLOAD_THROUGH_POINTER(surf##axes##Dread)

__GPU_OFFLOAD_SURFACE(1, 0, 0, int x)
__GPU_OFFLOAD_SURFACE(2, y, 0, int x, int y)
__GPU_OFFLOAD_SURFACE(3, y, z, int x, int y, int z)
__GPU_OFFLOAD_THROUGH_POINTER(tex1Dfetch)
__GPU_OFFLOAD_THROUGH_POINTER(tex1D)
__GPU_OFFLOAD_THROUGH_POINTER(tex2D)
__GPU_OFFLOAD_THROUGH_POINTER(tex3D)
__GPU_OFFLOAD_THROUGH_POINTER(tex2Dgather)
