// Kernels on textures and surfaces: as CUDA C++ for real devices, and as JavaScript for the mock.

import { spinFor } from '../process/programs/spin.js';

export const TEXTURE_SOURCE = `
extern "C" __global__ void sample1(cudaTextureObject_t texture, const float* at, float* out) {
  out[threadIdx.x] = tex1D<float>(texture, at[threadIdx.x]);
}
extern "C" __global__ void sample2(cudaTextureObject_t texture, const float2* at, float* out) {
  out[threadIdx.x] = tex2D<float>(texture, at[threadIdx.x].x, at[threadIdx.x].y);
}
extern "C" __global__ void sample3(cudaTextureObject_t texture, const float3* at, float* out) {
  out[threadIdx.x] = tex3D<float>(texture, at[threadIdx.x].x, at[threadIdx.x].y, at[threadIdx.x].z);
}
extern "C" __global__ void colours(cudaTextureObject_t texture, const float2* at, float4* out) {
  out[threadIdx.x] = tex2D<float4>(texture, at[threadIdx.x].x, at[threadIdx.x].y);
}
extern "C" __global__ void integers(cudaTextureObject_t texture, const float2* at, int2* out) {
  out[threadIdx.x] = tex2D<int2>(texture, at[threadIdx.x].x, at[threadIdx.x].y);
}
extern "C" __global__ void fetch(cudaTextureObject_t texture, const int* at, float* out) {
  out[threadIdx.x] = tex1Dfetch<float>(texture, at[threadIdx.x]);
}
extern "C" __global__ void step(cudaTextureObject_t from, cudaSurfaceObject_t to, int milliseconds) {
  ${spinFor('milliseconds')}
  float value = tex2D<float>(from, threadIdx.x, threadIdx.y) + 1;
  surf2Dwrite(value, to, 4 * threadIdx.x, threadIdx.y);
}
extern "C" __global__ void twice1(cudaSurfaceObject_t surface) {
  int value = 2 * surf1Dread<int>(surface, 4 * threadIdx.x);
  surf1Dwrite(value, surface, 4 * threadIdx.x);
}
extern "C" __global__ void twice3(cudaSurfaceObject_t surface) {
  int value = 2 * surf3Dread<int>(surface, 4 * threadIdx.x, threadIdx.y, threadIdx.z);
  surf3Dwrite(value, surface, 4 * threadIdx.x, threadIdx.y, threadIdx.z);
}
extern "C" __global__ void either(cudaTextureObject_t texture, float* out) {
  *out = tex1Dfetch<float>(texture, 0) + tex1D<float>(texture, 0);
}
extern "C" __global__ void unused(const cudaTextureObject_t texture, unsigned long long number, float* out) {}
`;

export function defineTextureKernels(mock) {
  const sampling = (name, axes, type) =>
    mock.define(name, ['texture', 'const f32*', type], ({ block }, texture, at, out) => {
      for (let i = 0; i < block[0]; i++)
        out.set(texture.sample(...at.subarray(axes * i, axes * (i + 1))), i * texture.channels);
    });
  for (const axes of [1, 2, 3]) sampling(`sample${axes}`, axes, 'f32*');
  sampling('colours', 2, 'f32*');
  sampling('integers', 2, 'i32*');
  mock.define('fetch', ['texture', 'const i32*', 'f32*'], ({ block }, texture, at, out) => {
    for (let i = 0; i < block[0]; i++) out[i] = texture.fetch(at[i])[0];
  });
  mock.define('step', ['texture', 'surface', 'i32'], async (_, from, to, milliseconds) => {
    if (milliseconds > 0) await new Promise((resolve) => setTimeout(resolve, milliseconds));
    to.elements.set(from.elements.map((value) => value + 1));
  });
  for (const name of ['twice1', 'twice3'])
    mock.define(name, ['surface'], (_, { elements }) => elements.set(elements.map((value) => 2 * value)));
  mock.define('unused', ['texture', 'u64', 'f32*'], () => {});
}
