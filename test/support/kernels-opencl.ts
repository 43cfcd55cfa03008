// The conformance suite's kernels in OpenCL C, which has no bool parameters and no module variables.

export const OPENCL_SOURCE = `
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#define INDEX get_global_id(0)

typedef struct { float scale; int shift; } Affine;

kernel void saxpy(int n, float a, global const float* x, global float* y) {
  if (INDEX < n) y[INDEX] += a * x[INDEX];
}
kernel void add(int n, int amount, global int* values) {
  if (INDEX < n) values[INDEX] += amount;
}
kernel void sum(int n, global const int* a, global const int* b, global int* c) {
  if (INDEX < n) c[INDEX] = a[INDEX] + b[INDEX];
}
kernel void delay(int milliseconds) {
  ulong state = 1;
  for (int step = 0; step < milliseconds * 400000; step++) state = state * 6364136223846793005UL + (state >> 33);
  if (state == 0) printf("NVIDIA's compiler drops a loop whose result is unused.");
}
kernel void scalars(char a, uchar b, short c, ushort d, int e, uint f, long g, ulong h, float i, double j,
    uchar k, global long* whole, global double* real) {
  whole[0] = a; whole[1] = b; whole[2] = c; whole[3] = d; whole[4] = e; whole[5] = f; whole[6] = g;
  whole[7] = h; whole[8] = k; real[0] = i; real[1] = j;
}
kernel void affine(Affine map, int n, global float* values) {
  if (INDEX < n) values[INDEX] = values[INDEX] * map.scale + map.shift;
}
kernel void swizzle(global float4* vectors) {
  vectors[INDEX] = vectors[INDEX].wzyx;
}
kernel void peek(global const void* anything, global int* first) {
  *first = anything ? *(global const uchar*)anything : -1;
}
kernel void shape(global uint* out) {
  for (int axis = 0; axis < 3; axis++) { out[axis] = get_num_groups(axis); out[3 + axis] = get_local_size(axis); }
}
kernel void reverse(int n, global int* values, local int* tile) {
  for (int i = get_local_id(0); i < n; i += get_local_size(0)) tile[i] = values[i];
  barrier(CLK_LOCAL_MEM_FENCE);
  for (int i = get_local_id(0); i < n; i += get_local_size(0)) values[i] = tile[n - 1 - i];
}
kernel void nothing() {}
`;
