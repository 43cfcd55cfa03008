// Passes descriptors of shared memory between the processes of one user.
//
// Each memory has one listening socket with an abstract name. That socket is passed along with the memory, so
// every holder accepts from it, and the kernel drops the name with the last holder, however that one ends.
// python/gpu_offload.py speaks the same protocol: a visitor sends the secret, and gets the key with the two
// descriptors. Whatever returns an int gives 0 or an errno.
#pragma once

#include <string>

namespace offload::sharing {

// Has the descriptor closed when the calling thread's JS thread ends, unless Close comes first.
void Own(int memory);
// Stops serving it.
void Withdraw(int memory);
// Implies Withdraw. It can take long: the last descriptor frees the memory, and a GPU's needs the driver's
// lock.
void Close(int memory);

// Starts to serve an owned descriptor under a new name.
int Serve(int memory, const std::string& name, const std::string& secret, const std::string& key);

// Asks a holder, and then owns and serves the descriptor. EAGAIN means that another attempt may succeed.
int Fetch(const std::string& name, const std::string& secret, int wait_ms, int* memory, std::string* key);

}  // namespace offload::sharing
