#pragma once

namespace offload::opencl {

// Makes the bound calls that create or release something keep their thread's Holdings.
void TrackResources();

// From now on, a JS thread that ends first waits for its commands to start.
void AwaitStartsAtExit();

}  // namespace offload::opencl
