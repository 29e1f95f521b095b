// payload SECONDS MIB: prints the UUID of each GPU that it sees, and then keeps that much of the
// first one's memory and all its cores busy for that long.

#include <chrono>
#include <cstdio>
#include <cstdlib>

namespace {

__global__ void burn(float* cells) {
  float value = cells[threadIdx.x];
  for (int step = 0; step < 200'000; ++step) value = value * 0.999F + 1;
  cells[threadIdx.x] = value;
}

void must(cudaError_t result) {
  if (result == cudaSuccess) return;
  std::fprintf(stderr, "payload: %s\n", cudaGetErrorString(result));
  std::exit(1);
}

void print_uuid(int gpu) {
  cudaDeviceProp properties{};
  must(cudaGetDeviceProperties(&properties, gpu));
  std::printf("GPU");
  for (int at = 0; at < 16; ++at) {
    const bool begins_group = at == 0 || (at >= 4 && at <= 10 && at % 2 == 0);
    std::printf("%s%02x", begins_group ? "-" : "", properties.uuid.bytes[at] & 0xff);
  }
  std::printf("\n");
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  const std::chrono::seconds length(std::atoi(argv[1]));
  float* cells = nullptr;
  must(cudaMalloc(&cells, std::strtoull(argv[2], nullptr, 10) << 20U));
  int gpus = 0;
  must(cudaGetDeviceCount(&gpus));
  for (int gpu = 0; gpu < gpus; ++gpu) print_uuid(gpu);
  std::fflush(stdout);
  for (const auto end = std::chrono::steady_clock::now() + length;
       std::chrono::steady_clock::now() < end;) {
    burn<<<1024, 256>>>(cells);
    must(cudaGetLastError());
    must(cudaDeviceSynchronize());
  }
}
