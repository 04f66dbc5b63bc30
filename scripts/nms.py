"""Greedy non-maximum suppression: turns a frame's candidates into its detections.

Every candidate above `conf` takes part, however many there are. Equal scores go by row, so the
result is the same on every run and device.
"""

import class_names
import kernel_headers
import numpy as np

import kernhost as kh

_THREADS = 512

kernels = kh.SourceModule(
    r"""
#include <kernhost/image.cuh>
#include "geometry.cuh"

typedef unsigned long long Key;
constexpr int AT_ONCE = 17;  // The usual 8,400 rows then take one round of loads.

// The score's bits, then the row inverted: a larger key is a better candidate, and none are equal.
__device__ Key key_for(float score, int row) {
    return (Key)__float_as_uint(score) << 32 | ~(unsigned)row;
}

// Sorts by counting the better ones: first by score alone, which is quicker than by
// key, and then among those that tie.
__device__ void rank_few(Key* few, int count, Key* sorted) {
    __shared__ __align__(16) float scores[THREADS];
    __shared__ int ties[THREADS];
    const bool has_one = (int)threadIdx.x < count;
    const Key mine = has_one ? few[threadIdx.x] : 0;
    const float score = scores[threadIdx.x] = __uint_as_float((unsigned)(mine >> 32));
    ties[threadIdx.x] = 0;
    __syncthreads();
    float better = 0;
    for (int first = 0; has_one && first < count; first += 16) {
#pragma unroll
        for (int k = 0; k < 16; ++k) better += scores[first + k] > score ? 1.f : 0.f;
    }
    const int group = (int)better;
    if (has_one) few[group + atomicAdd(&ties[group], 1)] = mine;
    __syncthreads();
    if (has_one) {
        int rank = group;
        for (int k = 0; k < ties[group]; ++k) rank += few[group + k] > mine;
        sorted[rank] = mine;
    }
    __syncthreads();
}

// Leaves the keys above `conf` in `keys`, best first, and returns how many there are.
template <class Filter>
__device__ int sort_candidates(const float* scores, int rows, float conf, Filter wanted,
                               Key* keys) {
    __shared__ int found;
    __shared__ Key few[THREADS];
    const int thread = threadIdx.x;
    if (thread == 0) found = 0;
    __syncthreads();
    for (int first = thread; first < rows; first += AT_ONCE * THREADS) {
        float score[AT_ONCE];  // Loaded together, so that the loads overlap.
#pragma unroll
        for (int k = 0; k < AT_ONCE; ++k) {
            score[k] = first + k * THREADS < rows ? scores[first + k * THREADS] : conf;
        }
#pragma unroll
        for (int k = 0; k < AT_ONCE; ++k) {
            if (!(score[k] > conf && wanted(first + k * THREADS))) continue;
            const int at = atomicAdd(&found, 1);
            (at < THREADS ? few : keys)[at] = key_for(score[k], first + k * THREADS);
        }
    }
    __syncthreads();
    const int count = found;

    if (count <= THREADS) {
        rank_few(few, count, keys);
        return count;
    }

    // A bitonic network in which every comparison points the same way, so that the places past
    // `count` act as the smallest keys and need no memory.
    keys[thread] = few[thread];
    __syncthreads();
    for (int run = 2; run / 2 < count; run *= 2) {
        for (int gap = run / 2; gap > 0; gap /= 2) {
            for (int pair = thread;; pair += THREADS) {
                const int low = 2 * pair - (pair & (gap - 1));
                if (low >= count) break;
                const int high = gap == run / 2 ? low ^ (run - 1) : low + gap;
                if (high >= count) continue;
                const Key a = keys[low], b = keys[high];
                if (a < b) { keys[low] = b; keys[high] = a; }
            }
            __syncthreads();
        }
    }
    return count;
}

// Equal to overlap(a, b) > iou to the last bit, with no division or branch, so that several tests
// can be under way at once. A quotient rounds to more than `iou` when it is more than half a step
// above, and the fused remainder is exact wherever that is close.
__device__ bool overlaps(float4 a, float4 b, float iou, float half_step) {
    const float shared = shared_area(a, b), covered = area(a) + area(b) - shared;
    return (shared > 0) & (fmaf(-iou, covered, shared) > half_step * covered);
}

// The box round a box's corners, taken back through the 2x3 transform `m`.
__device__ float4 in_picture(float4 box, const float* m) {
    float4 out = no_box();
    for (int k = 0; k < 4; ++k) {
        out = with_point(out, to_picture(k & 1 ? box.z : box.x, k & 2 ? box.w : box.y, m));
    }
    return out;
}

// One block a frame. Each thread holds one candidate, best first. The warps take turns to settle
// their own 32, and the later ones then test theirs against what was kept.
__global__ void __launch_bounds__(THREADS)
suppress(const kh::Image* images, const float* transforms, const float4* boxes, const float* scores,
         const int* class_ids, int rows, float conf, float iou, bool agnostic,
         const bool* wanted, int classes, Key* keys, int capacity, float4* out_boxes,
         float* out_scores, int* out_class_ids, int* out_count, int* out_rows) {
    __shared__ float4 held_boxes[THREADS];
    __shared__ int held_classes[THREADS];
    __shared__ unsigned winners[THREADS / 32];
    const int frame = blockIdx.x, thread = threadIdx.x, lane = thread % 32, warp = thread / 32;
    const size_t first_row = (size_t)frame * rows, first_out = (size_t)frame * capacity;
    boxes += first_row; scores += first_row; class_ids += first_row; keys += first_row;
    out_boxes += first_out; out_scores += first_out; out_class_ids += first_out;

    // Needed last but loaded first, while the scores are on their way too.
    const int width = images[frame].width, height = images[frame].height;
    float transform[6];
    for (int k = 0; k < 6; ++k) transform[k] = transforms ? transforms[6 * frame + k] : 0;

    const auto is_wanted = [&](int row) {
        return !wanted || ((unsigned)class_ids[row] < (unsigned)classes && wanted[class_ids[row]]);
    };
    const int count = sort_candidates(scores, rows, conf, is_wanted, keys);
    const float half_step = (__uint_as_float(__float_as_uint(iou) + 1) - iou) / 2;
    int kept = 0;
    for (int start = 0; start < count && kept < capacity; start += THREADS) {
        bool alive = start + thread < count;
        const Key key = alive ? keys[start + thread] : 0;
        const float4 box = alive ? boxes[~(unsigned)key] : make_float4(0, 0, 0, 0);
        const int class_id = alive ? class_ids[~(unsigned)key] : 0;
        for (int k = 0; alive && k < kept; ++k) {
            alive = !((agnostic || out_class_ids[k] == class_id) &&
                      overlaps(out_boxes[k], box, iou, half_step));
        }

        held_boxes[thread] = box;
        held_classes[thread] = class_id;
        __syncthreads();
        const auto is_beaten_by = [&](int other) {
            return (agnostic | (held_classes[other] == class_id)) &
                   overlaps(held_boxes[other], box, iou, half_step);
        };
        unsigned rivals = 0;  // The better ones in its own warp that would suppress it.
        if (alive) {
#pragma unroll 4
            for (int k = 0; k < lane; ++k) rivals |= (unsigned)is_beaten_by(32 * warp + k) << k;
        }

        int place = capacity;
        const int turns = min(THREADS, count - start + 31) / 32;
        for (int turn = 0; turn < turns && kept < capacity; ++turn) {
            if (warp == turn) {
                unsigned won = 0;
                for (unsigned waiting = __ballot_sync(~0u, alive); waiting;) {
                    const unsigned best = waiting & -waiting;
                    won |= best;
                    waiting &= ~(best | __ballot_sync(~0u, rivals & best));
                }
                if (won >> lane & 1) place = kept + __popc(won & ((1u << lane) - 1));
                if (lane == 0) winners[turn] = won;
            }
            __syncthreads();
            const unsigned won = winners[turn];
            if (alive && warp > turn) {
                unsigned left = won;
#pragma unroll 4
                for (int k = __popc(won); k > 0; --k, left &= left - 1) {
                    alive &= !is_beaten_by(32 * turn + __ffs(left) - 1);
                }
            }
            kept = min(capacity, kept + __popc(won));
        }
        if (place < capacity) {
            out_boxes[place] = box;
            out_class_ids[place] = class_id;
            out_scores[place] = __uint_as_float((unsigned)(key >> 32));
            if (out_rows) out_rows[first_out + place] = ~(unsigned)key;
        }
        __syncthreads();
    }

    for (int k = thread; k < kept; k += THREADS) {
        const float4 box = transforms ? in_picture(out_boxes[k], transform) : out_boxes[k];
        out_boxes[k] = clip(box, width, height);
    }
    if (thread == 0) out_count[frame] = kept;
}
""",
    options=[f"-DTHREADS={_THREADS}"],
    include_dirs=kernel_headers.FOLDERS,
)


