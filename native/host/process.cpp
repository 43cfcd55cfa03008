#include "host/process.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>

#include "sharing/children.h"

namespace offload::host {

namespace {

constexpr size_t kMostOutputBytes = 1 << 20;

std::vector<char*> Pointers(std::vector<std::string>& strings) {
  std::vector<char*> pointers;
  for (std::string& text : strings) pointers.push_back(text.data());
  pointers.push_back(nullptr);
  return pointers;
}

std::string ReadToEnd(int file) {
  std::string text;
  char chunk[16384];
  for (ssize_t count; (count = read(file, chunk, sizeof chunk)) != 0;) {
    if (count < 0 && errno != EINTR) break;
    if (count > 0 && text.size() < kMostOutputBytes) text.append(chunk, count);
  }
  return text;
}

}  // namespace

Outcome RunProgram(std::vector<std::string> arguments, std::vector<std::string> environment) {
  Outcome outcome;
  int ends[2];
  if (pipe2(ends, O_CLOEXEC) != 0) {
    outcome.error = errno;
    return outcome;
  }
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, ends[1], STDERR_FILENO);
  pid_t child;
  std::unique_lock starting(sharing::child_start);
  outcome.error = posix_spawnp(&child, arguments.at(0).c_str(), &actions, nullptr, Pointers(arguments).data(),
                               Pointers(environment).data());
  starting.unlock();
  posix_spawn_file_actions_destroy(&actions);
  close(ends[1]);
  if (outcome.error == 0) {
    outcome.output = ReadToEnd(ends[0]);
    int status = 0;
    while (waitpid(child, &status, 0) < 0 && errno == EINTR) continue;
    outcome.status = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
  }
  close(ends[0]);
  return outcome;
}

}  // namespace offload::host
