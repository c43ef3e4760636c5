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
  /** node/host/mpi/library.ts has loaded MPI, and knows its family's handles. */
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
  /** The chunks by which each of the three stages trails the one before, so that the link always has work. */
  static constexpr std::size_t LAG = 3, IN_FLIGHT = 2 * LAG + 1;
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
  Chunk chunks[IN_FLIGHT];

  std::size_t startOf(const Chunk& chunk, int rank) const { return chunk.count * rank / world.size; }
  std::size_t lengthOf(const Chunk& chunk, int rank) const { return startOf(chunk, rank + 1) - startOf(chunk, rank); }

  /**
   * A long message waits for its receiver's word. Sending first gets that word onto the link ahead of the peer's own
   * message, which would otherwise hold it up, so that the two directions took turns.
   */
  template <class Number>
  void trade(Chunk& chunk, int peer, Tag tag, const Number* sent, std::size_t sentCount, Number* got,
             std::size_t gotCount) {
    send(sent, sentCount * sizeof(Number), world.byte, peer, tag, world.communicator, &chunk.requests.emplace_back());
    receive(got, gotCount * sizeof(Number), world.byte, peer, tag, world.communicator, &chunk.requests.emplace_back());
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
      Wire* const theirs = reinterpret_cast<Wire*>(chunk.received.data()) + place * own;
      trade<Wire>(chunk, peer, TERMS, onWire<Wire>(chunk, input) + start, length, theirs, own);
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
      trade(chunk, peer, SUMS, sums + start, own, sums + startOf(chunk, peer), lengthOf(chunk, peer));
    });
  }

  template <class Wire>
  void addAs(const float* input, float* output, std::size_t count, const Pause& pause) {
    const std::size_t length = std::min(BLOCK * world.size, LONGEST_CHUNK), total = (count + length - 1) / length;
    for (std::size_t turn = 0; turn < total + 2 * LAG; turn++) {
      if (turn < total) {
        Chunk& chunk = chunks[turn % IN_FLIGHT];
        chunk.first = turn * length;
        chunk.count = std::min(length, count - chunk.first);
        scatter<Wire>(chunk, input);
      }
      if (turn >= LAG && turn < total + LAG) {
        Chunk& chunk = chunks[(turn - LAG) % IN_FLIGHT];
        awaitMessages(chunk, pause);
        addAndShare<Wire>(chunk, input, output);
      }
      if (turn >= 2 * LAG) {
        Chunk& chunk = chunks[(turn - 2 * LAG) % IN_FLIGHT];
        awaitMessages(chunk, pause);
        // This rank's block too, or its sums would be finer than the others'.
        if constexpr (std::is_same_v<Wire, Half>) widen(chunk.halves.data(), output + chunk.first, chunk.count);
      }
    }
  }
};