def setup(conf: float, iou: float, max_det: int) -> None:
    for name, value in (("conf", conf), ("iou", iou)):
        if not 0 <= value <= 1:
            raise kh.InputError(f"the param '{name}' must be from 0 to 1, not {value}")
    if not 1 <= max_det <= 1_000_000:
        raise kh.InputError(f"the param 'max_det' must be from 1 to 1000000, not {max_det}")


def suppress(
    batch: kh.Batch,
    conf: float,
    iou: float,
    max_det: int,
    agnostic: bool = False,
    classes: class_names.Choice = None,
    rows: kh.Array | None = None,
) -> kh.Detections:
    """`rows`, if given, is int32 (frames, max_det), and gets each detection's candidate row."""
    candidates = batch.candidates
    if candidates is None:
        raise kh.InputError("no earlier stage made candidates; fill frame.new_candidates() first")
    wanted = class_names.flags(classes, candidates.labels)
    keys = kh.empty((len(batch), candidates.capacity), np.uint64)
    found = batch.new_detections(max_det, candidates.labels, clear=False)
    kernels.suppress(batch.images, batch.transform, candidates.boxes, candidates.scores,
                     candidates.class_ids, candidates.capacity, conf, iou, agnostic, *wanted, keys,
                     max_det, found.boxes, found.scores, found.class_ids, found.count, rows,
                     grid=len(batch), block=_THREADS)  # fmt: skip
    return found


@kh.stage(static=True, batch=True)
def nms(
    batch: kh.Batch,
    conf: float = 0.25,
    iou: float = 0.45,
    max_det: int = 300,
    agnostic: bool = False,
    classes: class_names.Choice = None,
) -> None:
    """A box goes when it overlaps a better, kept box of its class by more than `iou`."""
    suppress(batch, conf, iou, max_det, agnostic, classes)
