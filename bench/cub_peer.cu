// CUB's reduce, scan and radix sort, for the example `parallel_benchmark`.
//
// Usage: cub_peer COUNT RUNS. Each line of output holds a job's name, its milliseconds and a checksum of its answer.

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <vector>

#include <cub/cub.cuh>

static void check(cudaError_t status) {
    if (status != cudaSuccess) {
        std::fprintf(stderr, "%s\n", cudaGetErrorString(status));
        std::exit(1);
    }
}

__global__ void fill(uint32_t count, uint32_t* numbers, uint32_t* indices) {
    uint32_t index = blockIdx.x * blockDim.x + threadIdx.x;
    if (index >= count) return;
    uint32_t mixed = (index ^ index >> 16) * 0x7feb352du;
    mixed = (mixed ^ mixed >> 15) * 0x846ca68bu;
    numbers[index] = mixed ^ mixed >> 16;
    indices[index] = index;
}

// Times `job` by the host's clock, as the best of five tries of `runs` calls in a row. Its memory is allocated beforehand.
template <typename Job>
void report(const char* name, int runs, const uint32_t* answer, size_t length, Job job) {
    size_t bytes = 0;
    void* scratch = nullptr;
    check(job(scratch, bytes));
    check(cudaMalloc(&scratch, bytes));
    double best = 1e30;
    for (int attempt = 0; attempt < 5; attempt++) {
        check(cudaDeviceSynchronize());
        auto start = std::chrono::steady_clock::now();
        for (int run = 0; run < runs; run++) check(job(scratch, bytes));
        check(cudaDeviceSynchronize());
        std::chrono::duration<double, std::milli> elapsed = std::chrono::steady_clock::now() - start;
        best = std::min(best, elapsed.count() / runs);
    }
    check(cudaFree(scratch));
    std::vector<uint32_t> values(length);
    check(cudaMemcpy(values.data(), answer, 4 * length, cudaMemcpyDeviceToHost));
    unsigned long long checksum = 0;
    for (size_t index = 0; index < length; index++) checksum += (index + 1) * values[index];
    std::printf("%s %.4f %llu\n", name, best, checksum);
}

int main(int count_of_arguments, char** arguments) {
    if (count_of_arguments != 3) return 2;
    int count = std::atoi(arguments[1]), runs = std::atoi(arguments[2]);
    uint32_t *numbers, *indices, *keys, *values;
    for (uint32_t** array : {&numbers, &indices, &keys, &values}) check(cudaMalloc(array, 4 * size_t(count)));
    fill<<<(count + 255) / 256, 256>>>(count, numbers, indices);

    report("reduce", runs, keys, 1, [&](void* scratch, size_t& bytes) {
        return cub::DeviceReduce::Sum(scratch, bytes, numbers, keys, count);
    });
    report("scan", runs, keys, count, [&](void* scratch, size_t& bytes) {
        return cub::DeviceScan::ExclusiveSum(scratch, bytes, numbers, keys, count);
    });
    report("sort", runs, keys, count, [&](void* scratch, size_t& bytes) {
        return cub::DeviceRadixSort::SortKeys(scratch, bytes, numbers, keys, count);
    });
    report("sort_pairs", runs, values, count, [&](void* scratch, size_t& bytes) {
        return cub::DeviceRadixSort::SortPairs(scratch, bytes, numbers, keys, indices, values, count);
    });
}
