// Stands in for NCCL and CUDA's runtime, with their real headers, on the host's memory. Ranks meet in files. It keeps
// their rules: nothing is done when a call returns, and a call out of turn fails.

#include <unistd.h>

#include <cstring>
#include <fstream>
#include <string>
#include <vector>

#include "../../native/nccl_api.h"

struct CUevent_st {
  bool isRecorded = false;
};

struct CUstream_st {
  int device;
  bool hasWaited = false;
  /** The communicator whose sum is on this stream. */
  ncclComm* running = nullptr;
};

struct ncclComm {
  std::string folder;
  int rank, size, device;
  /** The looks after which the latest call takes effect. */
  int delay = 2;
  int sums = 0;
  const void* input;
  void* output;
  size_t count;
  ncclDataType_t type;
  cudaStream_t stream = nullptr;

  std::string file(int of) const { return folder + "/" + std::to_string(sums) + "-" + std::to_string(of); }
  size_t width() const { return type == ncclBfloat16 ? 2 : 4; }

  void post(const void* bytes, size_t length) const {
    std::ofstream(file(rank) + ".part", std::ios::binary).write(static_cast<const char*>(bytes), length);
    rename((file(rank) + ".part").c_str(), file(rank).c_str());
  }

  bool haveAllPosted() const {
    for (int each = 0; each < size; each++) {
      if (access(file(each).c_str(), F_OK) != 0) return false;
    }
    return true;
  }
};

static thread_local int device = 0, groupDepth = 0;
static std::string fault, lastError;
static int living = 0, sums = 0, halfSums = 0;

static ncclResult_t refuse(const char* reason, ncclResult_t result = ncclInvalidUsage) {
  lastError = reason;
  return result;
}

static void addUp(const ncclComm& comm) {
  std::vector<float> total(comm.count);
  const size_t width = comm.width();
  for (int each = 0; each < comm.size - (fault == "wrong"); each++) {
    std::vector<char> bytes(comm.count * width);
    std::ifstream(comm.file(each), std::ios::binary).read(bytes.data(), bytes.size());
    for (size_t i = 0; i < comm.count; i++) {
      float term = 0;
      memcpy(reinterpret_cast<char*>(&term) + 4 - width, &bytes[i * width], width);
      total[i] += term;
    }
  }
  for (size_t i = 0; i < comm.count; i++) {
    memcpy(static_cast<char*>(comm.output) + i * width, reinterpret_cast<char*>(&total[i]) + 4 - width, width);
  }
}

extern "C" {
/** One of: refuses, absent (it never joins), silent (its sums never begin), wrong, cut (the network fails). */
void SetFault(const char* name) { fault = name; }
int LivingCommunicators() { return living; }
int SumCount(bool inHalves) { return inHalves ? halfSums : sums; }

const char* cudaGetErrorString(cudaError_t) { return "invalid argument"; }
cudaError_t cudaSetDevice(int index) { return device = index, cudaSuccess; }
cudaError_t cudaDeviceGetStreamPriorityRange(int* least, int* most) { return *least = 0, *most = -5, cudaSuccess; }
cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned) { return *event = new CUevent_st, cudaSuccess; }
cudaError_t cudaEventDestroy(cudaEvent_t event) { return delete event, cudaSuccess; }
cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t) { return event->isRecorded = true, cudaSuccess; }
cudaError_t cudaEventSynchronize(cudaEvent_t event) { return event->isRecorded ? cudaSuccess : cudaErrorInvalidValue; }

cudaError_t cudaStreamCreateWithPriority(cudaStream_t* stream, unsigned flags, int) {
  *stream = new CUstream_st{device};
  return flags == cudaStreamNonBlocking ? cudaSuccess : cudaErrorInvalidValue;
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned) {
  stream->hasWaited = event->isRecorded;
  return cudaSuccess;
}

/** A stream that has not been given its sum yet looks finished, as a real one does. */
cudaError_t cudaStreamQuery(cudaStream_t stream) {
  if (!stream->running) return cudaSuccess;
  if (!stream->running->haveAllPosted()) return cudaErrorNotReady;
  addUp(*stream->running);
  stream->running = nullptr;
  return cudaSuccess;
}

const char* ncclGetErrorString(ncclResult_t) { return "an error"; }
const char* ncclGetLastError(ncclComm_t) { return lastError.c_str(); }
ncclResult_t ncclGroupStart() { return groupDepth++, ncclSuccess; }
ncclResult_t ncclGroupEnd() { return --groupDepth < 0 ? refuse("not in a group") : ncclInProgress; }
ncclResult_t ncclCommAbort(ncclComm_t comm) { return living--, delete comm, ncclSuccess; }

ncclResult_t ncclGetUniqueId(ncclUniqueId* id) {
  snprintf(id->internal, sizeof id->internal, "%s/XXXXXX", getenv("STAND_IN_FOLDER"));
  return mkdtemp(id->internal) ? ncclSuccess : ncclSystemError;
}

ncclResult_t ncclCommInitRankConfig(ncclComm_t* made, int size, ncclUniqueId id, int rank, ncclConfig_t* config) {
  if (fault == "refuses") return refuse("Duplicate GPU detected");
  if (config->magic != NCCL_API_MAGIC || config->blocking != 0 || groupDepth == 0) return refuse("it would block");
  *made = new ncclComm{id.internal, rank, size, device};
  living++;
  if (fault != "absent") (*made)->post("", 0);
  return ncclInProgress;
}

ncclResult_t ncclAllReduce(const void* input, void* output, size_t count, ncclDataType_t type, ncclRedOp_t operation,
                           ncclComm_t comm, cudaStream_t stream) {
  if (comm->delay > 0 || stream->running) return refuse("the communicator is busy");
  if (groupDepth == 0 || stream->device != comm->device) return refuse("no group, or another card's stream");
  if (!stream->hasWaited) return refuse("the terms may not have been made yet");
  if (operation != ncclSum || (type != ncclFloat32 && type != ncclBfloat16)) return refuse("not a sum of floats");
  stream->hasWaited = false;
  *comm = {comm->folder, comm->rank, comm->size, comm->device, 2, comm->sums + 1, input, output, count, type, stream};
  sums++;
  halfSums += type == ncclBfloat16;
  return ncclSuccess;
}

ncclResult_t ncclCommGetAsyncError(ncclComm_t comm, ncclResult_t* state) {
  if (comm->sums == 0 && !comm->haveAllPosted()) return *state = ncclInProgress, ncclSuccess;
  if (comm->delay > 0) {
    if (--comm->delay == 0 && comm->stream) {
      if (fault != "silent" && fault != "cut") comm->post(comm->input, comm->count * comm->width());
      comm->stream->running = comm;
    }
    *state = comm->delay > 0 ? ncclInProgress : ncclSuccess;
  } else *state = fault == "cut" ? refuse("Connection closed by remote peer", ncclRemoteError) : ncclSuccess;
  return ncclSuccess;
}
}
