// Lets the XLA of TensorFlow 2.22 compile for Blackwell. It writes no later PTX than the CUDA that TensorFlow was built
// with knows, which is 12.5, whatever ptxas is installed. LLVM then aborts: B200 needs PTX 8.6, and B300 8.8.
// TensorFlow calls this function through the dynamic linker, which finds the binding's definition first.

#include <dlfcn.h>

#include <tuple>

namespace stream_executor {
struct SemanticVersion {
  unsigned major, minor, patch;
};
}  // namespace stream_executor

namespace xla::gpu::nvptx {

using stream_executor::SemanticVersion;

SemanticVersion DetermineHighestSupportedPtxVersionFromCudaVersion(SemanticVersion cuda, int capability_major) {
  static const auto original = reinterpret_cast<SemanticVersion (*)(SemanticVersion, int)>(dlsym(
      RTLD_NEXT,
      "_ZN3xla3gpu5nvptx50DetermineHighestSupportedPtxVersionFromCudaVersionEN15stream_executor15SemanticVersionEi"));
  constexpr int kBlackwell = 10;
  // That of the ptxas which "tandem setup" installs.
  constexpr SemanticVersion kInstalled = {12, 9, 0};
  const bool is_older = std::tie(cuda.major, cuda.minor) < std::tie(kInstalled.major, kInstalled.minor);
  return original(capability_major >= kBlackwell && is_older ? kInstalled : cuda, capability_major);
}

}  // namespace xla::gpu::nvptx
