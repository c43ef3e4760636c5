// Tandem's CPU kernels, as one TensorFlow operation whose attributes say which kernel it runs, and on what shapes.
// `tandem setup` compiles this file once for each instruction set.

#include <chrono>
#include <memory>
#include <system_error>
#include <thread>

#include "exported.h"
#include "kernels.h"
#include "tensorflow_api.h"

namespace {

using Tensor = std::unique_ptr<TF_Tensor, decltype(&TF_DeleteTensor)>;

struct Node {
  /** The kernel, its timer, whether its products may be in bfloat16, each output's rank and shape, and then the
   * kernel's own numbers. */
  std::vector<Index> numbers;
  std::vector<float> constants;
  /** Inputs whose memory the last output may take, if they are of its type and nothing else reads them. */
  std::vector<std::int32_t> spent;
};

template <class Element, class Getter>
std::vector<Element> listAttribute(TF_OpKernelConstruction* construction, const char* name, Getter get) {
  const Status status(TF_NewStatus(), TF_DeleteStatus);
  std::int32_t length = 0, unused = 0;
  TF_OpKernelConstruction_GetAttrSize(construction, name, &length, &unused, status.get());
  std::vector<Element> list(std::max(length, 0));
  get(construction, name, list.data(), list.size(), status.get());
  return list;
}

void* createNode(TF_OpKernelConstruction* construction) {
  return new Node{listAttribute<Index>(construction, "numbers", TF_OpKernelConstruction_GetAttrInt64List),
                  listAttribute<float>(construction, "constants", TF_OpKernelConstruction_GetAttrFloatList),
                  listAttribute<std::int32_t>(construction, "spent", TF_OpKernelConstruction_GetAttrInt32List)};
}

void deleteNode(void* node) { delete static_cast<Node*>(node); }

/** Sessions may run in several threads, and there is one pool. */
std::mutex oneAtATime;
double* timers = nullptr;
Index timerCount = 0;

void compute(void* created, TF_OpKernelContext* context) {
  const Node& node = *static_cast<Node*>(created);
  const Status status(TF_NewStatus(), TF_DeleteStatus);
  Call call{{}, {}, node.numbers.data(), node.constants.data()};
  const Index kernel = call.next(), timer = call.next(), pairsFactors = call.next();
  std::vector<Tensor> held;
  const auto hold = [&](TF_Tensor* tensor) {
    held.emplace_back(tensor, TF_DeleteTensor);
    return Elements(TF_TensorData(tensor), TF_TensorType(tensor) == TF_BFLOAT16);
  };

  // Outputs come first: an input that is held here counts as still being read.
  for (int output = 0, count = TF_NumOutputs(context); output < count; output++) {
    const int rank = call.next(), spent = output == count - 1 ? node.spent.size() : 0;
    int taken;
    TF_Tensor* tensor = TF_ForwardInputOrAllocateOutput(context, node.spent.data(), spent, output, call.numbers, rank,
                                                        &taken, status.get());
    if (TF_GetCode(status.get()) != TF_OK) return TF_OpKernelContext_Failure(context, status.get());
    if (taken < 0) preferHugePages(TF_TensorData(tensor), TF_TensorByteSize(tensor));
    call.numbers += rank;
    call.outputs.push_back(hold(tensor));
  }
  for (int input = 0; input < TF_NumInputs(context); input++) {
    TF_Tensor* tensor;
    TF_GetInput(context, input, &tensor, status.get());
    if (TF_GetCode(status.get()) != TF_OK) return TF_OpKernelContext_Failure(context, status.get());
    call.inputs.push_back(hold(tensor));
  }

  const std::lock_guard<std::mutex> lock(oneAtATime);
  const FlushedDenormals flushed;
  static const Arithmetic pairs = hasPairs() ? Arithmetic::PAIRS : Arithmetic::PORTABLE_PAIRS;
  productArithmetic = pairsFactors ? pairs : Arithmetic::FLOATS;
  const auto start = std::chrono::steady_clock::now();
  try {
    KERNELS[kernel](call);
  } catch (const std::bad_alloc&) {
    TF_SetStatus(status.get(), TF_RESOURCE_EXHAUSTED, "out of memory");
    TF_OpKernelContext_Failure(context, status.get());
  }
  if (timer < timerCount)
    timers[timer] += std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

TF_Code registerOperation(const char* name, Index threads) {
  try {
    pool = new Pool{threads};
    for (Index worker = 1; worker < threads; worker++) {
      std::thread([] {
        const FlushedDenormals flushed;
        pool->serve();
      }).detach();
    }
  } catch (const std::system_error&) {
    return TF_RESOURCE_EXHAUSTED;
  }
  const Status status(TF_NewStatus(), TF_DeleteStatus);
  TF_OpDefinitionBuilder* definition = TF_NewOpDefinitionBuilder(name);
  TF_OpDefinitionBuilderAddInput(definition, "inputs: Tin");
  TF_OpDefinitionBuilderAddOutput(definition, "outputs: Tout");
  for (const char* attribute : {"Tin: list({float, bfloat16}) >= 0", "Tout: list({float, bfloat16}) >= 1",
                                "numbers: list(int)", "constants: list(float)", "spent: list(int)"}) {
    TF_OpDefinitionBuilderAddAttr(definition, attribute);
  }
  TF_OpDefinitionBuilderSetShapeInferenceFunction(definition, TF_ShapeInferenceContextSetUnknownShape);
  TF_RegisterOpDefinition(definition, status.get());
  if (TF_GetCode(status.get()) != TF_OK) return TF_GetCode(status.get());
  TF_RegisterKernelBuilder(name, TF_NewKernelBuilder(name, "CPU", createNode, compute, deleteNode), status.get());
  return TF_GetCode(status.get());
}

}  // namespace

/** Gives TensorFlow's status code. Only the first call in a process counts. */
EXPORTED int RegisterKernels(const char* name, int threads) {
  static const TF_Code code = registerOperation(name, threads);
  return code;
}

/** Whether products in bfloat16 have an instruction, and so are faster than those in float32. */
EXPORTED int HasBfloat16() { return hasPairs(); }

/** From now on each node adds its seconds to its own place in the array. A count of 0 ends that. */
EXPORTED void TimeKernels(double* seconds, int count) {
  const std::lock_guard<std::mutex> lock(oneAtATime);
  timers = seconds;
  timerCount = count;
}
