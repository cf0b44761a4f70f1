// The entry points and the memory instructions: the only kernel code that the tests cannot run on the host.

#include "core/convert/cuda/kernels.h"

#include <cuda_pipeline_primitives.h>

#include "core/convert/cuda/gather_kernel.h"
#include "core/convert/cuda/tile_kernels.h"

namespace layoutscope::gpu {
namespace {

/// The built-in type that one instruction moves for a T, or for each 16 bytes of it.
template <typename T>
using Register = std::conditional_t<
    sizeof(T) >= 16, uint4,
    std::conditional_t<sizeof(T) == 8, uint2,
                       std::conditional_t<sizeof(T) == 4, unsigned,
                                          std::conditional_t<sizeof(T) == 2, unsigned short, unsigned char>>>>;

struct CardMemory {
    std::byte* shared = nullptr;

    template <typename T>
    LAYOUTSCOPE_KERNEL T table(const std::byte* address) const {
        struct {
            Register<T> pieces[sizeof(T) / sizeof(Register<T>)];
        } raw;
        LAYOUTSCOPE_UNROLL
        for (unsigned i = 0; i < sizeof(T) / sizeof(Register<T>); ++i) {
            raw.pieces[i] = __ldg(reinterpret_cast<const Register<T>*>(address) + i);
        }
        return sameBits<T>(raw);
    }

    /// A vector is read once, so it leaves the L1 cache to the tables. An element's neighbours are wanted soon.
    template <typename T>
    LAYOUTSCOPE_KERNEL T load(const std::byte* address) const {
        const auto* typed = reinterpret_cast<const Register<T>*>(address);
        return sameBits<T>(std::is_class_v<T> ? __ldcg(typed) : __ldg(typed));
    }

    template <typename T>
    LAYOUTSCOPE_KERNEL void store(std::byte* address, const T& value) const {
        *reinterpret_cast<Register<T>*>(address) = sameBits<Register<T>>(value);
    }

    /// From compute capability 8.0 the copy is asynchronous and takes no register.
    template <typename T>
    LAYOUTSCOPE_KERNEL void stage(std::uint32_t sharedByte, const std::byte* address) const {
        if constexpr (sizeof(T) >= 4) {
            __pipeline_memcpy_async(shared + sharedByte, address, sizeof(T));
        } else {
            *reinterpret_cast<T*>(shared + sharedByte) = load<T>(address);
        }
    }

    template <typename T>
    LAYOUTSCOPE_KERNEL T loadShared(std::uint32_t sharedByte) const {
        return sameBits<T>(*reinterpret_cast<const Register<T>*>(shared + sharedByte));
    }

    LAYOUTSCOPE_KERNEL void orWord(std::byte* address, std::uint32_t bits) const {
        atomicOr(reinterpret_cast<unsigned*>(address), bits);
    }

    LAYOUTSCOPE_KERNEL void barrier() const {
        __pipeline_commit();
        __pipeline_wait_prior(0);
        __syncthreads();
    }
};

// Blocks that must fit one multiprocessor, which caps a thread's registers. The faster memory of later cards needs more
// tiles in flight, but many table look-ups or nibbles at once need the registers.
#if __CUDA_ARCH__ >= 900
template <typename Cast>
constexpr int kResidentBlocks = Cast::kLanes > 16 ||
                                        (sizeof(typename Cast::Source) == 1 && Cast::kLanes >= 8 && !Cast::kMoves)
                                    ? 4
                                    : 6;
#else
template <typename Cast>
constexpr int kResidentBlocks = 4;
#endif
// From 10.0 on, those look-ups would spill in the runs kernel too.
#if __CUDA_ARCH__ >= 1000
template <typename Cast>
constexpr int kResidentRunBlocks = Cast::kLanes == 16 && !Cast::kMoves ? 3 : 4;
#else
template <typename Cast>
constexpr int kResidentRunBlocks = 4;
#endif

template <typename Cast>
__global__ void __launch_bounds__(kBlockThreads, kResidentRunBlocks<Cast>)
    runsKernel(const __grid_constant__ TileLaunch launch, const __grid_constant__ Buffers buffers) {
    CardMemory memory;
    TileThread<Cast, CardMemory>(memory, launch, buffers, blockIdx.x, threadIdx.x).copyRuns();
}

template <typename Cast>
__global__ void __launch_bounds__(kBlockThreads, kResidentBlocks<Cast>)
    transposeKernel(const __grid_constant__ TileLaunch launch, const __grid_constant__ Buffers buffers) {
    extern __shared__ __align__(128) std::byte shared[];
    CardMemory memory{shared};
    TileThread<Cast, CardMemory> thread(memory, launch, buffers, blockIdx.x, threadIdx.x);
    thread.stageTile();
    memory.barrier();
    thread.writeTile();
}

__global__ void __launch_bounds__(kBlockThreads)
    gatherKernel(const __grid_constant__ GatherLaunch launch, const __grid_constant__ Buffers buffers) {
    CardMemory memory;
    GatherThread<CardMemory>(memory, launch, buffers).run(blockIdx.x, threadIdx.x);
}

static_assert(sizeof(TileLaunch) + sizeof(Buffers) <= 4096, "the limit on a kernel's parameters");

}  // namespace

void launchKernel(const TileLaunch& launch, const Buffers& buffers) {
    visitCast(launch.cast, [&](auto cast) {
        using Cast = decltype(cast);
        if (launch.kernel == TileKernel::Runs) {
            runsKernel<Cast><<<launch.blockCount, kBlockThreads>>>(launch, buffers);
        } else {
            transposeKernel<Cast><<<launch.blockCount, kBlockThreads, launch.sharedBytes>>>(launch, buffers);
        }
    });
}

void launchKernel(const GatherLaunch& launch, const Buffers& buffers) {
    gatherKernel<<<launch.blockCount, kBlockThreads>>>(launch, buffers);
}

}  // namespace layoutscope::gpu
