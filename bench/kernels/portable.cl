// saxpy and product are the twins of those in portable.cu.

#define TILE 16

// Multiplies in place, so the result shows how many round trips were made.
kernel void triple(uint n, global uint* values) {
  const uint i = get_global_id(0);
  if (i < n) values[i] *= 3;
}

kernel void saxpy(int n, float a, global const float* x, global float* y) {
  const int i = get_global_id(0);
  if (i < n) y[i] += a * x[i];
}

// The side, n, is a multiple of TILE.
kernel void product(int n, global const float* a, global const float* b, global float* c) {
  local float tileA[TILE][TILE];
  local float tileB[TILE][TILE];
  const int x = get_local_id(0), y = get_local_id(1);
  const int column = get_group_id(0) * TILE + x, row = get_group_id(1) * TILE + y;
  float sum = 0;
  for (int start = 0; start < n; start += TILE) {
    tileA[y][x] = a[row * n + start + x];
    tileB[y][x] = b[(start + y) * n + column];
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int k = 0; k < TILE; k++) sum += tileA[y][k] * tileB[k][x];
    barrier(CLK_LOCAL_MEM_FENCE);
  }
  c[row * n + column] = sum;
}
