#include <gpu-offload/host-calls.h>

#include <cuda_bf16.h>
#include <cuda_fp16.h>

using gpu_offload::call;

extern "C" __global__ void halves(float x) {
  __half half = call<__half>("same", __float2half(x)).value;
  __nv_bfloat16 brain = call<__nv_bfloat16>("same", __float2bfloat16(x)).value;
  call("report", half, brain);
}
