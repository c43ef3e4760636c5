// What tfjs-node-gpu's binding lacks. It is compiled with two of TensorFlow's functions defined as those below, so its
// own sources stay as published.

#undef TF_LoadSessionFromSavedModel
#undef TF_SessionRun

#include <cstring>
#include <fstream>
#include <iterator>
#include <string>
#include <utility>

#include "tensorflow/c/c_api.h"

// The binding gives TensorFlow no ConfigProto. This reads one from config.pb beside the model.
extern "C" TF_Session* LoadSessionWithConfig(const TF_SessionOptions* options, const TF_Buffer* run_options,
                                             const char* folder, const char* const* tags, int tag_count,
                                             TF_Graph* graph, TF_Buffer* meta_graph, TF_Status* status) {
  std::ifstream file(std::string(folder) + "/config.pb", std::ios::binary);
  const std::string config(std::istreambuf_iterator<char>(file), {});
  TF_SetConfig(const_cast<TF_SessionOptions*>(options), config.data(), config.size(), status);
  if (TF_GetCode(status) != TF_OK) return nullptr;
  return TF_LoadSessionFromSavedModel(options, run_options, folder, tags, tag_count, graph, meta_graph, status);
}

static thread_local void* const* next_destinations = nullptr;

// The binding can fetch only into new memory, whose first touch costs more than the copy. After this call, the next
// run also copies each of its outputs to its address.
extern "C" void CopyNextOutputsTo(void* const* destinations) { next_destinations = destinations; }

extern "C" void RunSessionAndCopy(TF_Session* session, const TF_Buffer* run_options, const TF_Output* inputs,
                                  TF_Tensor* const* input_values, int input_count, const TF_Output* outputs,
                                  TF_Tensor** output_values, int output_count, const TF_Operation* const* targets,
                                  int target_count, TF_Buffer* run_metadata, TF_Status* status) {
  void* const* destinations = std::exchange(next_destinations, nullptr);
  TF_SessionRun(session, run_options, inputs, input_values, input_count, outputs, output_values, output_count, targets,
                target_count, run_metadata, status);
  if (!destinations || TF_GetCode(status) != TF_OK) return;
  for (int i = 0; i < output_count; i++) {
    std::memcpy(destinations[i], TF_TensorData(output_values[i]), TF_TensorByteSize(output_values[i]));
  }
}
