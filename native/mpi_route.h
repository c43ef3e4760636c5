// Sums of float32 in the host's memory, over MPI. Each rank adds up one block of the numbers, and sends it to the
// others.
//
// MPI's own sums do not serve. The blocking one spins on a core that the backward pass needs; Open MPI's other one
// uses a link in one direction at a time if it works in place; and neither has 16 bits.
#pragma once

#include <dlfcn.h>

#include <algorithm>
#include <stdexcept>
#include <string>
#include <type_traits>

#include "bfloat.h"
#include "route.h"

/** An address in Open MPI and an int in MPICH. Either is passed in one register, and lies in this word's first bytes.
 */
using Handle = std::uintptr_t;

class MpiRoute : public Route {
 public:
  /** node/mpi/library.ts has loaded MPI, and knows its family's handles. */
  struct World {
    int rank, size;
    Handle communicator, byte, noStatus;
  };

  explicit MpiRoute(World world) : world(world) {}

  void add(const Sum& sum, const Pause& pause) override {
    const auto* input = static_cast<const float*>(sum.terms.at(0).input);
    auto* output = static_cast<float*>(sum.terms[0].output);
    if (sum.isHalf) addAs<Half>(input, output, sum.count, pause);
    else addAs<float>(input, output, sum.count, pause);
  }

 private:
  /** The numbers in a message: many, to hide its latency. With many ranks a chunk's limit makes them fewer. */
  static constexpr std::size_t BLOCK = 1 << 17, LONGEST_CHUNK = 1 << 21;
  /** Chunks go through three stages, so that the link is busy while one is converted or added up. */
  static constexpr std::size_t STAGES = 3;
  enum Tag { TERMS, SUMS };

  /** A run of the numbers, with a block for each rank, and the memory in which it travels. */
  struct Chunk {
    std::size_t first, count;
    std::vector<float> received;
    /** The whole chunk in 16 bits: this rank's terms, and later the sums. */
    std::vector<Half> halves;
    std::vector<Handle> requests;
  };

  template <class Function>
  static Function* find(const char* name) {
    if (void* function = dlsym(RTLD_DEFAULT, name)) return reinterpret_cast<Function*>(function);
    throw std::runtime_error(std::string("the MPI library lacks ") + name);
  }

  // An error within MPI ends the job, as is its default.
  using Transfer = int(const void* buffer, int count, Handle type, int peer, int tag, Handle, Handle* request);
  using Test = int(Handle* request, int* isDone, Handle status);
  Transfer* const send = find<Transfer>("MPI_Isend");
  Transfer* const receive = find<Transfer>("MPI_Irecv");
  Test* const test = find<Test>("MPI_Test");

  const World world;
  Chunk chunks[STAGES];

  std::size_t startOf(const Chunk& chunk, int rank) const { return chunk.count * rank / world.size; }
  std::size_t lengthOf(const Chunk& chunk, int rank) const { return startOf(chunk, rank + 1) - startOf(chunk, rank); }

  template <class Number>
  void post(Transfer* transfer, Chunk& chunk, const Number* numbers, std::size_t count, int peer, Tag tag) {
    transfer(numbers, count * sizeof(Number), world.byte, peer, tag, world.communicator,
             &chunk.requests.emplace_back());
  }

  void awaitMessages(Chunk& chunk, const Pause& pause) {
    for (Handle& request : chunk.requests) {
      for (int isDone = 0; test(&request, &isDone, world.noStatus), !isDone;) pause();
    }
    chunk.requests.clear();
  }

  /** Each rank begins with its next neighbour, so that they do not all send to the same one. */
  template <class Visit>
  void forEachPeer(const Visit& visit) const {
    for (int step = 1; step < world.size; step++) visit((world.rank + step) % world.size, step - 1);
  }

  /** Where the chunk lies as it travels. */
  template <class Wire, class Float>
  static auto* onWire(Chunk& chunk, Float* floats) {
    if constexpr (std::is_same_v<Wire, Half>) return chunk.halves.data();
    else return floats + chunk.first;
  }

  template <class Wire>
  void scatter(Chunk& chunk, const float* input) {
    const std::size_t own = lengthOf(chunk, world.rank);
    chunk.received.resize(std::max(chunk.received.size(), own * (world.size - 1)));
    if constexpr (std::is_same_v<Wire, Half>) chunk.halves.resize(std::max(chunk.halves.size(), chunk.count));
    forEachPeer([&](int peer, int place) {
      const std::size_t start = startOf(chunk, peer), length = lengthOf(chunk, peer);
      if constexpr (std::is_same_v<Wire, Half>)
        narrow(input + chunk.first + start, chunk.halves.data() + start, length);
      post(receive, chunk, reinterpret_cast<Wire*>(chunk.received.data()) + place * own, own, peer, TERMS);
      post(send, chunk, onWire<Wire>(chunk, input) + start, length, peer, TERMS);
    });
  }

  /** In float32, so that the error does not grow with the ranks, and in an order that no timing changes. */
  template <class Wire>
  void addAndShare(Chunk& chunk, const float* input, float* output) {
    const std::size_t start = startOf(chunk, world.rank), own = lengthOf(chunk, world.rank);
    float* const sum = output + chunk.first + start;
    forEachPeer([&](int, int place) {
      const Wire* term = reinterpret_cast<Wire*>(chunk.received.data()) + place * own;
      addUp(place == 0 ? input + chunk.first + start : sum, term, sum, own);
    });
    if constexpr (std::is_same_v<Wire, Half>) narrow(sum, chunk.halves.data() + start, own);
    Wire* const sums = onWire<Wire>(chunk, output);
    forEachPeer([&](int peer, int) {
      post(receive, chunk, sums + startOf(chunk, peer), lengthOf(chunk, peer), peer, SUMS);
      post(send, chunk, sums + start, own, peer, SUMS);
    });
  }

  template <class Wire>
  void addAs(const float* input, float* output, std::size_t count, const Pause& pause) {
    const std::size_t length = std::min(BLOCK * world.size, LONGEST_CHUNK), total = (count + length - 1) / length;
    for (std::size_t turn = 0; turn < total + STAGES - 1; turn++) {
      if (turn < total) {
        Chunk& chunk = chunks[turn % STAGES];
        chunk.first = turn * length;
        chunk.count = std::min(length, count - chunk.first);
        scatter<Wire>(chunk, input);
      }
      if (turn >= 1 && turn <= total) {
        Chunk& chunk = chunks[(turn - 1) % STAGES];
        awaitMessages(chunk, pause);
        addAndShare<Wire>(chunk, input, output);
      }
      if (turn >= 2) {
        Chunk& chunk = chunks[(turn - 2) % STAGES];
        awaitMessages(chunk, pause);
        // This rank's block too, or its sums would be finer than the others'.
        if constexpr (std::is_same_v<Wire, Half>) widen(chunk.halves.data(), output + chunk.first, chunk.count);
      }
    }
  }
};
