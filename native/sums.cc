// The two TensorFlow operations of a sum over the ranks. One starts it and returns at once, with the tensor that is
// being filled; the other waits for the oldest sum. src/backends/tensorflow/sums.ts puts them in order.

#include "exported.h"
#include "mpi_route.h"
#include "sum_queue.h"
#include "tensorflow_api.h"

namespace {

/** Never destroyed, since its thread outlasts `exit`. */
SumQueue* queue = nullptr;

struct Start {
  std::int32_t count, replica, replicas, rounds;
};

void* createStart(TF_OpKernelConstruction* construction) {
  const Status status(TF_NewStatus(), TF_DeleteStatus);
  const auto attribute = [&](const char* name) {
    std::int32_t value = 0;
    TF_OpKernelConstruction_GetAttrInt32(construction, name, &value, status.get());
    return value;
  };
  return new Start{attribute("count"), attribute("replica"), attribute("replicas"), attribute("rounds")};
}

void deleteStart(void* start) { delete static_cast<Start*>(start); }

template <class Work>
void reportingTo(TF_OpKernelContext* context, const Work& work) {
  const Status status(TF_NewStatus(), TF_DeleteStatus);
  try {
    work(status.get());
  } catch (const std::exception& error) {
    TF_SetStatus(status.get(), TF_ABORTED, (std::string("The ranks' sum failed: ") + error.what()).c_str());
  }
  if (TF_GetCode(status.get()) != TF_OK) TF_OpKernelContext_Failure(context, status.get());
}

void startSum(void* created, TF_OpKernelContext* context) {
  reportingTo(context, [&](TF_Status* status) {
    const Start& node = *static_cast<Start*>(created);
    SumQueue::Held held;
    const auto hold = [&](TF_Tensor* tensor) {
      held.emplace_back(tensor, TF_DeleteTensor);
      return TF_TensorData(tensor);
    };
    const int first = 0;
    const std::int64_t count = node.count;
    int taken;
    // The output comes first: an input that is held here counts as still being read.
    TF_Tensor* tensor = TF_ForwardInputOrAllocateOutput(context, &first, 1, 0, &count, 1, &taken, status);
    if (TF_GetCode(status) != TF_OK) return;
    void* const output = hold(tensor);
    TF_GetInput(context, 0, &tensor, status);
    if (TF_GetCode(status) != TF_OK) return;
    const Term term{hold(tensor), output, queue->mark(context)};
    if (TF_TensorElementCount(tensor) != count) throw std::logic_error("a term has another length than its sum");
    queue->start({std::vector<Term>(node.replicas), std::size_t(count), node.rounds != 0}, node.replica, term, held);
  });
}

void awaitSum(void*, TF_OpKernelContext* context) {
  reportingTo(context, [](TF_Status*) { queue->awaitOldest(); });
}

/** With a state, so that TensorFlow's optimizers neither fold nor merge its nodes. */
TF_OpDefinitionBuilder* define(const char* name) {
  TF_OpDefinitionBuilder* definition = TF_NewOpDefinitionBuilder(name);
  TF_OpDefinitionBuilderSetIsStateful(definition, true);
  TF_OpDefinitionBuilderSetShapeInferenceFunction(definition, TF_ShapeInferenceContextSetUnknownShape);
  return definition;
}

TF_Code registerOperations(const char* start, const char* await) {
  const Status status(TF_NewStatus(), TF_DeleteStatus);
  TF_OpDefinitionBuilder* starting = define(start);
  TF_OpDefinitionBuilderAddInput(starting, "term: T");
  TF_OpDefinitionBuilderAddOutput(starting, "sum: T");
  for (const char* attribute :
       {"T: {float, bfloat16}", "count: int >= 1", "replica: int", "replicas: int >= 1", "rounds: int"}) {
    TF_OpDefinitionBuilderAddAttr(starting, attribute);
  }
  for (TF_OpDefinitionBuilder* definition : {starting, define(await)}) {
    TF_RegisterOpDefinition(definition, status.get());
    if (TF_GetCode(status.get()) != TF_OK) return TF_GetCode(status.get());
  }
  for (const char* device : {"CPU", "GPU"}) {
    TF_RegisterKernelBuilder(start, TF_NewKernelBuilder(start, device, createStart, startSum, deleteStart),
                             status.get());
  }
  TF_RegisterKernelBuilder(await, TF_NewKernelBuilder(await, "CPU", nullptr, awaitSum, nullptr), status.get());
  queue = new SumQueue;
  return TF_GetCode(status.get());
}

}  // namespace

/** Gives TensorFlow's status code. Only the first call in a process counts. */
EXPORTED int RegisterSums(const char* start, const char* await) {
  static const TF_Code code = registerOperations(start, await);
  return code;
}

EXPORTED Route* NewMpiRoute(int rank, int size, Handle communicator, Handle byte, Handle noStatus) {
  return new MpiRoute({rank, size, communicator, byte, noStatus});
}

/** It takes the route, which may be null, and ends the one before. */
EXPORTED void UseRoute(Route* route) { queue->use(std::unique_ptr<Route>(route)); }

EXPORTED void SetPatience(double seconds) { queue->patienceSeconds = seconds; }

EXPORTED double AwaitedSeconds() { return queue->awaitedSeconds; }
