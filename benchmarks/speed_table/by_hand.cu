// What a careful programmer writes in CUDA C++ for one picture size and one head, with no checks
// and a cap on candidates. Compiled with -DWIDTH and -DHEIGHT. Each timing is in seconds.

#include <cuda.h>
#include <cuda_fp16.h>

#include <chrono>

namespace {

constexpr int side = 640;
constexpr int rows = HEIGHT * side / WIDTH;
constexpr int anchors = 8400;
constexpr int classes = 80;
constexpr int class_groups = 8;
constexpr int most_candidates = 1024;
constexpr int most_boxes = 300;
constexpr int most_frames = 32;

struct Found {
    float left, top, right, bottom, score, class_id;
};

__device__ Found candidates[most_frames][most_candidates];
__device__ int candidate_counts[most_frames];

__global__ void idle() {}

__global__ void accumulate(const float* a, const float* b, float* sum, int count) {
    if (threadIdx.x < count) sum[threadIdx.x] += a[threadIdx.x] + b[threadIdx.x];
}

__device__ void add_pixel(const unsigned char* nv12, int x, int y, float weight, float* rgb) {
    const auto chroma = reinterpret_cast<const uchar2*>(nv12 + WIDTH * (HEIGHT + y / 2))[x / 2];
    const float luma = (nv12[WIDTH * y + x] - 16) * (1 / 219.F);
    const float blue = chroma.x - 128.F;
    const float red = chroma.y - 128.F;
    rgb[0] += weight * __saturatef(luma + red * (1.5748F / 224));
    rgb[1] += weight * __saturatef(luma - blue * (0.187324F / 224) - red * (0.468124F / 224));
    rgb[2] += weight * __saturatef(luma + blue * (1.8556F / 224));
}

__device__ void resample(const unsigned char* nv12, int column, int row, float* rgb) {
    constexpr float step = float(WIDTH) / side;
    const float x = step * column + (step - 1) / 2;
    const float y = step * row + (step - 1) / 2;
    const int left = x;
    const int top = y;
    for (int corner = 0; corner < 4; ++corner) {
        const float weight =
            (corner % 2 ? x - left : left + 1 - x) * (corner / 2 ? y - top : top + 1 - y);
        add_pixel(nv12, left + corner % 2, top + corner / 2, weight, rgb);
    }
}

__global__ void prepare(const unsigned char* pictures, __half2* tensors) {
    const int pair = blockIdx.x * blockDim.x + threadIdx.x;
    const int y = blockIdx.y * blockDim.y + threadIdx.y;
    const int row = y - (side - rows) / 2;
    const bool is_picture = row >= 0 && row < rows;
    float rgb[2][3];
    for (int half = 0; half < 2; ++half) {
        for (auto& value : rgb[half]) value = is_picture ? 0 : 114 / 255.F;
        const auto* nv12 = pictures + std::size_t{WIDTH * HEIGHT * 3 / 2} * blockIdx.z;
        if (is_picture) resample(nv12, 2 * pair + half, row, rgb[half]);
    }
    for (int plane = 0; plane < 3; ++plane) {
        tensors[((3 * blockIdx.z + plane) * side + y) * (side / 2) + pair] =
            __floats2half2_rn(rgb[0][plane], rgb[1][plane]);
    }
}

__global__ void pick(const float* heads) {
    __shared__ float2 bests[class_groups][32];
    const int anchor = min(blockIdx.x * 32 + threadIdx.x, anchors - 1);
    const float* values = heads + blockIdx.y * (4 + classes) * anchors + anchor;
    float2 best{0, 0};
    for (int turn = 0; turn < classes / class_groups; ++turn) {
        const int class_id = turn * class_groups + threadIdx.y;
        const float score = values[(4 + class_id) * anchors];
        if (score > best.x) best = {score, float(class_id)};
    }
    bests[threadIdx.y][threadIdx.x] = best;
    __syncthreads();
    if (threadIdx.y > 0 || blockIdx.x * 32 + threadIdx.x >= anchors) return;
    for (const auto& group : bests) {
        if (group[threadIdx.x].x > best.x) best = group[threadIdx.x];
    }
    if (best.x <= 0.25F) return;
    const float2 centre{values[0], values[anchors]};
    const float2 reach{values[2 * anchors] / 2, values[3 * anchors] / 2};
    const int place = atomicAdd(&candidate_counts[blockIdx.y], 1);
    if (place >= most_candidates) return;
    candidates[blockIdx.y][place] = {centre.x - reach.x,
                                     centre.y - reach.y,
                                     centre.x + reach.x,
                                     centre.y + reach.y,
                                     best.x,
                                     best.y};
}

__device__ bool suppresses(const Found& a, const Found& b) {
    const float shared = fmaxf(fminf(a.right, b.right) - fmaxf(a.left, b.left), 0) *
                         fmaxf(fminf(a.bottom, b.bottom) - fmaxf(a.top, b.top), 0);
    const float both =
        (a.right - a.left) * (a.bottom - a.top) + (b.right - b.left) * (b.bottom - b.top);
    return a.class_id == b.class_id && shared > 0.45F * (both - shared);
}

__global__ void thin_out(Found* boxes, int* box_counts) {
    __shared__ Found sorted[most_candidates];
    __shared__ float scores[most_candidates];
    __shared__ unsigned standing[32];
    const int count = min(candidate_counts[blockIdx.x], most_candidates);
    const int me = threadIdx.x;
    Found mine = candidates[blockIdx.x][me];
    scores[me] = mine.score;
    const unsigned present = __ballot_sync(~0U, me < count);
    if (me % 32 == 0) standing[me / 32] = present;
    __syncthreads();
    if (me == 0) candidate_counts[blockIdx.x] = 0;
    if (me > 0 && present == 0) return;
    int rank = 0;
    for (int other = 0; other < count; ++other) {
        rank += scores[other] > mine.score || (scores[other] == mine.score && other < me);
    }
    if (me < count) sorted[rank] = mine;
    __syncthreads();
    mine = sorted[me];
    int kept = 0;
    int place = most_boxes;
    for (int from = 0; from < count; ++kept) {
        const int lane = me % 32;
        const unsigned word = lane < from / 32 ? 0 : standing[lane];
        const unsigned ahead = lane == from / 32 ? word & (~0U << from % 32) : word;
        const int first_word = __ffs(__ballot_sync(~0U, ahead)) - 1;
        if (first_word < 0) break;
        const int best = 32 * first_word + __ffs(__shfl_sync(~0U, ahead, first_word)) - 1;
        if (me == best) place = kept;
        const unsigned fallen = __ballot_sync(~0U, me > best && suppresses(sorted[best], mine));
        if (lane == 0 && fallen) standing[me / 32] &= ~fallen;
        from = best + 1;
        __syncthreads();
    }
    if (place < most_boxes) boxes[blockIdx.x * most_boxes + place] = mine;
    if (me == 0) box_counts[blockIdx.x] = kept;
}

/// With the wait. A failure is a negative time.
template <class Work> double seconds_for(cudaStream_t stream, const Work& work) {
    const auto started = std::chrono::steady_clock::now();
    work();
    if (cudaStreamSynchronize(stream) != cudaSuccess) return -1;
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - started).count();
}

} // namespace

