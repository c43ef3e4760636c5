// What tfjs-node-gpu's binding lacks. It is compiled with one of TensorFlow's functions defined as the one below, so
// its own sources stay as published.

#undef TF_LoadSessionFromSavedModel

#include <fstream>
#include <iterator>
#include <string>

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
