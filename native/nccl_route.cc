// Sums in the cards' memory, over NCCL: one communicator joins every card of every rank. A half sum's tensors are
// bfloat16 already. `tandem setup --cuda` compiles this file against the headers in NVIDIA's wheels.

#include <chrono>
#include <stdexcept>
#include <string>
#include <thread>

#include "exported.h"
#include "nccl_api.h"
#include "route.h"

/** In compute_stream.cc. */
void* computeStream(TF_OpKernelContext*);

namespace {

void check(cudaError_t result, const char* call) {
  if (result != cudaSuccess) throw std::runtime_error(std::string(call) + ": " + cudaGetErrorString(result));
}

void check(ncclResult_t result, const char* call) {
  if (result == ncclSuccess || result == ncclInProgress) return;
  const std::string detail = ncclGetLastError(nullptr);
  throw std::runtime_error(std::string(call) + ": " + (detail.empty() ? ncclGetErrorString(result) : detail));
}

#define CHECKED(function, ...) check(function(__VA_ARGS__), #function)

/** On the current card. */
struct Event : Mark {
  cudaEvent_t event;

  Event() { CHECKED(cudaEventCreateWithFlags, &event, cudaEventDisableTiming | cudaEventBlockingSync); }
  ~Event() override { cudaEventDestroy(event); }
  void await() const override { CHECKED(cudaEventSynchronize, event); }
};

/** Replica r is CUDA's card r, since a process sees only its own. */
class NcclRoute : public Route {
 public:
  explicit NcclRoute(int count) : cards(count) {}

  /** Unlike destroying, aborting waits for no other rank and no stuck kernel. */
  ~NcclRoute() override {
    for (const Card& card : cards) {
      if (card.communicator) ncclCommAbort(card.communicator);
    }
  }

  void join(const ncclUniqueId& id, int rank, int ranks, const Pause& pause) {
    const int count = cards.size();
    for (int index = 0; index < count; index++) {
      int lowest, highest;
      CHECKED(cudaSetDevice, index);
      CHECKED(cudaDeviceGetStreamPriorityRange, &lowest, &highest);
      // Or a sum's kernel would queue behind the backward pass, and the other ranks with it.
      CHECKED(cudaStreamCreateWithPriority, &cards[index].stream, cudaStreamNonBlocking, highest);
    }
    // A blocking call could not be given up, and a wrong network interface makes one wait for ever.
    ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
    config.blocking = 0;
    onEveryCard(pause, [&](Card& card, int index) {
      CHECKED(ncclCommInitRankConfig, &card.communicator, ranks * count, id, rank * count + index, &config);
    });
  }

  /** TensorFlow has made the operation's card current. */
  std::shared_ptr<Mark> mark(TF_OpKernelContext* context) override {
    const auto ready = std::make_shared<Event>();
    CHECKED(cudaEventRecord, ready->event, static_cast<cudaStream_t>(computeStream(context)));
    return ready;
  }

  void add(const Sum& sum, const Pause& pause) override {
    onEveryCard(pause, [&](Card& card, int index) {
      const Term& term = sum.terms.at(index);
      CHECKED(cudaStreamWaitEvent, card.stream, static_cast<Event&>(*term.ready).event, 0);
      CHECKED(ncclAllReduce, term.input, term.output, sum.count, sum.isHalf ? ncclBfloat16 : ncclFloat32, ncclSum,
              card.communicator, card.stream);
    });
    for (const Card& card : cards) {
      cudaError_t state;
      // A kernel whose network has failed never ends, and only the communicator tells.
      while ((state = cudaStreamQuery(card.stream)) == cudaErrorNotReady) {
        isBusy(card);
        pause();
      }
      check(state, "cudaStreamQuery");
    }
  }

 private:
  struct Card {
    ncclComm_t communicator = nullptr;
    cudaStream_t stream = nullptr;
  };

  std::vector<Card> cards;

  static bool isBusy(const Card& card) {
    ncclResult_t state;
    CHECKED(ncclCommGetAsyncError, card.communicator, &state);
    check(state, "NCCL");
    return state == ncclInProgress;
  }

  /** One thread's calls for several cards must be a group. Its work is on the streams only when none is busy. */
  template <class Call>
  void onEveryCard(const Pause& pause, const Call& call) {
    CHECKED(ncclGroupStart);
    try {
      for (std::size_t index = 0; index < cards.size(); index++) {
        CHECKED(cudaSetDevice, index);
        call(cards[index], index);
      }
    } catch (...) {
      ncclGroupEnd();
      throw;
    }
    CHECKED(ncclGroupEnd);
    for (const Card& card : cards) {
      while (isBusy(card)) pause();
    }
  }
};

/** Null, or why the work failed. */
template <class Work>
const char* failureOf(const Work& work) {
  static std::string reason;
  try {
    work();
    return nullptr;
  } catch (const std::exception& error) {
    return (reason = error.what()).c_str();
  }
}

}  // namespace

EXPORTED int NcclIdBytes() { return sizeof(ncclUniqueId); }

EXPORTED const char* NewNcclId(ncclUniqueId* id) {
  return failureOf([&] { CHECKED(ncclGetUniqueId, id); });
}

/** Every rank calls it, with the id that one of them made. */
EXPORTED const char* NewNcclRoute(const ncclUniqueId* id, int rank, int ranks, int cards, double seconds,
                                  Route** made) {
  return failureOf([&] {
    auto route = std::make_unique<NcclRoute>(cards);
    route->join(*id, rank, ranks, [end = std::chrono::steady_clock::now() + std::chrono::duration<double>(seconds)] {
      if (std::chrono::steady_clock::now() > end) throw std::runtime_error("the other ranks did not join in time");
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    });
    *made = route.release();
  });
}