extern "C" {

double launch_many(cudaStream_t stream, float* a, float* b, float* sum, int launches) {
    CUfunction kernel = nullptr;
    cudaGetFuncBySymbol(&kernel, reinterpret_cast<void*>(accumulate));
    int count = 32;
    void* arguments[] = {&a, &b, &sum, &count};
    return seconds_for(stream, [&] {
        while (launches-- > 0) cuLaunchKernel(kernel, 1, 1, 1, 32, 1, 1, 0, stream, arguments, 0);
    });
}

double launch_nothing(cudaStream_t stream) {
    return seconds_for(stream, [&] { idle<<<1, 1, 0, stream>>>(); });
}

/// `boxes` and `box_counts` are pinned.
cudaGraphExec_t make_graph(cudaStream_t stream, int frames, const unsigned char* pictures,
                           const float* heads, __half2* tensors, void* boxes, int* box_counts) {
    cudaStreamBeginCapture(stream, cudaStreamCaptureModeRelaxed);
    prepare<<<dim3(side / 64, side / 8, frames), dim3(32, 8), 0, stream>>>(pictures, tensors);
    pick<<<dim3(anchors / 32 + 1, frames), dim3(32, class_groups), 0, stream>>>(heads);
    thin_out<<<frames, most_candidates, 0, stream>>>(static_cast<Found*>(boxes), box_counts);
    cudaGraph_t graph = nullptr;
    cudaGraphExec_t ready = nullptr;
    cudaStreamEndCapture(stream, &graph);
    cudaGraphInstantiate(&ready, graph, 0);
    cudaGraphDestroy(graph);
    return ready;
}

double run_graph(cudaStream_t stream, cudaGraphExec_t graph) {
    return seconds_for(stream, [&] { cudaGraphLaunch(graph, stream); });
}
}
