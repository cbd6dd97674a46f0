// The tree walks of the recursion_benchmark example, with CUDA's own recursion and one thread an item.
// nvcc -O3 -arch=native --use_fast_math tree_peer.cu -o tree_peer
//
// `tree_peer barneshut` and `tree_peer nearest` read binary words: the numbers of nodes and of items, the nodes, and the
// items. They write the milliseconds as a float, and then the answers. The time is the median of five launches, at the
// quickest of three block sizes. --use_fast_math gives division and square roots the accuracy that they have in Vulkan.
// -DROLLED keeps nvcc from unrolling the loop over children, which makes each call save fewer registers.
#include <algorithm>
#include <cfloat>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <vector>

constexpr float OPENING_ANGLE = 0.5f, SOFTENING = 1e-6f, TIME_STEP = 1.0f / 64;
constexpr unsigned NONE = ~0u;

__device__ float3 operator+(float3 a, float3 b) { return {a.x + b.x, a.y + b.y, a.z + b.z}; }
__device__ float3 operator-(float3 a, float3 b) { return {a.x - b.x, a.y - b.y, a.z - b.z}; }
__device__ float3 operator*(float3 a, float b) { return {a.x * b, a.y * b, a.z * b}; }
__device__ float length_squared(float3 a) { return a.x * a.x + a.y * a.y + a.z * a.z; }

struct __align__(16) Cell {
  float3 centre_of_mass;
  float mass, width_squared;
  unsigned first_child, end_of_children, padding;
};

struct Body {
  float3 position, velocity;
};

__device__ float3 acceleration(const Cell *__restrict__ cells, unsigned at, float3 position) {
  Cell cell = cells[at];
  float3 offset = cell.centre_of_mass - position;
  float distance_squared = length_squared(offset) + SOFTENING;
  if (cell.width_squared < OPENING_ANGLE * OPENING_ANGLE * distance_squared) {
    float inverse = 1.0f / sqrtf(distance_squared);
    return offset * (cell.mass * inverse * inverse * inverse);
  }
  float3 sum = {0, 0, 0};
#ifdef ROLLED
#pragma unroll 1
#endif
  for (unsigned child = cell.first_child; child < cell.end_of_children; child++)
    sum = sum + acceleration(cells, child, position);
  return sum;
}

__global__ void step(unsigned count, const Cell *__restrict__ cells, const Body *bodies, Body *moved) {
  unsigned item = blockIdx.x * blockDim.x + threadIdx.x;
  if (item >= count) return;
  Body body = bodies[item];
  float3 velocity = body.velocity + acceleration(cells, 0, body.position) * TIME_STEP;
  moved[item] = {body.position + velocity * TIME_STEP, velocity};
}

struct __align__(16) Node {
  float3 point;
  unsigned axis, below, above, padding[2];
};

struct Neighbour {
  float distance_squared;
  unsigned node;
};

__device__ Neighbour search(const Node *__restrict__ nodes, unsigned at, float3 query, Neighbour best) {
  if (at == NONE) return best;
  Node node = nodes[at];
  float3 offset = query - node.point;
  float distance_squared = length_squared(offset);
  if (distance_squared < best.distance_squared) best = {distance_squared, at};
  float across = node.axis == 0 ? offset.x : node.axis == 1 ? offset.y : offset.z;
  unsigned near = across < 0 ? node.below : node.above, far = across < 0 ? node.above : node.below;
  best = search(nodes, near, query, best);
  return across * across < best.distance_squared ? search(nodes, far, query, best) : best;
}

__global__ void nearest(unsigned count, const Node *__restrict__ nodes, const float3 *queries, Neighbour *found) {
  unsigned item = blockIdx.x * blockDim.x + threadIdx.x;
  if (item < count) found[item] = search(nodes, 0, queries[item], {FLT_MAX, NONE});
}

void require(bool holds, const char *problem) {
  if (holds) return;
  fprintf(stderr, "tree_peer: %s\n", problem);
  exit(1);
}

void check(cudaError_t error) { require(error == cudaSuccess, cudaGetErrorString(error)); }

template <class T> std::vector<T> read(size_t count) {
  std::vector<T> values(count);
  require(fread(values.data(), sizeof(T), count, stdin) == count, "the input is too short");
  return values;
}

template <class T> T *upload(const std::vector<T> &values) {
  T *copy;
  check(cudaMalloc(&copy, values.size() * sizeof(T)));
  check(cudaMemcpy(copy, values.data(), values.size() * sizeof(T), cudaMemcpyHostToDevice));
  return copy;
}

template <class N, class I, class A> void measure(void (*kernel)(unsigned, const N *, const I *, A *)) {
  std::vector<unsigned> counts = read<unsigned>(2);
  std::vector<A> copy(counts[1]);
  const N *nodes = upload(read<N>(counts[0]));
  const I *items = upload(read<I>(counts[1]));
  A *answers = upload(copy);
  float best = FLT_MAX;
  for (unsigned block : {64, 128, 256}) {
    cudaEvent_t events[6];
    for (cudaEvent_t &event : events) {
      check(cudaEventCreate(&event));
      kernel<<<(counts[1] + block - 1) / block, block>>>(counts[1], nodes, items, answers);
      check(cudaGetLastError());
      check(cudaEventRecord(event));
    }
    check(cudaMemcpy(copy.data(), answers, copy.size() * sizeof(A), cudaMemcpyDeviceToHost));
    float times[5];
    for (int at = 0; at < 5; at++) check(cudaEventElapsedTime(&times[at], events[at], events[at + 1]));
    std::sort(times, times + 5);
    best = std::min(best, times[2]);
  }
  fwrite(&best, sizeof best, 1, stdout);
  fwrite(copy.data(), sizeof(A), copy.size(), stdout);
}

int main(int count, char **arguments) {
  const char *name = count == 2 ? arguments[1] : "";
  require(!strcmp(name, "barneshut") || !strcmp(name, "nearest"), "expected `barneshut` or `nearest`");
  check(cudaDeviceSetLimit(cudaLimitStackSize, 4096));
  if (!strcmp(name, "barneshut"))
    measure(step);
  else
    measure(nearest);
}
