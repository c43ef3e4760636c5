// Compiles HLO for a card that is only described, with the XLA of TensorFlow's CUDA wheel. It needs no driver.
// The argument is a file of HLO. XLA_FLAGS names the description, and the folder for the dumps.

#include <unistd.h>

#include <fstream>
#include <iostream>
#include <iterator>

#include "xla/debug_options_flags.h"
#include "xla/hlo/parser/hlo_parser.h"
#include "xla/service/compiler.h"
#include "xla/service/executable.h"
#include "xla/stream_executor/cuda/cuda_platform_id.h"

template <class Value>
Value OrExit(absl::StatusOr<Value> outcome) {
  if (outcome.ok()) return *std::move(outcome);
  std::cerr << "error: " << outcome.status().message() << std::endl;
  _exit(1);
}

int main(int, char** arguments) {
  std::ifstream file(arguments[1]);
  const std::string hlo(std::istreambuf_iterator<char>(file), {});
  xla::HloModuleConfig config;
  config.set_debug_options(xla::GetDebugOptionsFromFlags());
  const auto compiler = OrExit(xla::Compiler::GetForPlatform(stream_executor::cuda::kCudaPlatformId));
  const xla::Compiler::CompileOptions options;
  auto optimised =
      OrExit(compiler->RunHloPasses(OrExit(xla::ParseAndReturnUnverifiedModule(hlo, config)), nullptr, options));
  const auto executable = OrExit(compiler->RunBackend(std::move(optimised), nullptr, options));
  // Destructors would look for the device.
  _exit(0);
}
