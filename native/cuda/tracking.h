#pragma once

namespace offload::cuda {

// Makes the bound calls that create or destroy something keep their thread's Holdings. No other call changes.
void TrackResources();

}  // namespace offload::cuda
