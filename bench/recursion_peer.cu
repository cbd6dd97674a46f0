// Four workloads of the recursion_benchmark example, with CUDA's own recursion and one thread an item.
// nvcc -O3 -arch=native recursion_peer.cu -o recursion_peer
#include <algorithm>
#include <cstdio>
#include <numeric>
#include <vector>

constexpr unsigned ITEMS = 1 << 22;
enum Workload { ACKERMANN, KNAPSACK, MINIMAX, QUICKSORT };

__device__ unsigned mix(unsigned x) {
  x = (x ^ (x >> 16)) * 0x7feb352d;
  x = (x ^ (x >> 15)) * 0x846ca68b;
  return x ^ (x >> 16);
}

__device__ unsigned ackermann(unsigned m, unsigned n) {
  if (m == 0) return n + 1;
  return n == 0 ? ackermann(m - 1, 1) : ackermann(m - 1, ackermann(m, n - 1));
}

__device__ unsigned knapsack(unsigned seed, unsigned items, unsigned room) {
  if (items == 0) return 0;
  unsigned item = mix(seed + items), weight = 1 + item % 16, without = knapsack(seed, items - 1, room);
  return weight > room ? without : max(without, (item >> 26) + knapsack(seed, items - 1, room - weight));
}

__device__ unsigned minimise(unsigned position, unsigned depth, unsigned alpha, unsigned beta);

__device__ unsigned maximise(unsigned position, unsigned depth, unsigned alpha, unsigned beta) {
  if (depth == 0) return position >> 24;
  for (unsigned choice = 1; choice <= 3 && alpha < beta; choice++)
    alpha = max(alpha, minimise(mix(position ^ choice), depth - 1, alpha, beta));
  return alpha;
}

__device__ unsigned minimise(unsigned position, unsigned depth, unsigned alpha, unsigned beta) {
  for (unsigned choice = 1; choice <= 3 && alpha < beta; choice++)
    beta = min(beta, maximise(mix(position ^ choice), depth - 1, alpha, beta));
  return beta;
}

__device__ void quicksort(unsigned *values, unsigned length) {
  if (length < 2) return;
  unsigned pivot = values[length - 1], below = 0;
  for (unsigned at = 0; at < length; at++) {
    unsigned value = values[at];
    if (value <= pivot) {
      values[at] = values[below];
      values[below++] = value;
    }
  }
  quicksort(values, below - 1);
  quicksort(values + below, length - below);
}

__device__ unsigned median(unsigned seed) {
  unsigned values[32];
  for (unsigned at = 0; at < 32; at++) values[at] = mix(seed + at) >> 16;
  quicksort(values, 32);
  return values[16];
}

template <Workload workload> __global__ void run(unsigned *results) {
  unsigned item = blockIdx.x * blockDim.x + threadIdx.x, hash = mix(item);
  results[item] = workload == ACKERMANN  ? ackermann(2, hash % 32)
                  : workload == KNAPSACK ? knapsack(hash, 12, 32)
                  : workload == MINIMAX  ? maximise(hash, 6, 0, 255)
                                         : median(hash);
}

template <Workload workload> void measure(const char *name, unsigned *results) {
  cudaEvent_t events[6];
  for (cudaEvent_t &event : events) {
    cudaEventCreate(&event);
    run<workload><<<ITEMS / 128, 128>>>(results);
    cudaEventRecord(event);
  }
  std::vector<unsigned> copy(ITEMS);
  cudaError_t error = cudaMemcpy(copy.data(), results, ITEMS * sizeof(unsigned), cudaMemcpyDeviceToHost);
  float times[5];
  for (int at = 0; at < 5; at++) cudaEventElapsedTime(&times[at], events[at], events[at + 1]);
  std::sort(times, times + 5);
  printf("cuda    %-10s %8.3f ms  sum %llu  %s\n", name, times[2], std::accumulate(copy.begin(), copy.end(), 0ull),
         cudaGetErrorString(error));
}

int main() {
  unsigned *results;
  cudaMalloc(&results, ITEMS * sizeof(unsigned));
  cudaDeviceSetLimit(cudaLimitStackSize, 8192);
  measure<ACKERMANN>("ackermann", results);
  measure<KNAPSACK>("knapsack", results);
  measure<MINIMAX>("minimax", results);
  measure<QUICKSORT>("quicksort", results);
}
